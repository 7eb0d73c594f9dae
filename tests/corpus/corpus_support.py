"""What the corpus tests share."""

import numpy as np
from commands import conv_spec

from conv_spec.case import Call, Case
from conv_spec.corpus import shipped, store
from conv_spec.declaration import Declaration
from conv_spec.ops import OPS


def command(*words, cwd):
    return conv_spec("corpus", *words, cwd=cwd)


def declaring(**words):
    return dict.fromkeys(OPS, Declaration(**words))


def every_nth(step, ops=OPS):
    """The smoke tier, each written case, and a slice of the generated ones."""
    return [
        case
        for op in ops
        for position, case in enumerate(shipped(op))
        if position % step == 0 or case.tier == "smoke" or case.note
    ]


def small_case(first=0, **more):
    x = np.arange(first, first + 16, dtype=np.float32).reshape(1, 4, 4, 1) / 2
    params = {"strides": (2, 2), "padding": "SAME", "dilations": (1, 1), "groups": 1}
    call = Call("conv2d", {"x": x, "w": np.ones((3, 3, 1, 1), np.float32)}, params)
    return store(Case([call]), **more)
