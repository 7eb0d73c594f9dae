"""The spec's output and the allowed error, in a form that a reader can use without the judge."""

import zlib
from math import gcd
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Call
from conv_spec.corpus.tensors import Count, Record
from conv_spec.judge import allowance_for, expected_for
from conv_spec.spec.arguments import Array

ALLOWED_DIGITS = 3


class Sample(Record, frozen=True):
    """Says that `expected` and `allowed` hold only outputs 0, step, 2 * step ... of `shape`.
    If all outputs are exact, `crc32` covers them as little-endian doubles, with -0 as 0."""

    shape: tuple[Count, ...]
    step: Annotated[int, Meta(ge=1)]
    crc32: Count | None = None


class Sampling(NamedTuple):
    """The most outputs to list. Exact ones need fewer, since a CRC covers the rest."""

    exact: int
    inexact: int


class Answer(NamedTuple):
    expected: Array
    allowed: Array
    nan_may_spread: bool
    sample: Sample | None = None


def answer_for(call: Call, arithmetic: Arithmetic, sampling: Sampling | None = None) -> Answer:
    expected = expected_for(call)
    allowance = allowance_for(call, expected, arithmetic)
    # One value and one limit must let every right answer through, such as any choice among ties.
    bound, sample = np.broadcast_to(allowance.bound + allowance.leeway, expected.shape), None
    if sampling is not None:
        exact = _is_exact(call, expected, bound, arithmetic)
        if expected.size > (most := sampling.exact if exact else sampling.inexact):
            step = -(-expected.size // most)
            while gcd(step, expected.size) > 1:  # So that the sample moves along every axis.
                step += 1
            sample = Sample(expected.shape, step, crc_of(expected) if exact else None)
            expected, bound = expected.ravel()[::step], bound.ravel()[::step]
    return Answer(expected, rounded_up(bound), bool(allowance.nan_may_spread), sample)


def crc_of(output: Array) -> int:
    return zlib.crc32((output.astype(np.float64) + 0.0).astype("<f8").tobytes())


def rounded_up(bound: Array) -> Array:
    """To a few digits, which keeps files short and widens a bound by 1% at most."""
    rounded = np.where(np.isnan(bound), np.inf, bound).astype(np.float64)
    inside = (rounded > 0) & np.isfinite(rounded)
    exponents = np.floor(np.log10(rounded[inside])) - (ALLOWED_DIGITS - 1)
    halves = exponents // 2  # Two steps, since 10^-exponent alone can overflow.
    digits = np.ceil(rounded[inside] * 10**-halves * 10 ** (halves - exponents) * (1 + 1e-12))
    room = 10 ** (ALLOWED_DIGITS + 1)
    codes, positions = np.unique((exponents * room + digits).astype(int), return_inverse=True)
    # Only parsing gives the double whose shortest spelling is these digits.
    rounded[inside] = np.array([float(f"{code % room}e{code // room}") for code in codes])[
        positions
    ]
    return rounded


def _is_exact(call: Call, expected: Array, bound: Array, arithmetic: Arithmetic) -> bool:
    """The room that a zero has for flushing is of no use where no operand is subnormal."""
    flushed = arithmetic.narrowest.smallest_normal
    if not np.isfinite(expected).all() or (bound > 2 * flushed * (expected == 0)).any():
        return False
    sizes = [np.abs(values.astype(np.float64)) for values in call.operands.values()]
    return all(np.isfinite(s).all() and not ((s > 0) & (s < flushed)).any() for s in sizes)
