"""Mistakes in what a pool makes of its window."""

from math import prod

import numpy as np

from conv_spec.case import Call
from conv_spec.diagnose.catalogue.grids import grid_of
from conv_spec.diagnose.catalogue.mistake import (
    AVG_POOLS,
    MAX_POOLS,
    POOLS,
    Compute,
    Depth,
    Emulation,
    Mistake,
    on_output,
)
from conv_spec.spec.arguments import Array
from conv_spec.spec.pooling import average_windows, reduce_windows

SENTINELS = (-1, -128, -999, -1e3, -9999, -1e4, -32768, -65504, -99999, -1e5, -999999, -1e6)
SENTINELS_FAR = (-1e7, -1e8, -1e9, -(2.0**31), -1e10, -1e12, -1e20, -1e30, -1e37, -1e38)


def _folded(combine: np.ufunc, fill: float) -> Emulation:
    return lambda call, inner: reduce_windows(combine, call.operands["x"], grid_of(call), fill)


def _floored(start: float) -> Emulation:
    return on_output(lambda y: np.maximum(y, start))


def _over_whole_window(call: Call, inner: Compute) -> Array:
    y: Array = _folded(np.add, 0)(call, inner) / prod(call.params["window"])
    return y


def _other_pool(call: Call, inner: Compute) -> Array:
    if call.op in AVG_POOLS:
        return _folded(np.maximum, -np.inf)(call, inner)
    return average_windows(call.operands["x"], grid_of(call))


MISTAKES = [
    Mistake(
        "max-pads-zero",
        "M1",
        MAX_POOLS,
        "padding takes part in the maximum as zero, and beats negative inputs",
        "pad with -inf, or skip positions outside the input",
        {"": _folded(np.maximum, 0)},
        Depth.CORE,
    ),
    Mistake(
        "max-starts-at-zero",
        "M1",
        MAX_POOLS,
        "the maximum starts from 0 (or FLT_MIN, which is positive), so it is never negative",
        "start from -inf, or from the window's first input",
        {"": _floored(0)},
        Depth.RESULT,
    ),
    Mistake(
        "max-starts-at-sentinel",
        "M1",
        MAX_POOLS,
        "a finite number stands in for minus infinity, and beats inputs below it",
        "start from and pad with -inf",
        {f"starts from {value:g}": _floored(value) for value in SENTINELS + SENTINELS_FAR}
        | {f"pads with {v:g}": _folded(np.maximum, v) for v in SENTINELS + SENTINELS_FAR},
        Depth.CORE,
    ),
    Mistake(
        "average-counts-padding",
        "M2",
        AVG_POOLS,
        "the sum is divided by the whole window, padding included",
        "divide by the number of positions that lie inside the input",
        {"": _over_whole_window},
        Depth.CORE,
    ),
    Mistake(
        "average-is-sum",
        "M2",
        AVG_POOLS,
        "the sum is never divided",
        "divide by the number of inputs in the window",
        {"": _folded(np.add, 0)},
        Depth.CORE,
    ),
    Mistake(
        "other-pool",
        "M1",
        POOLS,
        "a maximum and an average are exchanged",
        "call the other pool, or name this one with --op",
        {"": _other_pool},
        Depth.CORE,
    ),
]
