"""Where a command's results go."""

import sys
from pathlib import Path
from typing import Any

from conv_spec.files import write_atomically


def is_stdout(path: Path | None) -> bool:
    return str(path) == "-"


def emit(path: Path, text: str) -> None:
    """Writes a file or, for `-`, standard output."""
    if is_stdout(path):
        sys.stdout.write(text)
    else:
        write_atomically(path, text)


def emit_json(path: Path, value: Any) -> None:
    import msgspec

    emit(path, msgspec.json.encode(value).decode() + "\n")
