"""Fills an output buffer so that what a kernel leaves unwritten shows."""

from collections.abc import Callable

import numpy as np

from conv_spec.spec.arguments import Array
from conv_spec.targets.target import Fault

# As floats these are a NaN, which survives a sum, and a huge number, which survives a max.
NAN_BYTE, HUGE_BYTE = 0xFF, 0x7F


def poison_byte(memory: str) -> int:
    return NAN_BYTE if memory == "contiguous" else HUGE_BYTE


def written_by(fill: Callable[[int], Array], memory: str) -> Array:
    """The output of `fill`, which calls a kernel on a buffer of one byte, unless some is left."""
    byte = poison_byte(memory)
    output = fill(byte)
    unwritten = _holds(output, byte)
    if output.dtype.kind == "i" and unwritten.any():
        # Any byte is a possible integer, but no result is two different ones.
        output = output.copy()
        unwritten &= _holds(fill(byte ^ 0xAA), byte ^ 0xAA)
    if unwritten.any():
        raise Fault(
            "memory",
            f"{unwritten.sum()} of {output.size} outputs were never written, "
            "or were read before being set",
            np.where(unwritten, np.nan, output),
        )
    return output


def _holds(output: Array, byte: int) -> Array:
    pattern = int.from_bytes(bytes([byte]) * output.itemsize)
    found: Array = output.view(f"u{output.itemsize}") == pattern
    return found
