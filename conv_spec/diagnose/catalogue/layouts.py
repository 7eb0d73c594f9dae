"""Buffers read or written in another axis order than the declared one."""

import numpy as np

from conv_spec.case import Call
from conv_spec.diagnose.catalogue.mistake import (
    WEIGHTED,
    WINDOWED,
    Compute,
    Depth,
    Emulation,
    Mistake,
)
from conv_spec.ops import OPS
from conv_spec.spec.arguments import Array

# The depth axis is ignored for an op that lacks it, as are H and W for dense weights.
IMAGE_ORDERS = ("NCDHW", "CDHWN", "DHWCN", "NCWHD")
FILTER_ORDERS = ("OIDHW", "ODHWI", "DHWOI", "IODHW", "IDHWO", "OIWHD")
IMAGES = (*WINDOWED, "batch_norm")


def _permutation(own: str, order: str) -> list[int]:
    own = own.replace("CM", "IO")
    return [own.index(letter) for letter in order if letter in own]


def _read_as(name: str, order: str) -> Emulation:
    def emulation(call: Call, inner: Compute) -> Array:
        values, axes = call.operands[name], _permutation(OPS[call.op].axes[name], order)
        misread = values.reshape(values.transpose(axes).shape).transpose(np.argsort(axes))
        return inner(call.changed(**{name: misread}))

    return emulation


def _written_as(order: str) -> Emulation:
    def emulation(call: Call, inner: Compute) -> Array:
        y = inner(call)
        return y.transpose(_permutation(OPS[call.op].out_axes, order)).reshape(y.shape)

    return emulation


def _words(order: str) -> str:
    return order.replace("D", "")


MISTAKES = [
    Mistake(
        "input-layout",
        "L1",
        IMAGES,
        "the input's axes are taken in another order",
        "declare the kernel's layout, or transpose the input",
        {_words(order): _read_as("x", order) for order in IMAGE_ORDERS},
        Depth.MEMORY,
    ),
    Mistake(
        "filter-layout",
        "L1",
        WEIGHTED,
        "the weights' axes are taken in another order",
        "declare the kernel's filter layout, or transpose the weights",
        {_words(order): _read_as("w", order) for order in FILTER_ORDERS},
        Depth.MEMORY,
    ),
    Mistake(
        "output-layout",
        "L1",
        IMAGES,
        "the output's axes come in another order",
        "declare the kernel's output layout, or transpose the output",
        {_words(order): _written_as(order) for order in IMAGE_ORDERS},
        Depth.MEMORY,
    ),
]
