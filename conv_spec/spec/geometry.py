"""Where windows lie (rules P1 to P7), for any number of spatial axes."""

from collections.abc import Sequence
from functools import lru_cache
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
        size, kernel, stride, dilation, before, after = self
        return (before + size + after - kernel_span(kernel, dilation)) // stride + 1


def kernel_span(kernel: int, dilation: int = 1) -> int:
    """P1: the input positions from a kernel's first tap to its last."""
    return (kernel - 1) * dilation + 1


def same_padding(size: int, kernel: int, stride: int = 1, dilation: int = 1) -> tuple[int, int]:
    """P2: the `(before, after)` pads that give `ceil(size / stride)` outputs."""
    outputs = -(-size // whole("stride", stride, 1, "L2"))
    total = max((outputs - 1) * stride + kernel_span(kernel, dilation) - size, 0)
    return total // 2, total - total // 2


def mode_padding(mode: str, size: int, kernel: int, stride: int, dilation: int) -> tuple[int, int]:
    """P2, P3, P6: the `(before, after)` pads of a mode."""
    if mode == "VALID":
        return 0, 0
    less, more = same_padding(size, kernel, stride, dilation)
    return (less, more) if mode == "SAME" else (more, less)


def overhang(axis: Axis) -> int:
    """P7: how far past the padding the window that ceil mode adds reaches. 0 if it adds none."""
    size, kernel, stride, dilation, before, after = axis
    reach = (kernel_span(kernel, dilation) - before - size - after) % stride
    return reach if 0 <= axis.outputs * stride < before + size else 0


def with_overhang(axis: Axis) -> Axis:
    """P7: the axis whose P4 windows are those of `axis` in ceil mode."""
    return axis._replace(after=axis.after + overhang(axis))


def resolve_padding(
    sizes: Sequence[int],
    kernel: PerAxis,
    *,
    strides: PerAxis = 1,
    padding: Padding = "VALID",
    dilations: PerAxis = 1,
) -> Pads:
    """P2, P3: any form of `padding` as `(before, after)` per spatial axis."""
    sizes = [whole("sizes", size, 0, "L1") for size in sizes]
    axes = slide(sizes, kernel, strides, padding, dilations)
    return tuple((axis.before, axis.after) for axis in axes)


def output_size(
    size: int, kernel: int, stride: int = 1, padding: Padding = "VALID", dilation: int = 1
) -> int:
    """P4: the outputs along one axis. `padding` is a mode, an int or `(before, after)`."""
    pads = padding if isinstance(padding, str) else [padding]
    sizes = [whole("size", size, 0, "L1")]
    return slide(sizes, kernel, stride, pads, dilation)[0].outputs  # type: ignore[arg-type]


def slide(
    sizes: Sequence[int],
    kernel: PerAxis,
    strides: PerAxis,
    padding: Padding,
    dilations: PerAxis,
    name: str = "kernel",
    ceil_mode: bool = False,
) -> list[Axis]:
    """The checked geometry of each spatial axis. `name` is what errors call the kernel.

    `ceil_mode` only relaxes the check: the pads are the declared ones, without P7's overhang.
    """
    rank = len(sizes)
    kernel = per_axis(name, kernel, rank)
    strides = per_axis("strides", strides, rank)
    dilations = per_axis("dilations", dilations, rank)
    is_mode = isinstance(padding, str)
    pads = [padding_mode(str(padding))] * rank if is_mode else explicit_pads(padding, rank)
    return list(
        map(_axis, sizes, kernel, strides, dilations, pads, [name] * rank, [ceil_mode] * rank)
    )


@lru_cache(maxsize=1 << 14)
def _axis(
    size: int,
    kernel: int,
    stride: int,
    dilation: int,
    pads: str | tuple[int, int],
    name: str,
    ceil_mode: bool,
) -> Axis:
    if isinstance(pads, str):
        pads = mode_padding(pads, size, kernel, stride, dilation)
    axis = Axis(size, kernel, stride, dilation, *pads)
    if (with_overhang(axis) if ceil_mode else axis).outputs < 1:
        raise ValueError(
            f"{name} spans {kernel_span(kernel, dilation)} positions, "
            f"but x has only {size + sum(pads)} with its padding (rule P4)"
        )
    return axis


def windows(x: Array, axes: Sequence[Axis], fill: float) -> Array:
    """P5: pads `x` with `fill`, and views it as `[sample, *output, *tap, channel]` in float64."""
    batch, channels = x.shape[0], x.shape[-1]
    padded = np.empty((batch, *[a.before + a.size + a.after for a in axes], channels))
    padded.fill(fill)
    padded[:, *[slice(a.before, a.before + a.size) for a in axes]] = x

    # One output further is `stride` positions further; one tap further is `dilation` positions.
    per_sample, *per_position, per_channel = padded.strides
    outputs, taps, per_output, per_tap = [], [], [], []
    for i, axis in enumerate(axes):
        outputs.append(axis.outputs)
        taps.append(axis.kernel)
        per_output.append(per_position[i] * axis.stride)
        per_tap.append(per_position[i] * axis.dilation)
    shape = (batch, *outputs, *taps, channels)
    return np.ndarray(shape, float, padded, 0, (per_sample, *per_output, *per_tap, per_channel))
