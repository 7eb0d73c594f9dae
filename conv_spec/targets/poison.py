"""Fills an output buffer so that what a kernel leaves unwritten shows."""

import numpy as np

from conv_spec.spec.arguments import Array
from conv_spec.targets.target import Fault

# As floats these are a NaN, which survives a sum, and a huge number, which survives a max.
NAN_BYTE, HUGE_BYTE = 0xFF, 0x7F


def poison_byte(memory: str) -> int:
    return NAN_BYTE if memory == "contiguous" else HUGE_BYTE


def check_written(output: Array, byte: int) -> Array:
    """`output`, unless some of it still holds the poison."""
    pattern = int.from_bytes(bytes([byte]) * output.itemsize)
    unwritten = output.view(f"u{output.itemsize}") == pattern
    if unwritten.any():
        raise Fault(
            "memory",
            f"{unwritten.sum()} of {output.size} outputs were never written, "
            "or were read before being set",
            np.where(unwritten, np.nan, output),
        )
    return output
