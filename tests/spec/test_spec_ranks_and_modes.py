"""Rules L3, P6, P7, M4 and M5: other ranks, and the modes that ONNX and PyTorch add."""

import numpy as np
import pytest
import scalar_windows
from numpy.testing import assert_array_equal
from spec_cases import any_rank_cases, integers

from conv_spec import spec

every_rank = pytest.mark.parametrize("rank", [1, 2, 3])


def row(*values):
    return np.array(values, float)[None, :, None]


@every_rank
def test_l3_convolutions_match_the_scalar_loops(rank):
    for rng, sizes, kernel, steps in any_rank_cases(rank, pool=False):
        groups = int(rng.integers(1, 3))
        x, w = integers(rng, 2, *sizes, 2), integers(rng, *kernel, 2 // groups, 2)
        y = getattr(spec, f"conv{rank}d")(x, w, [1, 2], groups=groups, **steps)
        assert_array_equal(
            y - [1, 2], scalar_windows.conv(x, w, groups=groups, **steps), strict=True
        )


@every_rank
@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(
    ("kind", "counting"), [("max", {}), ("avg", {}), ("avg", {"count_include_pad": True})]
)
def test_l3_pools_match_the_scalar_loops(rank, ceil_mode, kind, counting):
    for rng, sizes, window, steps in any_rank_cases(rank, pool=True):
        x = integers(rng, 2, *sizes, 2)
        params = steps | counting | {"window": window, "ceil_mode": ceil_mode}
        expected = getattr(scalar_windows, f"{kind}_pool")(x, **params)
        assert_array_equal(getattr(spec, f"{kind}_pool{rank}d")(x, **params), expected, strict=True)


@pytest.mark.parametrize(
    ("x", "params", "expected"),
    [
        ((1, 2, 3), {"padding": "same_lower"}, [1, 3]),
        ((1, 2, 3, 4), {"padding": "SAME", "strides": 1, "dilations": 2}, [2, 3, 4, 3]),
        ((1, 2, 3), {"ceil_mode": True}, [2, 3]),
        ((1, 2, 3), {"ceil_mode": True, "padding": 1}, [1, 3]),
        ((5,), {"ceil_mode": True}, [5]),
    ],
    ids=["P6", "M4", "P7 adds", "P7 drops", "P7 input shorter than the window"],
)
def test_worked_max_pools(x, params, expected):
    assert spec.max_pool1d(row(*x), 2, **params).ravel().tolist() == expected


def test_m5_pads_are_counted_and_the_overhang_is_not():
    modes = {"strides": 2, "padding": 1, "ceil_mode": True, "count_include_pad": True}
    assert spec.avg_pool1d(row(6, 6, 6, 6), 3, **modes).ravel().tolist() == [4, 6, 3]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"dilations": 3, "padding": "SAME", "strides": 1}, "dilations.*M4"),
        ({"dilations": 2, "padding": 3}, "padding.*M3"),
        ({"ceil_mode": "yes"}, "ceil_mode.*P7"),
        ({"count_include_pad": 2}, "count_include_pad.*M5"),
        ({"strides": (1, 1)}, "strides.*L2"),
    ],
)
def test_a_bad_mode_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        spec.avg_pool1d(row(1, 2), 2, **params)
