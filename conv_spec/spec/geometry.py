"""Where windows lie (rules P1 to P5), for any number of spatial axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conv_spec.spec.arguments import (
    Array,
    Padding,
    Pads,
    PerAxis,
    explicit_pads,
    padding_mode,
    per_axis,
    whole,
)


class Axis(NamedTuple):
    """How a window slides along one spatial axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def outputs(self) -> int:
        """P4: the number of places where the window fits. Below 1 if there is none."""
        padded = self.before + self.size + self.after
        return (padded - kernel_span(self.kernel, self.dilation)) // self.stride + 1


def kernel_span(kernel: int, dilation: int = 1) -> int:
    """P1: the input positions from a kernel's first tap to its last."""
    return (kernel - 1) * dilation + 1


def same_padding(size: int, kernel: int, stride: int = 1, dilation: int = 1) -> tuple[int, int]:
    """P2: the `(before, after)` pads that give `ceil(size / stride)` outputs."""
    outputs = -(-size // whole("stride", stride, 1, "L2"))
    total = max((outputs - 1) * stride + kernel_span(kernel, dilation) - size, 0)
    return total // 2, total - total // 2


def resolve_padding(
    sizes: Sequence[int],
    kernel: PerAxis,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
) -> Pads:
    """P2, P3: any form of `padding` as `(before, after)` per spatial axis."""
    axes = slide(sizes, kernel, strides, padding, dilations)
    return tuple((axis.before, axis.after) for axis in axes)


def output_size(
    size: int, kernel: int, stride: int = 1, padding: Padding = "VALID", dilation: int = 1
) -> int:
    """P4: the outputs along one axis. `padding` is a mode, an int or `(before, after)`."""
    pads = padding if isinstance(padding, str) else [padding]
    return slide([size], kernel, stride, pads, dilation)[0].outputs  # type: ignore[arg-type]


def slide(
    sizes: Sequence[int],
    kernel: PerAxis,
    strides: PerAxis,
    padding: Padding,
    dilations: PerAxis,
    name: str = "kernel",
) -> list[Axis]:
    """The checked geometry of each spatial axis. `name` is what errors call the kernel."""
    rank = len(sizes)
    steps = (
        per_axis(name, kernel, rank),
        per_axis("strides", strides, rank),
        per_axis("dilations", dilations, rank),
    )
    if not isinstance(padding, str):
        pads = explicit_pads(padding, rank)
    elif padding_mode(padding) == "SAME":
        pads = tuple(map(same_padding, sizes, *steps))
    else:
        pads = ((0, 0),) * rank
    axes = [Axis(n, k, s, d, *pad) for n, k, s, d, pad in zip(sizes, *steps, pads, strict=True)]
    for axis in axes:
        if axis.outputs < 1:
            raise ValueError(
                f"{name} spans {kernel_span(axis.kernel, axis.dilation)} positions, but x has only "
                f"{axis.before + axis.size + axis.after} with its padding (rule P4)"
            )
    return axes


def windows(x: Array, axes: Sequence[Axis], fill: float) -> Array:
    """P5: pads `x` with `fill`, and views it as `[sample, *output, *tap, channel]` in float64."""
    batch, channels = x.shape[0], x.shape[-1]
    padded = np.full((batch, *[a.before + a.size + a.after for a in axes], channels), float(fill))
    padded[:, *[slice(a.before, a.before + a.size) for a in axes]] = x

    # One output further is `stride` positions further; one tap further is `dilation` positions.
    per_sample, *per_position, per_channel = padded.strides
    per_output = [step * a.stride for step, a in zip(per_position, axes, strict=True)]
    per_tap = [step * a.dilation for step, a in zip(per_position, axes, strict=True)]
    return np.ndarray(
        shape=(batch, *[a.outputs for a in axes], *[a.kernel for a in axes], channels),
        strides=(per_sample, *per_output, *per_tap, per_channel),
        buffer=padded,
    )
