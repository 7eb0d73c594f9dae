"""A stream of 32-bit integers that a few lines of any language reproduce."""

import numpy as np

from conv_spec.spec.arguments import Array


def portable_integers(seed: int, count: int) -> Array:
    """Element i is MurmurHash3's 32-bit finaliser applied to `seed + (i + 1) * 0x9E3779B9`."""
    h = np.arange(1, count + 1, dtype=np.uint32) * np.uint32(0x9E3779B9) + np.uint32(seed)
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    mixed: Array = h ^ (h >> 16)
    return mixed
