"""Walks the windows of a batch a piece at a time, so that working memory stays in cache."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from conv_spec.spec.arguments import Array
from conv_spec.spec.geometry import Axis, windows

CHUNK_ELEMENTS = 1 << 18


def map_windows(
    function: Callable[[Array], Array], x: Array, axes: Sequence[Axis], fill: float, channels: int
) -> Array:
    """`function(windows(x, axes, fill))`, for a function that treats each window alone."""
    y = np.empty((len(x), *[axis.outputs for axis in axes], channels))
    row_elements = prod(y.shape[2:-1]) * prod([axis.kernel for axis in axes]) * x.shape[-1]
    rows = max(CHUNK_ELEMENTS // max(row_elements, 1), 1)
    samples = max(rows // y.shape[1], 1)
    for sample in range(0, len(x), samples):
        view = windows(x[sample : sample + samples], axes, fill)
        for row in range(0, y.shape[1], rows):
            piece = y[sample : sample + samples, row : row + rows]
            piece[...] = function(view[:, row : row + rows]).reshape(piece.shape)
    return y
