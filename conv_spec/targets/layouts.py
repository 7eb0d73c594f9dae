"""Moves arrays between the spec's axis order and the one that a kernel declares."""

from functools import cache

import numpy as np

from conv_spec.case import Call
from conv_spec.declaration import Declaration
from conv_spec.errors import UsageError
from conv_spec.ops import OPS, Op
from conv_spec.ops.op import Shape
from conv_spec.spec.arguments import Array

OUTPUT = "out"


@cache
def axis_order(op: Op, name: str, declared: Declaration) -> tuple[str, str]:
    """The spec's letters for an operand or the output, and the letters that the kernel uses.

    Letters that this operand lacks are ignored, so `OIHW` also says that dense weights are `OI`.
    """
    own = op.out_axes if name == OUTPUT else op.axes[name]
    if own.startswith("N"):
        field = "output_layout" if name == OUTPUT and declared.output_layout else "layout"
        alphabet = "NDHWC"
    else:
        field, alphabet = "filter_layout", "DHWIOCM"
    wanted: str | None = getattr(declared, field)
    if wanted is None or len(own) == 1:
        return own, own
    if set(wanted) - set(alphabet) or len(set(wanted)) < len(wanted):
        raise UsageError(f"{field} {wanted!r} must be an order of letters from {alphabet}")
    if "D" in own and "D" not in wanted:  # NCHW means NCDHW for a 3-D op.
        wanted = wanted.replace("H", "DH")
    if own == "N*":  # Row-major whatever the layout, so only the batch axis can go.
        return own, own if "N" in wanted else "*"
    if own.endswith("CM") and "O" in wanted:
        if wanted == own[:-2] + "IO":  # TensorFlow's name for its depthwise layout too
            return own, own
        own = own[:-2] + "IO"
    order = "".join(letter for letter in wanted if letter in own)
    if missing := set(own) - set(order) - {"N"}:
        if own == "IO" and "C" in wanted:
            return own, own
        raise UsageError(f"{field} {wanted!r} lacks the axis {min(missing)} of {op.name}'s {own}")
    return own, order


def has_batch_axis(op: Op, declared: Declaration) -> bool:
    """Also checks that the declared layouts suit the op."""
    orders = [axis_order(op, name, declared) for name in (*op.axes, OUTPUT)]
    return all("N" in order for own, order in orders if "N" in own)


def to_layout(values: Array, op: Op, name: str, declared: Declaration) -> Array:
    """A view of an operand or the output with the kernel's axes."""
    own, order = axis_order(op, name, declared)
    if own == order:
        return values
    if name != OUTPUT and own != op.axes[name]:  # A depthwise filter, as a grouped one
        values = values.reshape(*values.shape[:-2], 1, -1)
    if "N" in own and "N" not in order:
        values, own = values[0], own[1:]
    return values if own == "*" else values.transpose([own.index(letter) for letter in order])


def from_layout(values: Array, op: Op, declared: Declaration) -> Array:
    """The kernel's output with the spec's axes. One of another rank is left for the judge."""
    own, order = axis_order(op, OUTPUT, declared)
    if own == order or (order != "*" and values.ndim != len(order)):
        return values
    if "N" in own and "N" not in order:
        values, order = values[None], "N" + order
    return values if own == "N*" else values.transpose([order.index(letter) for letter in own])


def shape_in_layout(shape: Shape, op: Op, declared: Declaration) -> Shape:
    """The output's shape as the kernel sees it."""
    return to_layout(np.broadcast_to(0, shape), op, OUTPUT, declared).shape


def present(call: Call, declared: Declaration) -> dict[str, Array]:
    """The operands in the declared layouts, writable, and in the call's memory form."""
    op = OPS[call.op]
    return {
        name: _in_memory(to_layout(values, op, name, declared), call.memory)
        for name, values in call.operands.items()
    }


def with_neutral_operands(call: Call, out_channels: int) -> Call:
    """The same call for a kernel that needs every optional operand."""
    op, dtype = OPS[call.op], call.operands[OPS[call.op].input].dtype
    dtype = np.dtype(np.int32) if dtype.kind == "i" else dtype  # An int8 op's bias
    absent = [name for name in op.optional if name not in call.operands]
    neutral = {name: np.full(out_channels, name == "scale", dtype) for name in absent}
    return call.changed(**neutral) if absent else call


def _in_memory(values: Array, form: str) -> Array:
    if form == "contiguous" or values.ndim == 0:
        return np.require(values, requirements=["C", "W"])
    if form == "transposed":
        view = np.empty_like(values, order="F")
    elif form == "permuted":  # Channels last in memory but not in the shape, or the reverse
        stored = np.moveaxis(values, 1 % values.ndim, -1)
        view = np.moveaxis(np.empty(stored.shape, values.dtype), -1, 1 % values.ndim)
    elif form == "sliced":
        gaps = np.full((*values.shape[:-1], 2 * values.shape[-1] + 1), 77, values.dtype)
        view = gaps[..., 1::2]
    else:
        view = np.empty(values.size + 1, values.dtype)[1:].reshape(values.shape)
    view[...] = values
    return view
