"""Rules C1 to C5, and V3."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from spec_cases import conv_cases, image, integers, kernel

from conv_spec import spec


def test_c1_the_filter_is_not_flipped():
    assert spec.conv2d(image([[1, 2], [3, 4]]), kernel([[1000, 100], [10, 1]])).item() == 1234


def test_c1_is_linear_in_each_operand():
    rng = np.random.default_rng(0)
    for x, w, _, params in conv_cases():
        y = spec.conv2d(x, w, **params)
        x2, w2 = integers(rng, *x.shape), integers(rng, *w.shape)
        for mixed, other in [((3 * x - x2, w), (x2, w)), ((x, 3 * w - w2), (x, w2))]:
            assert_array_equal(spec.conv2d(*mixed, **params), 3 * y - spec.conv2d(*other, **params))


def test_c2_padding_is_zeros():
    for x, w, bias, params in conv_cases():
        if not isinstance(pads := params.pop("padding"), str):
            padded = spec.conv2d(np.pad(x, ((0, 0), *pads, (0, 0))), w, bias, **params)
            assert_array_equal(spec.conv2d(x, w, bias, padding=pads, **params), padded)


def test_c3_bias_is_added_once_even_where_the_window_is_all_padding():
    y = spec.conv2d(image([5]), kernel([2]), [1], padding=((0, 0), (2, 1)))
    assert y.ravel().tolist() == [1, 1, 11, 1]


def test_c4_groups_are_concatenated_convolutions():
    for x, w, bias, params in conv_cases():
        groups = params.pop("groups")
        blocks = zip(*(np.split(operand, groups, -1) for operand in (x, w, bias)), strict=True)
        apart = np.concatenate([spec.conv2d(*block, **params) for block in blocks], -1)
        assert_array_equal(spec.conv2d(x, w, bias, groups=groups, **params), apart)


def test_c5_depthwise_is_one_convolution_per_channel():
    for x, w, bias, params in conv_cases(depthwise=True):
        apart = [spec.conv2d(x[..., [c]], w[:, :, [c]], **params) for c in range(x.shape[-1])]
        y = spec.depthwise_conv2d(x, w, bias, **params)
        assert_array_equal(y, np.concatenate(apart, -1) + bias)


@pytest.mark.parametrize("filters", [1, 2, 40])
@pytest.mark.parametrize("taps", [1, 2])
def test_v3_nan_reaches_its_windows_under_a_zero_weight_and_no_others(taps, filters):
    x = image([1, 1, np.nan, 1, 1])
    y = spec.conv2d(x, np.zeros((1, taps, 1, filters)), dilations=2)
    holds_nan = [False, False, True, False, False] if taps == 1 else [True, False, True]
    assert np.isnan(y[0, 0]).T.tolist() == [holds_nan] * filters


def test_working_memory_does_not_grow_with_the_batch():
    def working_bytes(batch):
        x, w = np.ones((batch, 14, 14, 8), np.float32), np.ones((5, 5, 8, 2))
        tracemalloc.start()
        y = spec.conv2d(x, w, padding="SAME")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - y.nbytes

    assert working_bytes(400) < 1.1 * working_bytes(20)
