"""Rules G1 to G5 and C6, against scalar loops and by the adjoint identity with the forward ops."""

import numpy as np
import pytest
import scalar_windows
from numpy.testing import assert_allclose, assert_array_equal
from spec_cases import any_rank_cases, image, integers, kernel

from conv_spec import spec
from conv_spec.spec import chunks


@pytest.fixture(params=[chunks.CHUNK_ELEMENTS, 1], ids=["whole", "samples"], autouse=True)
def _any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ELEMENTS", request.param)


def convolutions():
    for rng, sizes, taps, steps in any_rank_cases(2, pool=False):
        groups, depth, per_group = rng.integers(1, 4, 3).tolist()
        x = integers(rng, 2, *sizes, groups * depth)
        w, params = integers(rng, *taps, depth, groups * per_group), steps | {"groups": groups}
        y = spec.conv2d(x, w, **params)
        yield x, w, y, integers(rng, *y.shape), params


def pools(forward, *flags):
    for rng, sizes, window, steps in any_rank_cases(2, pool=True):
        x = integers(rng, 2, *sizes, 2)
        params = steps | {"window": window} | {name: bool(rng.integers(2)) for name in flags}
        y = forward(x, **params)
        yield x, y, integers(rng, *y.shape), params


def test_g1_the_input_gradient():
    for x, w, y, dy, params in convolutions():
        dx = spec.conv2d_grad_input(dy, w, x.shape[1:3], **params)
        assert np.vdot(dx, x) == np.vdot(dy, y)
        assert_array_equal(
            dx, scalar_windows.conv_grad_input(dy, w, x.shape, **params), strict=True
        )


def test_g2_the_filter_gradient():
    for x, w, y, dy, params in convolutions():
        dw = spec.conv2d_grad_filter(x, dy, w.shape[:2], **params)
        assert np.vdot(dw, w) == np.vdot(dy, y)
        assert_array_equal(
            dw, scalar_windows.conv_grad_filter(x, dy, w.shape, **params), strict=True
        )


def test_g3_the_max_pool_gradient():
    for x, y, dy, params in pools(spec.max_pool2d, "ceil_mode"):
        dx = spec.max_pool2d_grad(x, dy, **params)
        assert np.vdot(dx, x) == np.vdot(dy, y)
        assert_array_equal(dx, scalar_windows.max_pool_grad(x, dy, **params), strict=True)


def test_g3_padding_gets_nothing_even_from_a_window_of_minus_infinity():
    dx = spec.max_pool2d_grad(image([-np.inf]), image([5]), 3, padding="SAME")
    assert dx.ravel().tolist() == [5]


def test_g4_the_average_pool_gradient():
    for x, y, dy, params in pools(spec.avg_pool2d, "ceil_mode", "count_include_pad"):
        dx = spec.avg_pool2d_grad(dy, x.shape[1:3], **params)
        assert np.vdot(dx, x) == pytest.approx(np.vdot(dy, y), abs=1e-10)
        expected = scalar_windows.avg_pool_grad(dy, x.shape, **params)
        assert_allclose(dx, expected, atol=1e-13, strict=True)


def test_g5_the_dense_gradients_are_the_forward_op_on_unit_vectors():
    rng = np.random.default_rng(0)
    x, w, dy = integers(rng, 3, 2, 2, 1), integers(rng, 4, 5), integers(rng, 3, 5)
    by_x = [np.vdot(dy, spec.dense(unit.reshape(3, 4), w)) for unit in np.eye(12)]
    by_w = [np.vdot(dy, spec.dense(x, unit.reshape(4, 5))) for unit in np.eye(20)]
    assert_array_equal(spec.dense_grad_input(dy, w), np.reshape(by_x, (3, 4)), strict=True)
    assert_array_equal(spec.dense_grad_weights(x, dy), np.reshape(by_w, (4, 5)), strict=True)


def test_c6_the_transposed_convolution_is_the_input_gradient_plus_a_bias():
    for x, w, _, dy, params in convolutions():
        bias = np.arange(x.shape[-1])
        y = spec.conv2d_transpose(dy, w, bias, output_size=x.shape[1:3], **params)
        assert_array_equal(y, scalar_windows.conv_grad_input(dy, w, x.shape, **params) + bias)


@pytest.mark.parametrize(("padding", "size"), [("VALID", 9), ("SAME", 8), (1, 7)])
def test_c6_the_default_output_size(padding, size):
    y = spec.conv2d_transpose(
        np.ones((1, 4, 4, 1)), np.ones((3, 3, 5, 1)), strides=2, padding=padding
    )
    assert y.shape == (1, size, size, 5)


def test_v3_a_nan_gradient_reaches_only_its_own_window():
    dx = spec.conv2d_grad_input(image([np.nan, 1]), kernel([0, 1]), (1, 5), strides=2)
    assert_array_equal(dx.ravel(), [np.nan, np.nan, 0, 1, 0])


def test_an_empty_batch_gives_empty_or_zero_gradients():
    x, w, dy = np.ones((0, 3, 3, 1)), np.ones((2, 2, 1, 1)), np.ones((0, 2, 2, 1))
    assert spec.conv2d_grad_input(dy, w, 3).shape == x.shape
    assert spec.max_pool2d_grad(x, dy, 2, strides=1).shape == x.shape
    assert spec.avg_pool2d_grad(dy, 3, 2, strides=1).shape == x.shape
    assert_array_equal(spec.conv2d_grad_filter(x, dy, 2), 0 * w, strict=True)


ONES = np.ones((1, 2, 2, 1))
TAP = np.ones((1, 1, 1, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spec.conv2d_grad_input(ONES, TAP, 3), r"dy must have shape \(1, 3, 3, 1\).*G1"),
        (lambda: spec.conv2d_grad_input(ONES, TAP, 0), "input_size"),
        (lambda: spec.conv2d_grad_input(ONES, TAP, 2, groups=2), "groups"),
        (lambda: spec.conv2d_grad_filter(ONES, ONES, 2), "dy.*G2"),
        (lambda: spec.conv2d_grad_filter(ONES, ONES, 3), "kernel_size.*P4"),
        (lambda: spec.max_pool2d_grad(ONES, ONES, 2), "dy.*G3"),
        (lambda: spec.avg_pool2d_grad(ONES, 2, 2), "dy.*G4"),
        (lambda: spec.dense_grad_input([[1, 2]], [[1]]), "dy.*G5"),
        (lambda: spec.dense_grad_weights([[1]], [[1], [2]]), "dy.*G5"),
        (lambda: spec.conv2d_transpose(ONES, TAP, output_size=5), "output_size.*C6"),
        (lambda: spec.conv2d_transpose(ONES, TAP, padding=1), "padding.*C6"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
