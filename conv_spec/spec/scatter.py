"""The adjoint of viewing windows: each tap's value is added to the position that it reads."""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np

from conv_spec.spec import chunks
from conv_spec.spec.arguments import Array
from conv_spec.spec.geometry import Axis, windows


def sources(axes: Sequence[Axis]) -> Array:
    """P5 as a table `[output, tap]` of row-major positions. Padding is one past the last."""
    sizes = [axis.size for axis in axes]
    positions = np.arange(prod(sizes)).reshape(1, *sizes, 1)
    table = windows(positions, axes, fill=positions.size).astype(np.intp)
    return table.reshape(-1, prod([axis.kernel for axis in axes]))


def sample_slices(batch: int, axes: Sequence[Axis], channels: int) -> Iterator[slice]:
    """Runs of samples whose windows fit the working memory together, or single samples."""
    elements = prod([axis.outputs * axis.kernel for axis in axes]) * channels
    step = max(chunks.CHUNK_ELEMENTS // max(elements, 1), 1)
    return (slice(start, start + step) for start in range(0, batch, step))


def scatter(
    taps_of: Callable[[slice], Array], batch: int, axes: Sequence[Axis], channels: int
) -> Array:
    """An image of sums. `taps_of` gives `[sample, output, tap, channel]` for a run of samples.

    What falls on padding is dropped.
    """
    sizes = [axis.size for axis in axes]
    image = np.empty((batch, prod(sizes), channels))
    room = (prod(sizes) + 1) * channels
    within = sources(axes)[:, :, np.newaxis] * channels + np.arange(channels)
    for samples in sample_slices(batch, axes, channels):
        count = len(image[samples])
        places = np.add.outer(np.arange(count) * room, within)
        values = np.broadcast_to(taps_of(samples), places.shape)
        sums = np.bincount(places.ravel(), values.ravel(), count * room)
        image[samples] = sums.reshape(count, prod(sizes) + 1, channels)[:, :-1]
    return image.reshape(batch, *sizes, channels)
