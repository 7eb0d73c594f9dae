"""The forms, other than the usual one, in which a Python function may want an argument."""

import inspect
from collections.abc import Callable, Mapping
from itertools import product
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Form(NamedTuple):
    convert: Callable[[Any], Any]
    only: str = ""
    """The cases that this form can express."""
    of_pads: bool = False
    """True if a parameter named `padding` that has this form stands for `pads`."""


Forms: TypeAlias = dict[str, Form]
"""By the spec's name of each argument."""


def _one_int(only: str, of_pads: bool = False) -> Form:
    return Form(lambda value: int(np.ravel(value)[0]), only, of_pads)


TENSORFLOW = Form(lambda values: [1, *values, 1])
LOWER_CASE = Form(str.lower)
PAD_PER_AXIS = Form(lambda pads: tuple(pad for pad, _ in pads), "symmetric-pads", of_pads=True)
ONE_INT = {
    "strides": _one_int("equal-strides"),
    "dilations": _one_int("equal-dilations"),
    "window": _one_int("square-kernels"),
    "kernel_size": _one_int("square-kernels"),
    "pads": _one_int("equal-pads", of_pads=True),
    "output_padding": _one_int("output_padding_h=output_padding_w, spare_h=spare_w"),
}
# For each argument, the forms that can express more come first.
RIVALS: dict[str, tuple[Form, ...]] = {name: (form,) for name, form in ONE_INT.items()}
RIVALS |= {name: (TENSORFLOW, ONE_INT[name]) for name in ("strides", "dilations", "window")}
RIVALS |= {"pads": (PAD_PER_AXIS, ONE_INT["pads"])}
RIVALS |= {"padding": (LOWER_CASE, *RIVALS["pads"])}


def stated_form(
    function: Callable[..., Any], name: str, parameter: inspect.Parameter, rank: int
) -> Form | None:
    """The form that a parameter's default or annotation shows, or the modes that the code names."""
    default, is_pad = parameter.default, name in ("pads", "padding")
    # Under the spec's own names, an int default mirrors the spec and still gets a tuple.
    mirrors = parameter.name == name != "padding"
    if parameter.annotation in (int, "int") or (type(default) is int and not mirrors):
        return ONE_INT.get("pads" if is_pad else name)
    ints = isinstance(default, list | tuple) and all(type(value) is int for value in default)
    if ints and is_pad and len(default) == rank:
        return PAD_PER_AXIS
    if ints and TENSORFLOW in RIVALS.get(name, ()) and len(default) == rank + 2:
        return Form(lambda values: type(default)([1, *values, 1]))
    if name == "padding":
        # "valid" in its code says nothing, since it is also a mode of np.correlate.
        words = _literals(function) - {"valid"} | {str(default)}
        return LOWER_CASE if words & {"same", "valid"} and not words & {"SAME", "VALID"} else None
    return None


def _literals(function: Callable[..., Any]) -> set[str]:
    """The strings in a function, and in those of its own module that it names."""
    function = inspect.unwrap(function)
    names = getattr(function, "__globals__", {})
    pending, seen = [getattr(function, "__code__", None)], set()
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            if isinstance(item, CodeType):
                named = [names.get(name) for name in item.co_names]
                own = [f for f in named if inspect.isfunction(f) and f.__globals__ is names]
                pending += [*item.co_consts, *(helper.__code__ for helper in own)]
            elif isinstance(item, tuple | frozenset):
                pending += item
    return {item for item in seen if isinstance(item, str)}


def rival_forms(options: Mapping[str, tuple[Form, ...]]) -> list[Forms]:
    """Each way to give some of these arguments another form, with the fewest changes first."""
    picks = product(*[(None, *forms) for forms in options.values()])
    rivals = [{k: form for k, form in zip(options, pick, strict=True) if form} for pick in picks]
    return sorted(filter(None, rivals), key=len)
