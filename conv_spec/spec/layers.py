"""The layers that have no window (rules F1, D1, R1, S1 and B1)."""

from math import prod
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from conv_spec.spec.arguments import Array, floats, per_channel


def flatten(x: ArrayLike) -> Array:
    """F1: one row per sample, with the last axis varying fastest."""
    x = _with_axes(x, "F1")
    return x.reshape(len(x), prod(x.shape[1:])).copy()


def dense(x: ArrayLike, w: ArrayLike, bias: ArrayLike | None = None) -> Array:
    """D1: `flatten(x) @ w + bias`, where `w` has a row per input and a column per output."""
    x, w = flatten(x), floats("w", w, "IO")
    if len(w) != x.shape[1]:
        raise ValueError(f"w has {len(w)} rows, but a sample of x has {x.shape[1]} (rule D1)")
    y: Array = x @ w
    if bias is not None:
        y += per_channel("bias", bias, w.shape[1], "D1")
    return y


def relu(x: ArrayLike) -> Array:
    """R1: negative values become zero."""
    return np.asarray(np.maximum(floats("x", x), 0.0))


def softmax(x: ArrayLike) -> Array:
    """S1: `exp(x) / sum(exp(x))` along the last axis, shifted so that nothing overflows."""
    x = _with_axes(x, "S1")
    powers = np.exp(x - x.max(axis=-1, keepdims=True, initial=-np.inf))
    y: Array = powers / powers.sum(axis=-1, keepdims=True)
    return y


def batch_norm(
    x: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    *,
    epsilon: float,
) -> Array:
    """B1: `(x - mean) / sqrt(variance + epsilon) * scale + offset`, along the last axis."""
    x = _with_axes(x, "B1")
    channels = x.shape[-1]
    mean = per_channel("mean", mean, channels, "B1")
    variance = per_channel("variance", variance, channels, "B1")
    if not isinstance(epsilon, Real) or not epsilon >= 0:
        raise ValueError(f"epsilon must be a number of at least 0, got {epsilon!r} (rule B1)")
    if (variance < 0).any():
        raise ValueError("variance must not be negative (rule B1)")
    y: Array = (x - mean) / np.sqrt(variance + epsilon)
    if scale is not None:
        y *= per_channel("scale", scale, channels, "B1")
    if offset is not None:
        y += per_channel("offset", offset, channels, "B1")
    return y


def _with_axes(x: ArrayLike, rule: str) -> Array:
    x = floats("x", x)
    if x.ndim == 0:
        raise ValueError(f"x must have at least one axis (rule {rule})")
    return x
