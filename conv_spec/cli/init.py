"""`conv-spec init`: writes a working kernel to start from."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from conv_spec.errors import UsageError
from conv_spec.files import write_atomically

PACKAGE = Path(__file__).parents[1]
# For each way in: the files to copy, and the commands to run next.
STARTERS = {
    "python": (["cli/templates/kernels.py"], ["conv-spec check kernels.py"]),
    "c": (["cli/templates/kernels.c", "targets/data/conv_spec.h"], ["conv-spec check kernels.c"]),
    "pipe": (
        ["cli/templates/pipe_kernel.py", "cli/templates/pipe_kernel.c"],
        [
            'conv-spec check --exec "python3 pipe_kernel.py"',
            "cc -O2 pipe_kernel.c -o pipe_kernel && conv-spec check --exec ./pipe_kernel",
        ],
    ),
}


def init(
    kind: Annotated[str, Argument(metavar="python|c|pipe", help="How the kernel is reached.")],
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write.")] = Path(),
) -> None:
    """Write a working kernel to start from."""
    if kind.lower() not in STARTERS:
        raise UsageError(f"init takes one of {', '.join(STARTERS)}, not {kind!r}")
    sources, commands = STARTERS[kind.lower()]
    contents = {folder / Path(name).name: (PACKAGE / name).read_bytes() for name in sources}
    for path, content in contents.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise UsageError(f"{path} already exists. Move it away, or name another folder")
    for path, content in contents.items():
        write_atomically(path, content)
        print(f"wrote {path}")
    moves = [f"cd {shlex.quote(str(folder))}"] * (folder != Path())
    print("Put your own kernel in, then run:", *moves, *commands, sep="\n  ")
