"""Pooling (rules M1 to M3): pad with a value that does not count, and reduce each window."""

from functools import lru_cache, reduce
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from conv_spec.spec.arguments import Array, Padding, PerAxis, numbers
from conv_spec.spec.chunks import map_windows
from conv_spec.spec.geometry import Axis, slide, windows


def max_pool2d(
    x: ArrayLike, window: PerAxis, *, strides: PerAxis | None = None, padding: Padding = "VALID"
) -> Array:
    """M1: the largest input in each window of `x` (NHWC). Padding never wins.

    >>> max_pool2d([[[[-3], [-1], [-2]]]], (1, 2), padding="SAME").ravel().tolist()
    [-1.0, -2.0]
    """
    x = numbers("x", x, "NHWC")
    return reduce_windows(np.maximum, x, pool_axes(x, window, strides, padding), fill=-np.inf)


def avg_pool2d(
    x: ArrayLike, window: PerAxis, *, strides: PerAxis | None = None, padding: Padding = "VALID"
) -> Array:
    """M2: the mean of the inputs in each window of `x` (NHWC). Padding is not counted."""
    x = numbers("x", x, "NHWC")
    return average_windows(x, pool_axes(x, window, strides, padding))


def pool_axes(x: Array, window: PerAxis, strides: PerAxis | None, padding: Padding) -> list[Axis]:
    """M3: strides default to the window, and no window lies wholly in the padding."""
    strides = window if strides is None else strides
    axes = slide(x.shape[1:-1], window, strides, padding, dilations=1, name="window")
    for axis in axes:
        if max(axis.before, axis.after) >= axis.kernel:
            raise ValueError(f"padding must be smaller than the window, got {padding!r} (rule M3)")
        if axis.size == 0:
            raise ValueError(f"x has no positions to pool: its shape is {x.shape} (rule M3)")
    return axes


def reduce_windows(combine: np.ufunc, x: Array, axes: list[Axis], fill: float) -> Array:
    """Folds the taps of each window with `combine`, channel by channel."""
    rank, taps = len(axes), prod([axis.kernel for axis in axes])
    taps_first = (*range(rank + 1, 2 * rank + 1), *range(rank + 1), -1)

    def fold(view: Array) -> Array:
        y: Array = combine.reduce(view.transpose(taps_first).reshape(taps, -1))
        return y

    return map_windows(fold, x, axes, fill, x.shape[-1])


def average_windows(x: Array, axes: list[Axis]) -> Array:
    """M2, over any number of spatial axes."""
    y = reduce_windows(np.add, x, axes, fill=0)
    y /= reduce(np.multiply.outer, map(_inputs_per_window, axes))[..., np.newaxis]
    return y


@lru_cache(maxsize=1 << 12)
def _inputs_per_window(axis: Axis) -> Array:
    counts: Array = windows(np.ones((1, axis.size, 1)), [axis], fill=0).sum(axis=(0, 2, 3))
    return counts
