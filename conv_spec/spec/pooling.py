"""Pooling (rules M1 to M3): pad with a value that does not count, and reduce each window."""

import numpy as np
from numpy.typing import ArrayLike

from conv_spec.spec.arguments import Array, Padding, PerAxis, numbers
from conv_spec.spec.chunks import map_windows
from conv_spec.spec.geometry import Axis, slide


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
    axes = pool_axes(x, window, strides, padding)
    y = reduce_windows(np.add, x, axes, fill=0)
    y /= reduce_windows(np.add, np.ones((1, *x.shape[1:-1], 1)), axes, fill=0)
    return y


def pool_axes(x: Array, window: PerAxis, strides: PerAxis | None, padding: Padding) -> list[Axis]:
    """M3: strides default to the window, and no window lies wholly in the padding."""
    strides = window if strides is None else strides
    axes = slide(x.shape[1:-1], window, strides, padding, dilations=1, name="window")
    if any(max(axis.before, axis.after) >= axis.kernel for axis in axes):
        raise ValueError(f"padding must be smaller than the window, got {padding!r} (rule M3)")
    return axes


def reduce_windows(combine: np.ufunc, x: Array, axes: list[Axis], fill: float) -> Array:
    """Folds the taps of each window with `combine`, channel by channel."""
    taps = tuple(range(-1 - len(axes), -1))
    return map_windows(lambda view: combine.reduce(view, taps), x, axes, fill, x.shape[-1])
