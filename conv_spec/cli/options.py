"""The options that several commands share."""

import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from conv_spec.declaration import DECLARABLE, Declaration
from conv_spec.errors import UsageError

if TYPE_CHECKING:
    from conv_spec.targets import Source

Words = list[str] | None
Word = str | None
TargetWords = Annotated[
    Words,
    Argument(
        metavar="TARGET",
        help="A framework (tensorflow is the default), file.py[:function], module[:function], "
        "C or C++ sources, or a shared library.",
    ),
]
JsonFile = Annotated[
    Path | None,
    Option(
        "--json", metavar="FILE", help="Write the report as JSON; - prints it and nothing else."
    ),
]
HtmlFile = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Write the report as one HTML page.")
]


@dataclass
class KernelOptions:
    """How to reach a kernel, and what it declares. Each field is an option."""

    op: Annotated[
        Words, Option(metavar="NAME", help="An op to check, or the op that a function implements.")
    ] = None
    only: Annotated[
        Words, Option(metavar="CONSTRAINTS", help='Narrow the cases: "strides=1..2, square".')
    ] = None
    command: Annotated[
        Word, Option("--exec", metavar="COMMAND", help="A program that speaks the pipe protocol.")
    ] = None
    include: Annotated[Words, Option("-I", metavar="DIR", help="A C include folder.")] = None
    define: Annotated[Words, Option("-D", metavar="MACRO", help="A C macro.")] = None
    cflags: Annotated[Words, Option(metavar="FLAGS", help="Compiler and linker flags.")] = None
    sanitize: Annotated[bool, Option("--sanitize", help="Build C with ASan and UBSan.")] = False
    setting: Annotated[
        Words, Option(metavar="NAME=VALUE", help="A framework's setting, such as onednn=on.")
    ] = None
    layout: Annotated[Word, Option(metavar="AXES", help="Of images: NCHW, HWC...")] = None
    filter_layout: Annotated[Word, Option(metavar="AXES", help="Of weights: OIHW, OHWI...")] = None
    output_layout: Annotated[Word, Option(metavar="AXES", help="If not as --layout.")] = None
    dtype: Annotated[
        Word, Option(metavar="TYPE", help="float32 (default), float16, bfloat16 or float64.")
    ] = None
    operands: Annotated[
        Word, Option(metavar="TYPE", help="The type that operands are narrowed to inside.")
    ] = None
    accumulator: Annotated[Word, Option(metavar="TYPE", help="The type that holds sums.")] = None
    algorithm: Annotated[
        Word, Option(metavar="NAME", help="direct (default), winograd, fft or running-sum.")
    ] = None

    rounding: Annotated[
        Word, Option(metavar="NAME", help="The rounding that an int8 kernel must have.")
    ] = None

    def source(self, target: Sequence[str] | str | None) -> "Source":
        from conv_spec.targets import resolve

        flags = [f"-I{folder}" for folder in self.include or ()]
        flags += [f"-D{macro}" for macro in self.define or ()]
        settings = [word.lower().partition("=") for word in self.setting or ()]
        if unpaired := [name for name, equals, _ in settings if not equals]:
            raise UsageError(f"write --setting {unpaired[0]} as NAME=VALUE")
        return resolve(
            target,
            op=[name for word in self.op or () for name in word.replace(",", " ").split()],
            command=self.command,
            cflags=" ".join([shlex.join(flags), *(self.cflags or ())]),
            sanitize=self.sanitize,
            settings={name.strip(): value.strip() for name, _, value in settings},
        )

    def declared(self) -> Declaration:
        own = {name: getattr(self, name) for name in DECLARABLE}
        return Declaration.of(**own, rounding=self.rounding)


def with_kernel_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `kernel` parameter with the options of `KernelOptions`."""
    shared = inspect.signature(KernelOptions).parameters
    own = inspect.signature(command).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        kernel = KernelOptions(**{name: given.pop(name) for name in shared})
        command(kernel=kernel, **given)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*own.values(), *shared.values())
        if parameter.name != "kernel"
    ]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
