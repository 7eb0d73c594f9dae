"""Pooling (rules M1 to M5): pad with a value that does not count, and reduce each window."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from conv_spec.spec.arguments import Array, Padding, PerAxis, flag, numbers
from conv_spec.spec.chunks import map_windows
from conv_spec.spec.geometry import Axis, kernel_span, slide, windows, with_overhang


def max_pool2d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> Array:
    """M1: the largest input in each window of `x` (NHWC). Padding never wins.

    >>> max_pool2d([[[[-3], [-1], [-2]]]], (1, 2), padding="SAME").ravel().tolist()
    [-1.0, -2.0]
    """
    x = numbers("x", x, "NHWC")
    return _max_pool(x, window, strides, padding, dilations, ceil_mode)


def avg_pool2d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """M2: the mean of the inputs in each window of `x` (NHWC). Padding is not counted."""
    x = numbers("x", x, "NHWC")
    return _avg_pool(x, window, strides, padding, dilations, ceil_mode, count_include_pad)


def max_pool1d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> Array:
    """L3: `max_pool2d` for `x` (NWC)."""
    x = numbers("x", x, "NWC")
    return _max_pool(x, window, strides, padding, dilations, ceil_mode)


def avg_pool1d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """L3: `avg_pool2d` for `x` (NWC)."""
    x = numbers("x", x, "NWC")
    return _avg_pool(x, window, strides, padding, dilations, ceil_mode, count_include_pad)


def max_pool3d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> Array:
    """L3: `max_pool2d` for `x` (NDHWC)."""
    x = numbers("x", x, "NDHWC")
    return _max_pool(x, window, strides, padding, dilations, ceil_mode)


def avg_pool3d(
    x: ArrayLike,
    window: PerAxis,
    *,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """L3: `avg_pool2d` for `x` (NDHWC)."""
    x = numbers("x", x, "NDHWC")
    return _avg_pool(x, window, strides, padding, dilations, ceil_mode, count_include_pad)


def _max_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    dilations: PerAxis,
    ceil_mode: bool,
) -> Array:
    axes = pool_axes(x.shape[1:-1], window, strides, padding, dilations, ceil_mode)
    return reduce_windows(np.maximum, x, reaching(axes, ceil_mode), fill=-np.inf)


def _avg_pool(
    x: Array,
    window: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    dilations: PerAxis,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Array:
    axes = pool_axes(x.shape[1:-1], window, strides, padding, dilations, ceil_mode)
    return average_windows(x, axes, ceil_mode, count_include_pad)


def pool_axes(
    sizes: Sequence[int],
    window: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> list[Axis]:
    """M3, M4: strides default to the window, and every window holds an input."""
    strides = window if strides is None else strides
    ceil_mode = ceil_mode is not False and flag("ceil_mode", ceil_mode, "P7")
    axes = slide(sizes, window, strides, padding, dilations, "window", ceil_mode)
    for axis in axes:
        if max(axis.before, axis.after) >= kernel_span(axis.kernel, axis.dilation):
            raise ValueError(f"padding must be smaller than the window, got {padding!r} (rule M3)")
        if axis.size == 0:
            raise ValueError(f"x has no positions to pool: its size is {tuple(sizes)} (rule M3)")
        if axis.size < axis.dilation and not _counted(axis, ceil_mode, False).all():
            raise ValueError(f"dilations={dilations!r} make a window step over all of x (rule M4)")
    return axes


def reaching(axes: list[Axis], ceil_mode: bool) -> list[Axis]:
    """P7: the axes, padded as far as their windows reach."""
    return list(map(with_overhang, axes)) if ceil_mode else axes


def reduce_windows(combine: np.ufunc, x: Array, axes: list[Axis], fill: float) -> Array:
    """Folds the taps of each window with `combine`, channel by channel."""
    rank, taps = len(axes), prod([axis.kernel for axis in axes])
    taps_first = (*range(rank + 1, 2 * rank + 1), *range(rank + 1), -1)

    def fold(view: Array) -> Array:
        y: Array = combine.reduce(view.transpose(taps_first).reshape(taps, -1))
        return y

    return map_windows(fold, x, axes, fill, x.shape[-1])


def average_windows(
    x: Array, axes: list[Axis], ceil_mode: bool = False, count_include_pad: bool = False
) -> Array:
    """M2, over any number of spatial axes."""
    y = reduce_windows(np.add, x, reaching(axes, ceil_mode), fill=0)
    y /= divisors(axes, ceil_mode, count_include_pad)
    return y


def divisors(axes: list[Axis], ceil_mode: bool, count_include_pad: bool) -> Array:
    """M2, M5: what each window's sum is divided by, as `[*output, 1]`."""
    with_pads = count_include_pad is not False and flag(
        "count_include_pad", count_include_pad, "M5"
    )
    counts = [_counted(axis, bool(ceil_mode), with_pads) for axis in axes]
    return reduce(np.multiply.outer, counts)[..., np.newaxis]


@lru_cache(maxsize=1 << 12)
def _counted(axis: Axis, ceil_mode: bool, with_pads: bool) -> Array:
    reached = with_overhang(axis) if ceil_mode else axis
    if with_pads:  # Declared pads count as inputs. Ceil mode's overhang does not.
        size = axis.before + axis.size + axis.after
        reached = reached._replace(size=size, before=0, after=reached.after - axis.after)
    counts: Array = windows(np.ones((1, reached.size, 1)), [reached], fill=0).sum(axis=(0, 2, 3))
    return counts
