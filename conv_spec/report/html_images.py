"""Arrays as heat maps. Strength is opacity, so that one image suits a light page and a dark one."""

import struct
import zlib
from base64 import b64encode
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from conv_spec.spec.arguments import Array

LEVELS = 12
"""Of each sign. Few levels keep the images small."""
NOT_FINITE, GAP = 2 * LEVELS + 1, 2 * LEVELS + 2
HUES = {
    "value": ((37, 124, 232), (236, 142, 16)),
    "error": ((228, 44, 56), (228, 44, 56)),
    "rounding": ((128, 134, 150), (128, 134, 150)),
}
"""For negative numbers and for positive ones."""
MAGENTA, GREY = (206, 48, 226), (128, 134, 150)


class Scale(NamedTuple):
    hue: str
    largest: float

    @np.errstate(all="ignore")
    def shades(self, values: Array) -> Array:
        """Places in the palette. Only zero is blank, and a square root lifts small values."""
        strength = np.sqrt(np.minimum(np.abs(values) / (self.largest or 1), 1))
        level = np.sign(values) * np.maximum(np.rint(strength * LEVELS), 1)
        return np.where(np.isfinite(values), level + LEVELS, NOT_FINITE).astype(np.uint8)

    def palette(self) -> list[tuple[int, int, int, int]]:
        shades = [
            (*HUES[self.hue][level > 0], 255 * abs(level) // LEVELS)
            for level in range(-LEVELS, LEVELS + 1)
        ]
        return [*shades, (*MAGENTA, 255), (*GREY, 110)]


class Image(NamedTuple):
    uri: str
    width: int
    height: int


def largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def mosaic(planes: Array, scale: Scale, side: int, across: int = 0) -> Image:
    """`planes` as tiles of at most `side` pixels each way."""
    if 1 in planes.shape[1:] and (length := planes[0].size) > side:
        width = ceil(sqrt(length)) if not across else min(length, side * across)
        planes = _blocks(planes.reshape(len(planes), length), 1, width)
    else:
        planes = reduced(reduced(planes, 1, side), 2, side)
    tiles = scale.shades(planes)
    zoom = max(side // max(tiles.shape[1:]), 1) if len(tiles) > 1 else 1
    tiles = tiles.repeat(zoom, 1).repeat(zoom, 2)
    across = min(across or ceil(sqrt(len(tiles))), len(tiles))
    tiles = np.pad(tiles, [(0, 0), (0, 1), (0, 1)], constant_values=GAP)
    rows = _blocks(tiles, 0, across, GAP).swapaxes(1, 2)
    return png(rows.reshape(-1, across * tiles.shape[2])[:-1, :-1], scale)


def reduced(values: Array, axis: int, most: int) -> Array:
    """Keeps the value furthest from zero in each block, so that one wrong element still shows."""
    if values.shape[axis] <= most:
        return values
    blocks = _blocks(values, axis, ceil(values.shape[axis] / most))
    kept = np.abs(blocks).argmax(axis + 1, keepdims=True)
    return np.take_along_axis(blocks, kept, axis + 1).squeeze(axis + 1)


def png(shades: Array, scale: Scale) -> Image:
    height, width = shades.shape
    palette = np.array(scale.palette(), np.uint8)
    unfiltered_rows = np.pad(shades, [(0, 0), (1, 0)])
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + palette[:, :3].tobytes(),
        b"tRNS" + palette[:, 3].tobytes(),
        b"IDAT" + zlib.compress(unfiltered_rows.tobytes()),
        b"IEND",
    ]
    content = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return Image(data_uri("image/png", content), width, height)


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _blocks(values: Array, axis: int, size: int, fill: int = 0) -> Array:
    """Splits an axis in two, of which the second has `size` places."""
    pads = [(0, -length % size * (at == axis)) for at, length in enumerate(values.shape)]
    shape = (*values.shape[:axis], -1, size, *values.shape[axis + 1 :])
    return np.pad(values, pads, constant_values=fill).reshape(shape)
