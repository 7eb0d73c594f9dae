"""A Python file, module or function as a target."""

import importlib
import importlib.util
import inspect
import os
import pickle
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from conv_spec.case import Call
from conv_spec.declaration import MARK, Declaration
from conv_spec.errors import UsageError
from conv_spec.ops import OPS, op_named
from conv_spec.spec.arguments import Array
from conv_spec.targets.signature import Binding
from conv_spec.targets.target import Code, Description, Source, Target

Function = Callable[..., Any]
USUAL_NAMES = {
    "conv2d": ("conv", "convolution"),
    "depthwise_conv2d": ("depthwiseconv", "depthwise"),
    "max_pool2d": ("maxpool", "maxpooling", "maxpooling2d"),
    "avg_pool2d": ("avgpool", "averagepool", "averagepool2d", "averagepooling2d"),
    "dense": ("fc", "fullyconnected"),
    "batch_norm": ("batchnormalization", "batchnorm2d"),
    "avg_pool1d": ("averagepool1d",),
    "avg_pool3d": ("averagepool3d",),
    "conv2d_transpose": ("convtranspose", "convtranspose2d", "deconv", "deconv2d"),
    "conv2d_grad_input": ("conv2dbackpropinput",),
    "conv2d_grad_filter": ("conv2dbackpropfilter",),
    "max_pool2d_grad": ("maxpoolgrad", "maxpoolbackward", "maxpool2dbackward"),
    "avg_pool2d_grad": ("avgpoolgrad", "avgpoolbackward", "avgpool2dbackward"),
}


class PythonTarget(Target):
    """`source.argument` is `(file or module, attribute)`, or a function that `check` pickled."""

    def __init__(self, source: Source, scratch: Path) -> None:
        label, subject = _load(source.argument)
        self._words = source.words
        if isinstance(subject, ModuleType):
            self._names = _functions_of(subject, label, source.ops)
            chosen = {op: getattr(subject, name) for op, name in self._names.items()}
        else:
            chosen = dict.fromkeys(_ops_of(subject, label, source.ops), subject)
        self._bindings: dict[str, list[Binding]] = {}
        supports = {}
        for op, function in chosen.items():
            marked = getattr(function, MARK, {}).get(op, Declaration())
            usual = Binding(function, op_named(op), marked)
            self._bindings[op] = [usual, *(rivals := usual.rivals())]
            supports[op] = replace(usual.support, rivals=tuple(it.support for it in rivals))
        self.description = Description(label, supports)

    def run(self, call: Call, declared: Declaration) -> Array:
        return self._bindings[call.op][declared.rival or 0](call, declared)

    def code_for(self, calls: list[Call], declared: dict[str, Declaration]) -> Code | None:
        if (
            not (named := re.fullmatch(r"(.*?)(?:::?([\w.]+))?", "".join(self._words)))
            or not named[1]
        ):
            return None
        place, folders = named[1], ["."]
        if place.endswith(".py"):
            place, homes = _module_at(Path(place))
            folders = [os.path.relpath(home) for home in dict.fromkeys(homes)]
        setup = (
            f"import importlib\nimport sys\n\nsys.path[:0] = {folders!r}\n"
            f"kernels = importlib.import_module({place!r})\n"
        )
        statements = [
            self._bindings[call.op][declared[call.op].rival or 0].code_for(
                f"kernels.{named[2] or self._names[call.op]}", call, declared[call.op]
            )
            for call in calls
        ]
        return Code(setup, "\n".join(statements))


def ops_named_by(name: str, loosely: bool = False) -> list[str]:
    """The ops that a function's name stands for. Loosely, `max_pool_2x2` is a max pool."""
    plain = re.sub("[^a-z0-9]", "", name.lower())
    words = {op: (op.replace("_", ""), *USUAL_NAMES.get(op, ())) for op in OPS}
    starts = {word: op for op in OPS for word in words[op] if plain.startswith(word)}
    longest = max(starts, key=len, default="")
    rest = plain.removeprefix(longest)
    fits = not rest or (loosely and not re.search("back|grad|prime|deriv", rest))
    return [starts[longest]] if longest and fits else []


def _load(argument: tuple[str, str] | bytes) -> tuple[str, Any]:
    if isinstance(argument, bytes):
        subject = pickle.loads(argument)
        return getattr(subject, "__name__", type(subject).__name__), subject
    place, attribute = argument
    try:
        module = _import(place)
    except UsageError:
        raise
    except BaseException as error:
        raise UsageError(_import_failure(place, error)) from error
    if not attribute:
        return place, module
    try:
        return f"{place}:{attribute}", attrgetter(attribute)(module)
    except AttributeError:
        known = ", ".join(_own_functions(module)) or "none"
        raise UsageError(f"{place} has no {attribute!r}. Its functions are: {known}") from None


def _import(place: str) -> ModuleType:
    sys.path.append(str(Path.cwd()))
    if not place.endswith(".py"):
        return importlib.import_module(place)
    name, folders = _module_at(Path(place))
    sys.path[:0] = map(str, folders)
    spec = importlib.util.spec_from_file_location(name, Path(place).resolve())
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def _module_at(file: Path) -> tuple[str, list[Path]]:
    """A file's module name and the folders that it imports from. It may be part of a package."""
    path = file.resolve()
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents))
    name = ".".join([*(folder.name for folder in reversed(packages)), path.stem])
    return name, [path.parent, path.parents[len(packages)]]


def _import_failure(place: str, error: BaseException) -> str:
    reason = traceback.format_exception_only(error)[-1].strip()
    if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
        return f"there is no target, file or module named {place!r}. See conv-spec check --help"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "importlib" not in f.filename]
    origin: Any = error if isinstance(error, SyntaxError) else frames[-1]
    advice = "Fix that, or install what it imports next to conv-spec"
    if isinstance(error, SystemExit):
        advice = 'Move the script part under `if __name__ == "__main__":`'
    return f"cannot import {place}: {reason} ({origin.filename}, line {origin.lineno}). {advice}"


def _own_functions(module: ModuleType) -> dict[str, Function]:
    return {
        name: value
        for name, value in vars(module).items()
        if inspect.isroutine(value) and value.__module__ == module.__name__ and name[0] != "_"
    }


def _ops_of(function: Any, label: str, asked: tuple[str, ...]) -> list[str]:
    if not callable(function) or inspect.isclass(function):
        raise UsageError(f"{label} is not a function. Wrap it in one that returns the output")
    if marked := getattr(function, MARK, None):
        return list(marked)
    named = ops_named_by(re.split("[:.]", label)[-1], loosely=not asked)
    if len(ops := list(asked) if len(asked) == 1 else named) != 1:
        raise UsageError(
            f"cannot tell which op {label} implements. Say so with one --op (op= in Python), "
            f"from: {', '.join(OPS)}"
        )
    return ops


def _functions_of(module: ModuleType, label: str, asked: tuple[str, ...]) -> dict[str, str]:
    """Marked functions come first, then those named after an op, then what --op can only mean."""
    own, marked = _own_functions(module), {}
    callables = {
        name: value
        for name in dir(module)
        if callable(value := getattr(module, name, None)) and not inspect.isclass(value)
    }
    for name, function in callables.items():
        if isinstance(marks := getattr(function, MARK, None), dict):
            marked[name] = [op_named(op).name for op in marks]
    # Names imported from conv_spec are the spec, used as a helper, not the kernel under test.
    imported = [n for n, f in callables.items() if not _is_spec(f) or _is_spec(module)]
    unmarked = [name for name in (own if marked else imported) if name not in marked]

    chosen = {}
    for op in asked or OPS:
        names = (
            [name for name, ops in marked.items() if op in ops]
            or [name for name in unmarked if name == op]
            or [name for name in unmarked if ops_named_by(name) == [op]]
        )
        if asked and not names:
            names = [name for name in own if op in ops_named_by(name, loosely=True)]
            if not names and len(asked) == len(own) == 1 and not marked:
                names = [name for name in own if not ops_named_by(name)]
        if len({id(callables[name]) for name in names}) > 1:
            raise UsageError(
                f"{label} has several {op} functions ({', '.join(names)}). "
                f"Choose one, as in {label}:{names[0]}"
            )
        if names:
            chosen[op] = names[0]
    if missing := [op for op in asked if op not in chosen] or ["op"] * (not chosen):
        raise UsageError(
            f"{label} implements no {missing[0]}. Name a function after its op, mark it with "
            f"@conv_spec.implements, or run {label}:FUNCTION --op NAME. "
            f"Its functions are: {', '.join(own) or 'none'}"
        )
    return chosen


def _is_spec(value: Any) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).partition(".")[0] == "conv_spec"
