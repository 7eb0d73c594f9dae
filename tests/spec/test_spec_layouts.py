"""Rules L1 and L2."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from spec_cases import conv_cases, integers, pool_cases

from conv_spec import spec

rng = np.random.default_rng(0)
X, W = integers(rng, 2, 5, 7, 3), integers(rng, 2, 3, 3, 4)
EVERY_OP = {
    "conv2d": lambda x: spec.conv2d(x, W, np.ones(4)),
    "depthwise_conv2d": lambda x: spec.depthwise_conv2d(x, W),
    "max_pool2d": lambda x: spec.max_pool2d(x, 1),
    "avg_pool2d": lambda x: spec.avg_pool2d(x, 2),
    "dense": lambda x: spec.dense(x, np.ones((105, 2))),
    "batch_norm": lambda x: spec.batch_norm(x, [1, 2, 3], [4, 5, 6], [7, 8, 9], epsilon=0),
    "relu": spec.relu,
    "softmax": spec.softmax,
    "flatten": spec.flatten,
}


def test_l1_samples_are_independent():
    for x, w, bias, params in conv_cases(30):
        alone = [spec.conv2d(sample[None], w, bias, **params)[0] for sample in x]
        assert_array_equal(spec.conv2d(x, w, bias, **params), alone)
    for x, params in pool_cases(30):
        for pool in (spec.max_pool2d, spec.avg_pool2d):
            assert_array_equal(pool(x, **params), [pool(sample[None], **params)[0] for sample in x])


@pytest.mark.parametrize("op", EVERY_OP)
def test_l1_any_real_array_like_gives_the_same_float64(op):
    expected = EVERY_OP[op](X)
    assert expected.dtype == np.float64
    narrow = [X.astype(dtype) for dtype in (np.int8, np.float16, ml_dtypes.bfloat16)]
    for x in [X.tolist(), np.asfortranarray(X), X[..., ::-1].copy()[..., ::-1], *narrow]:
        np.testing.assert_allclose(EVERY_OP[op](x), expected, rtol=1e-15, strict=True)


@pytest.mark.parametrize("op", EVERY_OP)
def test_the_result_is_a_new_array(op):
    x = X.copy()
    assert not np.shares_memory(EVERY_OP[op](x), x)
    assert_array_equal(x, X)


@pytest.mark.parametrize("op", EVERY_OP)
def test_an_empty_batch_gives_an_empty_array(op):
    assert EVERY_OP[op](X[:0]).shape == (0, *EVERY_OP[op](X).shape[1:])


@pytest.mark.parametrize("form", [[2, 3], [1, 2, 3, 1], np.array([2, 3]), (np.int8(2), 3)])
def test_l2_forms_of_a_pair_mean_height_then_width(form):
    assert_array_equal(spec.conv2d(X, W, strides=form), spec.conv2d(X, W)[:, ::2, ::3])
    assert spec.conv2d(X, W, dilations=form).shape == (2, 3, 1, 4)
    assert spec.max_pool2d(X, form, strides=1).shape == (2, 4, 5, 3)


def test_l2_one_integer_stands_for_both_axes():
    assert_array_equal(spec.conv2d(X, W, strides=2), spec.conv2d(X, W, strides=(2, 2)))
