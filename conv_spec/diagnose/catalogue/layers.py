"""Mistakes in flatten, relu, softmax and batch norm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conv_spec.case import Call
from conv_spec.diagnose.catalogue.mistake import (
    Breaks,
    Compute,
    Depth,
    Emulation,
    Mistake,
    on_operand,
    on_output,
    with_params,
)
from conv_spec.spec.arguments import Array

EPSILONS = (1e-5, 1e-3, 1e-7, 0, 1e-12, 1e-10, 1e-9, 1e-8, 1e-6, 2e-5, 1e-4, 1e-2, 0.1)


def _softmax(
    shift: Callable[[Array], Any], dtype: Any, axis: int | None = -1, keepdims: bool = True
) -> Emulation:
    def emulation(call: Call, inner: Compute) -> Array:
        x = call.operands["x"].astype(dtype)
        try:
            powers = np.exp(x - shift(x))
            y: Array = (powers / powers.sum(axis=axis, keepdims=keepdims)).astype(float)
        except ValueError:  # The shapes do not broadcast.
            raise Breaks from None
        return y

    return emulation


def _leaky(slope: float) -> Emulation:
    return lambda call, inner: inner(call) + slope * np.minimum(call.operands["x"], 0)


def _divided_by(spread: Callable[[Array, float], Array]) -> Emulation:
    def emulation(call: Call, inner: Compute) -> Array:
        divisor = spread(call.operands["variance"].astype(float), call.params["epsilon"])
        return inner(call.changed(variance=divisor**2, epsilon=0.0))

    return emulation


def _own_statistics(call: Call, inner: Compute) -> Array:
    rows = call.operands["x"].astype(float).reshape(-1, len(call.operands["mean"]))
    return inner(call.changed(mean=rows.mean(axis=0), variance=rows.var(axis=0)))


def _swapped(call: Call, inner: Compute) -> Array:
    ones = np.ones(len(call.operands["mean"]))
    scale, offset = call.operands.get("scale", ones), call.operands.get("offset", 0 * ones)
    return inner(call.changed(scale=offset, offset=scale))


def _norm(name: str, what: str, mend: str, forms: dict[str, Emulation], fixes: str = "") -> Mistake:
    return Mistake(name, "B1", ("batch_norm",), what, mend, forms, fixes=fixes)


MISTAKES = [
    Mistake(
        "flatten-order",
        "F1",
        ("flatten", "dense"),
        "the dense rows are in HWC order, but the input was flattened in another",
        "flatten with channels varying fastest, or reorder the dense layer's rows to match",
        {
            "as CHW": on_operand("x", lambda x: np.moveaxis(x, -1, 1)),
            "column-major, as CWH": on_operand("x", lambda x: np.moveaxis(x.T, -1, 0)),
            "as WHC": on_operand("x", lambda x: x.swapaxes(1, 2) if x.ndim == 4 else x),
        },
    ),
    Mistake(
        "relu-leaky",
        "R1",
        ("relu",),
        "negative inputs are scaled, not set to zero",
        "return max(x, 0)",
        {f"by {slope:g}": _leaky(slope) for slope in (0.01, 0.1, 0.2, 0.3, 1, -1)},
        Depth.RESULT,
    ),
    Mistake(
        "relu-clipped",
        "R1",
        ("relu",),
        "large inputs are clipped",
        "return max(x, 0), with no upper limit",
        {"at 6": on_output(lambda y: y.clip(max=6)), "at 1": on_output(lambda y: y.clip(max=1))},
        Depth.RESULT,
    ),
    Mistake(
        "softmax-unshifted",
        "S1",
        ("softmax",),
        "exp is taken of the raw logits, and overflows or vanishes",
        "subtract each row's largest logit first",
        {f"in {dtype}": _softmax(lambda x: 0, dtype) for dtype in ("float32", "float64")},
        Depth.CORE,
    ),
    Mistake(
        "softmax-wrong-shift",
        "S1",
        ("softmax",),
        "the logits are shifted by something other than their row's maximum, so exp can vanish",
        "subtract each row's own largest logit, starting the search from -inf",
        {
            f"{words}, in {dtype}": _softmax(shift, dtype)
            for dtype in ("float32", "float64")
            for words, shift in [
                ("the batch's maximum", lambda x: x.max()),
                ("a maximum that starts at 0", lambda x: x.max(-1, keepdims=True, initial=0)),
            ]
        },
        Depth.CORE,
    ),
    Mistake(
        "softmax-wrong-axis",
        "S1",
        ("softmax",),
        "the outputs do not sum to 1 within each sample",
        "take the maximum and the sum along the last axis",
        {
            "but over the whole batch": _softmax(np.max, float, None),
            "but down each column": _softmax(lambda x: x.max(axis=0), float, 0),
        },
        Depth.CORE,
    ),
    Mistake(
        "softmax-drops-axis",
        "S1",
        ("softmax",),
        "a value per row is broadcast along the columns",
        "reduce with keepdims=True",
        {
            "the sum": _softmax(lambda x: x.max(-1, keepdims=True), float, keepdims=False),
            "the maximum and the sum": _softmax(lambda x: x.max(-1), float, keepdims=False),
            "the maximum": _softmax(lambda x: x.max(-1), float),
        },
        Depth.CORE,
    ),
    _norm(
        "wrong-epsilon",
        "another epsilon is added to the variance",
        "use the model's epsilon",
        {
            f"epsilon={value:g}".replace("e-0", "e-"): with_params(epsilon=value)
            for value in EPSILONS
        },
        fixes="epsilon",
    ),
    _norm(
        "epsilon-outside-root",
        "epsilon is added after the square root",
        "divide by sqrt(variance + epsilon)",
        {"": _divided_by(lambda variance, epsilon: np.sqrt(variance) + epsilon)},
    ),
    _norm(
        "variance-not-rooted",
        "the variance is used as if it were the standard deviation",
        "divide by sqrt(variance + epsilon)",
        {"": _divided_by(lambda variance, epsilon: variance + epsilon)},
    ),
    _norm(
        "batch-statistics",
        "the batch's own mean and variance are used, as in training",
        "use the mean and variance that are passed",
        {"": _own_statistics},
    ),
    _norm(
        "scale-offset-swapped",
        "scale and offset are exchanged",
        "multiply by scale (gamma), then add offset (beta)",
        {"": _swapped},
    ),
    *[
        _norm(
            f"{name}-missing",
            f"the {name} is not applied",
            "multiply by scale (gamma), then add offset (beta)",
            {"": on_operand(name, lambda values: None)},
        )
        for name in ("scale", "offset")
    ],
]
