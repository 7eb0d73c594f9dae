"""Seeded arguments for the spec's tests, drawn without the package's own generators."""

import numpy as np


def image(rows):
    return np.array(rows, float, ndmin=2)[None, :, :, None]


def kernel(rows):
    return np.array(rows, float, ndmin=2)[:, :, None, None]


def integers(rng, *shape):
    return rng.integers(-9, 10, shape).astype(float)


def pair(rng, least, most):
    return tuple(rng.integers(least, most + 1, 2).tolist())


def geometry(rng, window, dilations, largest_pads):
    """An input size that the window fits in, strides and padding."""
    pads = tuple(pair(rng, 0, most) for most in largest_pads)
    padding = ["SAME", "VALID", pads][rng.integers(3)]
    sizes = []
    for taps, dilation, pad in zip(window, dilations, pads, strict=True):
        span = (taps - 1) * dilation + 1
        least = {"SAME": 1, "VALID": span}.get(padding, max(span - sum(pad), 1))
        sizes.append(least + int(rng.integers(6)))
    return sizes, {"strides": pair(rng, 1, 4), "padding": padding}


def conv_cases(count=100, depthwise=False):
    """`(x, w, bias, parameters)` on small integers, so that results compare exactly."""
    for rng in map(np.random.default_rng, range(count)):
        window, dilations = pair(rng, 1, 4), pair(rng, 1, 3)
        sizes, params = geometry(rng, window, dilations, (4, 4))
        batch, groups, depth, per_group = rng.integers(1, 4, 4).tolist()
        if depthwise:
            x, w = integers(rng, batch, *sizes, groups), integers(rng, *window, groups, per_group)
        else:
            x = integers(rng, batch, *sizes, groups * depth)
            w = integers(rng, *window, depth, groups * per_group)
            params["groups"] = groups
        yield x, w, integers(rng, groups * per_group), params | {"dilations": dilations}


def pool_cases(count=100):
    """`(x, parameters)`."""
    for rng in map(np.random.default_rng, range(count)):
        window = pair(rng, 1, 4)
        sizes, params = geometry(rng, window, (1, 1), [taps - 1 for taps in window])
        batch, channels = pair(rng, 1, 3)
        yield integers(rng, batch, *sizes, channels), params | {"window": window}


def any_rank_cases(rank, pool, count=60):
    """`(rng, sizes, kernel, steps)` with every padding mode, and dilation for pools too."""
    for rng in map(np.random.default_rng, range(count)):
        kernel, strides, dilations = (
            tuple(rng.integers(1, most + 1, rank).tolist()) for most in (5 - rank, 3, 2)
        )
        pads = tuple(pair(rng, 0, taps - 1 if pool else 3) for taps in kernel)
        padding = ["SAME", "VALID", "SAME_LOWER", pads][rng.integers(4)]
        spans = [(taps - 1) * step + 1 for taps, step in zip(kernel, dilations, strict=True)]
        least = dilations if "SAME" in padding else spans
        sizes = tuple(size + int(rng.integers(4)) for size in least)
        yield rng, sizes, kernel, {"strides": strides, "padding": padding, "dilations": dilations}
