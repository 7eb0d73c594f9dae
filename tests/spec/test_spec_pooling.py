"""Rules M1 to M3."""

import numpy as np
from numpy.testing import assert_array_equal
from spec_cases import image, pool_cases

from conv_spec import spec


def test_m1_padding_never_wins():
    y = spec.max_pool2d(image([-1e300, -3, -2]), (1, 2), strides=1, padding=((0, 0), (1, 1)))
    assert y.ravel().tolist() == [-1e300, -3, -2, -2]


def test_m1_commutes_with_an_increasing_function():
    for x, params in pool_cases():
        y = spec.max_pool2d(x, **params)
        assert_array_equal(spec.max_pool2d(x**3 - 1000, **params), y**3 - 1000)


def test_m2_padding_is_not_counted():
    for padding in ["SAME", ((0, 0), (1, 1))]:
        y = spec.avg_pool2d(image([3, 6, 9]), (1, 3), strides=1, padding=padding)
        assert y.ravel().tolist() == [4.5, 6, 7.5]


def test_m2_is_a_box_filter_divided_by_the_box_filter_of_ones():
    for x, params in pool_cases():
        y = spec.avg_pool2d(x, **params)
        box = np.ones((*params.pop("window"), x.shape[-1], 1))
        sums, counts = (spec.depthwise_conv2d(v, box, **params) for v in (x, np.ones_like(x)))
        assert_array_equal(y, sums / counts)


def test_m3_strides_default_to_the_window():
    x = image(np.arange(30).reshape(5, 6))
    assert spec.max_pool2d(x, (2, 3)).squeeze().tolist() == [[8, 11], [20, 23]]
    assert spec.avg_pool2d(x, (2, 3)).squeeze().tolist() == [[4, 7], [16, 19]]
