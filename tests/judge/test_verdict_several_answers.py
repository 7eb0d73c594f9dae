"""Rules G3 and M5, under which more than one output is right."""

import numpy as np
import pytest

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Call
from conv_spec.judge import allowance_for, expected_for, judge


def row(values):
    return np.array(values, np.float32)[None, None, :, None]


def gradient(x, dy, window, stride):
    params = {"window": (1, window), "strides": (1, stride), "padding": "VALID"}
    return Call("max_pool2d_grad", {"x": row(x), "dy": row(dy)}, params)


@pytest.mark.parametrize(
    ("dx", "ok"),
    [
        ([6, 0, 0, 0, 3, 0], True),
        ([0, 0, 6, 0, 0, 3], True),
        ([3, 0, 3, 0, 1.5, 1.5], True),
        ([6, 0, 6, 0, 3, 3], False),
        ([0, 0, 0, 0, 3, 0], False),
        ([0, 6, 0, 0, 3, 0], False),
        ([7, 0, -1, 0, 3, 0], False),
        ([5, 0, 0, 0, 3, 1], False),
        ([6, 0, np.nan, 0, 3, 0], False),
    ],
    ids=["first", "last", "even", "every", "none", "loser", "negative", "moved", "nan"],
)
def test_g3_a_gradient_is_given_once_among_its_ties(dx, ok):
    assert judge(gradient([2, 1, 2, 0, 5, 5], [6, 3], 3, 3), row(dx)).ok == ok


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("seed", range(10))
def test_g3_any_split_of_overlapping_ties_passes_and_a_lost_window_does_not(seed, dtype):
    rng = np.random.default_rng(seed)
    x, dy = rng.integers(0, 2, 12), rng.choice([-1, 1], 10) * rng.uniform(1, 2, 10).astype(dtype)
    dx = np.zeros(12, dtype)
    for start, share in enumerate(dy):
        tied = start + np.flatnonzero(x[start : start + 3] == x[start : start + 3].max())
        chosen = rng.permutation(tied)[: rng.integers(1, 4)]
        dx[chosen] += np.array(share / len(chosen), dtype)
    call = gradient(x, dy, 3, 1)
    assert judge(call, row(dx), Arithmetic(dtype)).ok
    allowance = allowance_for(call, expected_for(call), Arithmetic(dtype))
    assert (abs(row(dx) - expected_for(call)) <= allowance.bound + allowance.leeway).all()
    dx[chosen] -= np.array(share / len(chosen), dtype)
    assert not judge(call, row(dx), Arithmetic(dtype)).ok


def test_g3_near_values_tie_only_where_they_may_be_compared_as_equal():
    second = row([0, 1])
    assert judge(gradient([1e-40, 0], [1], 2, 2), second).ok
    assert not judge(gradient([1.0001, 1], [1], 2, 2), second).ok
    assert judge(gradient([1.0001, 1], [1], 2, 2), second, Arithmetic(operands="float16")).ok


@pytest.mark.parametrize("window", [[np.nan, 1], [-np.inf, -np.inf]])
def test_g3_a_window_without_a_maximum_opens_its_own_sample_only(window):
    call = gradient(window, [1], 2, 2)
    call = call.changed(x=np.concatenate([row(window), row([1, 2])]), dy=np.ones((2, 1, 1, 1)))
    assert judge(call, np.concatenate([row([0, 0]), row([0, 1])])).ok
    assert not judge(call, np.concatenate([row([0, 0]), row([1, 0])])).ok


@pytest.mark.parametrize(
    ("last", "ok"), [((3, 3), True), ((2, 2), True), ((2, 3), False), ((6, 6), False)]
)
def test_m5_the_overhang_is_counted_throughout_or_not_at_all(last, ok):
    modes = {"ceil_mode": True, "count_include_pad": True}
    params = {"window": (3,), "strides": (2,), "padding": ((1, 1),)} | modes
    call = Call("avg_pool1d", {"x": np.full((1, 4, 2), 6.0)}, params)
    assert judge(call, np.array([[(4, 4), (6, 6), last]], float)).ok == ok
