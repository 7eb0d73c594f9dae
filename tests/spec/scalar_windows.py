"""The rules for any rank, the pool modes and the gradients, copied into scalar loops."""

from itertools import product
from math import ceil, floor

import numpy as np

PAD, OVERHANG = "pad", "overhang"


def reads(n, kernel, stride, dilation, padding, ceil_mode):
    """For each output of one axis, what lies under each tap: a position, PAD or OVERHANG."""
    span = (kernel - 1) * dilation + 1
    total = max((ceil(n / stride) - 1) * stride + span - n, 0)
    before, after = {
        "VALID": (0, 0),
        "SAME": (total // 2, total - total // 2),
        "SAME_LOWER": (total - total // 2, total // 2),  # P6
    }.get(padding, padding)
    outputs = (ceil if ceil_mode else floor)((before + n + after - span) / stride) + 1
    if ceil_mode and (outputs - 1) * stride >= before + n:  # P7
        outputs -= 1
    places = [[o * stride + t * dilation - before for t in range(kernel)] for o in range(outputs)]
    return [[p if 0 <= p < n else PAD if p < n + after else OVERHANG for p in w] for w in places]


def grid(sizes, kernel, strides, padding, dilations, ceil_mode=False):
    """The output's size, and for each output a dict from tap to what it reads on each axis."""
    pads = [padding] * len(sizes) if isinstance(padding, str) else padding
    axes = list(map(reads, sizes, kernel, strides, dilations, pads, [ceil_mode] * len(sizes)))
    shape = tuple(map(len, axes))
    return shape, {
        o: dict(zip(np.ndindex(*kernel), product(*map(list.__getitem__, axes, o)), strict=True))
        for o in np.ndindex(shape)
    }


def inside(window):
    return {tap: p for tap, p in window.items() if PAD not in p and OVERHANG not in p}


def products(x_shape, w_shape, groups, **steps):
    """The output's shape, and each product of a convolution as indices into x, w and y."""
    shape, windows = grid(x_shape[1:-1], w_shape[:-2], **steps)
    depth, filters = w_shape[-2:]
    return (x_shape[0], *shape, filters), [
        ((s, *p, f // (filters // groups) * depth + c), (*tap, c, f), (s, *o, f))
        for o, window in windows.items()
        for tap, p in inside(window).items()
        for s, c, f in np.ndindex(x_shape[0], depth, filters)
    ]


def conv(x, w, **params):  # L3
    shape, terms = products(x.shape, w.shape, **params)
    y = np.zeros(shape)
    for i, k, o in terms:
        y[o] += x[i] * w[k]
    return y


def conv_grad_input(dy, w, x_shape, **params):  # G1, C6
    dx = np.zeros(x_shape)
    for i, k, o in products(x_shape, w.shape, **params)[1]:
        dx[i] += dy[o] * w[k]
    return dx


def conv_grad_filter(x, dy, w_shape, **params):  # G2
    dw = np.zeros(w_shape)
    for i, k, o in products(x.shape, w_shape, **params)[1]:
        dw[k] += x[i] * dy[o]
    return dw


def pooled(x_shape, window, count_include_pad=False, **steps):
    """The output's shape, and for each output its index, its inputs' indices and its divisor."""
    shape, windows = grid(x_shape[1:-1], window, **steps)
    outputs = []
    for o, taps in windows.items():
        places = list(inside(taps).values())
        counted = [p for p in taps.values() if OVERHANG not in p] if count_include_pad else places
        for s, c in np.ndindex(x_shape[0], x_shape[-1]):
            outputs.append(((s, *o, c), [(s, *p, c) for p in places], len(counted)))  # M4, M5
    return (x_shape[0], *shape, x_shape[-1]), outputs


def max_pool(x, **params):
    shape, outputs = pooled(x.shape, **params)
    y = np.zeros(shape)
    for o, inputs, _ in outputs:
        y[o] = max(x[i] for i in inputs)
    return y


def avg_pool(x, **params):
    shape, outputs = pooled(x.shape, **params)
    y = np.zeros(shape)
    for o, inputs, divisor in outputs:
        y[o] = sum(x[i] for i in inputs) / divisor
    return y


def max_pool_grad(x, dy, **params):  # G3
    dx = np.zeros(x.shape)
    for o, inputs, _ in pooled(x.shape, **params)[1]:
        dx[max(inputs, key=x.__getitem__)] += dy[o]
    return dx


def avg_pool_grad(dy, x_shape, **params):  # G4
    dx = np.zeros(x_shape)
    for o, inputs, divisor in pooled(x_shape, **params)[1]:
        for i in inputs:
            dx[i] += dy[o] / divisor
    return dx
