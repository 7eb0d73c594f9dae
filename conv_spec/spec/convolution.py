"""Convolutions (rules C1 to C5): pad, view the windows, multiply by a matrix."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from conv_spec.spec.arguments import Array, Padding, PerAxis, floats, numbers, per_channel, whole
from conv_spec.spec.chunks import map_windows
from conv_spec.spec.geometry import slide


def conv2d(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Cross-correlates `x` (NHWC) with the filters `w` (HWIO).

    >>> conv2d([[[[1], [2], [3]]]], [[[[10]], [[1]]]]).ravel().tolist()
    [12.0, 23.0]
    """
    x, w = numbers("x", x, "NHWC"), floats("w", w, "HWIO")
    return convolve(x, w, bias, strides, padding, dilations, groups)


def conv1d(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """L3: `conv2d` for `x` (NWC) and `w` (WIO)."""
    x, w = numbers("x", x, "NWC"), floats("w", w, "WIO")
    return convolve(x, w, bias, strides, padding, dilations, groups)


def conv3d(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """L3: `conv2d` for `x` (NDHWC) and `w` (DHWIO)."""
    x, w = numbers("x", x, "NDHWC"), floats("w", w, "DHWIO")
    return convolve(x, w, bias, strides, padding, dilations, groups)


def depthwise_conv2d(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
) -> Array:
    """C5: filters each channel alone. Output channel `c * M + m` uses `w[:, :, c, m]`."""
    x, w = numbers("x", x, "NHWC"), floats("w", w, "HWCM")
    height, width, channels, multiplier = w.shape
    if channels != x.shape[-1] or channels == 0:
        raise ValueError(f"w is for {channels} channels, but x has {x.shape[-1]} (rule C5)")
    one_group_per_channel = w.reshape(height, width, 1, channels * multiplier)
    return convolve(x, one_group_per_channel, bias, strides, padding, dilations, channels)


def convolve(
    x: Array,
    w: Array,
    bias: ArrayLike | None,
    strides: PerAxis,
    padding: Padding,
    dilations: PerAxis,
    groups: int,
) -> Array:
    """C1 to C4, over any number of spatial axes."""
    *kernel, depth, filters = w.shape
    groups = filter_groups(groups, filters)
    if x.shape[-1] != depth * groups or depth == 0:
        raise ValueError(
            f"w takes {depth} channels in each of groups={groups}, "
            f"but x has {x.shape[-1]} channels (rule C4)"
        )
    axes = slide(x.shape[1:-1], kernel, strides, padding, dilations, name="w")
    terms = prod(kernel) * depth

    # C4: each group has a matrix of its own, with a row per term and a column per filter.
    matrices = w.reshape(terms, groups, filters // groups).swapaxes(0, 1)

    def contract(view: Array) -> Array:
        y = rows_by_group(view, groups, terms) @ matrices  # C1
        return np.ascontiguousarray(y.swapaxes(0, 1))

    y = map_windows(contract, x, axes, fill=0, channels=filters, weights=w.size)  # C2
    if bias is not None:
        y += per_channel("bias", bias, filters, "C3")
    return y


def filter_groups(groups: int, filters: int) -> int:
    """C4: `groups`, checked against the number of filters."""
    groups = whole("groups", groups, 1, "C4")
    if filters % groups:
        raise ValueError(f"groups={groups} does not divide the {filters} filters of w (rule C4)")
    return groups


def rows_by_group(values: Array, groups: int, columns: int) -> Array:
    """C4: for each group, a matrix of the values in its block of channels."""
    split = values.reshape(*values.shape[:-1], groups, values.shape[-1] // groups)
    return split.transpose(-2, *range(values.ndim - 1), -1).reshape(groups, -1, columns)
