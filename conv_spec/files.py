"""Atomic writes: a reader, a parallel writer or a kill never meets half a file."""

import os
import uuid
from pathlib import Path

from conv_spec.errors import UsageError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replaces `path`, creating its folder if needed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def read_file(path: Path, limit: int) -> bytes:
    """The bytes of a user's file, refused if there are more than `limit`."""
    try:
        if (size := path.stat().st_size) > limit:
            raise UsageError(f"{path} has {size:,} bytes; the limit is {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("CONV_SPEC_CACHE") or user_cache_path("conv-spec")).expanduser()
