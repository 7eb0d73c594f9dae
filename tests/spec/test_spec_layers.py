"""Rules F1, D1, R1, S1 and B1."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from spec_cases import integers

from conv_spec import spec


def test_f1_is_row_major_whatever_the_memory_order():
    x = np.asfortranarray(np.arange(24).reshape(2, 2, 3, 2))
    assert spec.flatten(x).tolist() == [list(range(12)), list(range(12, 24))]


def test_d1_is_a_convolution_whose_kernel_covers_the_image():
    rng = np.random.default_rng(0)
    x, w, bias = integers(rng, 2, 3, 4, 5), integers(rng, 3, 4, 5, 6), integers(rng, 6)
    assert_array_equal(spec.dense(x, w.reshape(60, 6), bias), spec.conv2d(x, w, bias)[:, 0, 0])


def test_r1_keeps_large_values_and_zeroes_negative_ones():
    assert spec.relu([-np.inf, -1, 0, 0.5, 7, np.inf]).tolist() == [0, 0, 0, 0.5, 7, np.inf]


def test_s1_normalises_the_last_axis():
    assert_allclose(spec.softmax(np.log([[1, 3], [2, 2]])), [[0.25, 0.75], [0.5, 0.5]])


def test_s1_is_unchanged_by_adding_a_constant_to_a_row():
    x = integers(np.random.default_rng(0), 3, 5)
    assert_array_equal(spec.softmax(x + np.array([[1e6], [-1e6], [0]])), spec.softmax(x))


def test_b1_epsilon_is_under_the_root_and_scale_comes_before_offset():
    assert spec.batch_norm([[7]], [1], [5], epsilon=4).item() == 2
    assert spec.batch_norm([[7]], [1], [5], [10], [3], epsilon=4).item() == 23


def test_b1_with_the_data_s_own_statistics_standardises_each_channel():
    x = np.random.default_rng(0).normal([5, -2], [3, 0.1], (4, 3, 3, 2))
    y = spec.batch_norm(x, x.mean((0, 1, 2)), x.var((0, 1, 2)), epsilon=0)
    assert_allclose([y.mean((0, 1, 2)), y.std((0, 1, 2))], [[0, 0], [1, 1]], atol=1e-12)
