"""Walks the windows of a batch a piece at a time, so that working memory stays in cache."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from conv_spec.spec.arguments import Array
from conv_spec.spec.geometry import Axis, windows

CHUNK_ELEMENTS = 1 << 18


def map_windows(
    function: Callable[[Array], Array],
    x: Array,
    axes: Sequence[Axis],
    fill: float,
    channels: int,
    weights: int = 0,
) -> Array:
    """`function(windows(x, axes, fill))`, for a function that treats each window alone."""
    outputs, terms = [axis.outputs for axis in axes], x.shape[-1]
    padded_elements = terms
    for axis in axes:
        terms *= axis.kernel
        padded_elements *= axis.before + axis.size + axis.after
    shape = (len(x), *outputs, channels)
    row_elements = prod(outputs[1:]) * max(terms, channels, 1)
    # Every piece reads all the weights, so a piece smaller than they are would save nothing.
    chunk = max(CHUNK_ELEMENTS, 2 * weights)
    samples = max(chunk // max(outputs[0] * row_elements, padded_elements), 1)
    rows = max(chunk // row_elements, 1)
    if len(x) <= samples and outputs[0] <= rows:
        return function(windows(x, axes, fill)).reshape(shape)

    y = np.empty(shape)
    for sample in range(0, len(x), samples):
        view = windows(x[sample : sample + samples], axes, fill)
        for row in range(0, outputs[0], rows):
            piece = y[sample : sample + samples, row : row + rows]
            piece[...] = function(view[:, row : row + rows]).reshape(piece.shape)
    return y
