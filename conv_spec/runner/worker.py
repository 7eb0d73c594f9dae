"""The process that loads a target and runs its calls. `process.py` is the other side.

Requests and results pass through files in a scratch folder, and one result is appended per call.
So a crash loses nothing, and the first call without a result is the one that crashed.
"""

import os
import pickle
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conv_spec.errors import Unsupported, UsageError

if TYPE_CHECKING:
    from conv_spec.targets import Target

START, RUN, WRITE_CODE = b"s", b"r", b"c"
END_OF_OUTPUT = b"\0end of output\0"
# A batch is handed back after this long, so that a slow kernel cannot overrun a time limit.
SECONDS_PER_BATCH = 0.5
LONGEST_MESSAGE = 400


def main(scratch: Path, lifeline: int) -> None:
    if lifeline >= 0 and os.fork() == 0:
        _reap_when_orphaned(scratch, lifeline)
    # The kernel may read and print as it likes: it gets no input, and its output goes to stderr.
    commands, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(line: str) -> None:
        os.write(replies, f"{line}\n".encode())

    sys.path[:], source = pickle.loads((scratch / "source").read_bytes())
    sys.argv[1:] = []
    try:
        target = pickle.loads(source).load(scratch)
        loaded: Any = target.description
    except Exception as error:
        loaded = (
            str(error)
            if isinstance(error, UsageError)
            else f"cannot load the target: {_describe(error)}"
        )
    (scratch / "description").write_bytes(pickle.dumps(loaded))
    forks = not isinstance(loaded, str) and _can_fork(target)
    reply("forks" if forks else "ready")

    while command := os.read(commands, 1):
        if command != START:
            continue
        if forks and (child := os.fork()):
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            os.write(2, END_OF_OUTPUT)
            reply(f"ended {status}")
            continue
        reply(f"started {os.getpid()}")
        while command := os.read(commands, 1):
            (_run_batch if command == RUN else _write_code)(target, scratch)
            reply("done")
        os._exit(0)


def _reap_when_orphaned(scratch: Path, lifeline: int) -> None:
    """However the command ends, even by SIGKILL, its end of the lifeline closes."""
    os.closerange(0, 3)
    os.read(lifeline, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _can_fork(target: "Target") -> bool:
    """A fork of the loaded target is a fresh process in milliseconds, if no thread is lost."""
    if sys.platform != "linux":
        return False
    import gc
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()  # Otherwise each fork's first collection copies every page.
    return target.forks_safely or len(list(Path("/proc/self/task").iterdir())) == 1


def _run_batch(target: "Target", scratch: Path) -> None:
    from conv_spec.targets import Fault

    began = time.monotonic()
    with (
        (scratch / "request").open("rb") as request,
        (scratch / "results").open("ab", 0) as results,
    ):
        count, declarations = pickle.load(request)
        for _ in range(count):
            call = pickle.load(request)
            output, kind, message, start = None, None, "", time.monotonic()
            try:
                output = target.run(call, declarations[call.op])
            except Unsupported as reason:
                kind, message = "skipped", str(reason)
            except Fault as fault:
                output, kind, message = fault.output, fault.kind, str(fault)
            except MemoryError as error:
                kind, message = "memory", _describe(error)
            except Exception as error:
                kind, message = "raises", _describe(error)
            except BaseException as error:
                kind, message = "crash", f"tried to end the process with {_describe(error)}"
            now = time.monotonic()
            results.write(pickle.dumps((output, kind, message[:LONGEST_MESSAGE], now - start), 5))
            if kind == "crash" or now - began > SECONDS_PER_BATCH:
                return


def _write_code(target: "Target", scratch: Path) -> None:
    code = target.code_for(*pickle.loads((scratch / "request").read_bytes()))
    (scratch / "results").write_bytes(pickle.dumps(code))


def _describe(error: BaseException) -> str:
    """The exception in one line, with the last place in code that is not a library's."""
    text = " ".join(f"{type(error).__name__}: {error}".removesuffix(": ").split())
    package = str(Path(__file__).parents[1])
    places = [
        f" ({Path(file).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not (file := frame.f_code.co_filename).startswith((package, sys.base_prefix, "<"))
        and "site-packages" not in file
    ]
    return text[: LONGEST_MESSAGE - 80] + "".join(places[-1:])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
