"""The op table."""

from difflib import get_close_matches

from conv_spec.errors import UsageError
from conv_spec.ops import allowances
from conv_spec.ops.layers import BatchNorm, Dense, Flatten, Layer, Softmax
from conv_spec.ops.op import Op
from conv_spec.ops.windowed import Convolution, Depthwise, Pool

__all__ = ["OPS", "Op", "op_named"]

OPS: dict[str, Op] = {
    op.name: op
    for op in [
        Convolution("conv2d", "C1", allowances.sum_of_products, rank=2),
        Depthwise("depthwise_conv2d", "C5", allowances.sum_of_products, rank=2),
        Pool("max_pool2d", "M1", allowances.selection, rank=2),
        Pool("avg_pool2d", "M2", allowances.average, rank=2),
        Dense("dense", "D1", allowances.sum_of_products),
        Layer("relu", "R1", allowances.selection, ranks=(2, 4)),
        Softmax("softmax", "S1", allowances.softmax, ranks=(2,)),
        Flatten("flatten", "F1", allowances.copy, ranks=(4,)),
        BatchNorm("batch_norm", "B1", allowances.normalisation),
    ]
}


def op_named(name: str) -> Op:
    """The op that a user asked for."""
    if name.lower() in OPS:
        return OPS[name.lower()]
    near = get_close_matches(name.lower(), OPS, n=1)
    hint = f"Did you mean {near[0]}? " if near else ""
    raise UsageError(f"there is no op {name!r}. {hint}The ops are: {', '.join(OPS)}")
