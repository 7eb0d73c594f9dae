"""The orders that a port may keep an array in."""

from collections.abc import Iterator
from itertools import permutations
from math import prod
from typing import NamedTuple

import numpy as np

from conv_spec.models.network import Layer, Network
from conv_spec.ops.op import Shape
from conv_spec.spec.arguments import Array

IMAGE_AXES = {2: "NC", 3: "NWC", 4: "NHWC", 5: "NDHWC"}
WEIGHT_AXES = {2: "IO", 3: "WIO", 4: "HWIO", 5: "DHWIO"}
# Axes of length 1 make several orders alike. The usual name for each is tried first.
USUAL = ("NCHW", "NCW", "NCDHW", "OIHW", "OHWI", "IHWO", "CMHW", "OIW", "OIDHW")


class Order(NamedTuple):
    """View the array as `shape`, reverse the `flipped` axes, and store the `axes` in this order."""

    name: str
    shape: Shape
    axes: tuple[int, ...]
    flipped: tuple[int, ...] = ()

    def apply(self, array: Array) -> Array:
        return np.flip(array.reshape(self.shape), self.flipped).transpose(self.axes)

    def undo(self, stored: Array) -> Array:
        """The array in `shape` again."""
        arranged = stored.reshape([self.shape[axis] for axis in self.axes])
        return np.flip(arranged.transpose(np.argsort(self.axes)), self.flipped)


def axis_orders(shape: Shape, letters: str | None) -> list[Order]:
    """Every distinct order of the axes, from the array's own on."""
    if not letters:
        return [Order("as it is", shape, tuple(range(len(shape))))]
    found: dict[tuple[int, ...], Order] = {}
    usual = [it for it in USUAL if sorted(it) == sorted(letters)]
    for name in [letters, *usual, *map("".join, permutations(letters))]:
        axes = tuple(map(letters.index, name))
        found.setdefault(tuple(it for it in axes if shape[it] > 1), Order(name, shape, axes))
    return list(found.values())


def weight_orders(shape: Shape, image: Shape | None, depthwise: bool = False) -> Iterator[Order]:
    """`image` is the feature map that was flattened into a matrix's rows, if that is known."""
    orders = axis_orders(shape, "HWCM" if depthwise else WEIGHT_AXES.get(len(shape)))
    yield from orders
    if len(shape) > 2 and prod(shape[:-2]) > 1:
        spatial = tuple(range(len(shape) - 2))
        yield from (it._replace(name=f"{it.name}, flipped", flipped=spatial) for it in orders)
    if len(shape) != 2:
        return
    rows, columns = shape
    splits = [(f"({'x'.join(map(str, image))})", image)] if image else []
    if not image:
        channels = [it for it in range(2, rows // 2 + 1) if rows % it == 0]
        splits = [
            (f"({rows // it} positions of {it} channels)", (rows // it, it)) for it in channels
        ]
    for label, split in splits:
        letters = IMAGE_AXES[len(split) + 1][1:]
        for order in axis_orders(split, letters)[1:]:
            own, new = (letters, order.name) if image else ("HWC", "CHW")
            words = f"rows reordered from {own} {label} to {new}"
            yield Order(f"IO, {words}", (*split, columns), (*order.axes, len(split)))
            yield Order(f"OI, {words}", (*split, columns), (len(split), *order.axes))


def flattened_images(network: Network) -> dict[str, Shape]:
    """For each node whose rows are flattened feature maps, the shape of one such map."""
    shapes = {name: rows[:1].shape for name, rows in network.inputs.items()}
    shapes |= {it.output: it.shape for it in network.layers}
    images: dict[str, Shape] = {}
    for layer in network.layers:
        if len(layer.shape) != 2 or len(layer.inputs) != 1:
            continue
        [source] = layer.inputs
        image = shapes[source][1:]
        if layer.op in ("flatten", "dense") and len(image) + 1 in IMAGE_AXES and len(image) > 1:
            images[layer.output if layer.op == "flatten" else source] = image
        elif source in images and layer.op != "dense" and image == layer.shape[1:]:
            images[layer.output] = images[source]
    return images


def image_read_by(layer: Layer, images: dict[str, Shape]) -> Shape | None:
    """The feature map that runs along the first axis of the layer's weights, if one does."""
    image = images.get(layer.inputs[0])
    rows = layer.weights.get("w") or layer.weights.get("mean")
    return image if image and rows and len(rows.value) == prod(image) else None
