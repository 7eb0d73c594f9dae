"""Rules P1 to P5."""

from itertools import product
from math import ceil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from spec_cases import conv_cases, image, kernel

from conv_spec import spec

SMALL_AXES = list(product(range(1, 11), range(1, 6), range(1, 6), range(1, 4)))


def test_p1_span():
    assert [spec.kernel_span(3), spec.kernel_span(3, 2), spec.kernel_span(1, 9)] == [3, 5, 1]


def test_p2_same_is_the_least_padding_that_gives_ceil_outputs():
    for n, taps, stride, dilation in SMALL_AXES:
        before, after = spec.same_padding(n, taps, stride, dilation)
        last_read = (ceil(n / stride) - 1) * stride + (taps - 1) * dilation
        assert before + after == next(total for total in range(99) if last_read < n + total)
        assert after - before in (0, 1)
        assert spec.output_size(n, taps, stride, "SAME", dilation) == ceil(n / stride)


def test_p2_a_stride_above_the_span_does_not_crop():
    assert spec.conv2d(image([1, 2, 3]), kernel([1]), strides=3, padding="SAME").item() == 1


@pytest.mark.parametrize(
    ("padding", "pads"),
    [
        ("valid", ((0, 0), (0, 0))),
        ("Same", ((1, 1), (0, 1))),
        (2, ((2, 2), (2, 2))),
        ((1, 2), ((1, 1), (2, 2))),
        (((1, 2), (3, 4)), ((1, 2), (3, 4))),
        (np.array([[1, 2], [3, 4]]), ((1, 2), (3, 4))),
        ([[0, 0], [1, 2], [3, 4], [0, 0]], ((1, 2), (3, 4))),
    ],
)
def test_p3_forms_of_padding(padding, pads):
    assert spec.resolve_padding((5, 5), (3, 2), padding=padding) == pads


def test_p4_counts_the_places_where_the_span_fits():
    for (n, taps, stride, dilation), pads in product(SMALL_AXES, [(0, 0), (0, 3), (2, 1)]):
        starts = range(-pads[0], n + pads[1] - (taps - 1) * dilation, stride)
        if starts:
            assert spec.output_size(n, taps, stride, pads, dilation) == len(starts)
        else:
            with pytest.raises(ValueError, match="rule P4"):
                spec.output_size(n, taps, stride, pads, dilation)


def test_p5_each_tap_reads_its_position():
    x, one_filter_per_tap = image(np.arange(1, 8)), np.eye(3).reshape(1, 3, 1, 3)
    y = spec.conv2d(x, one_filter_per_tap, strides=2, dilations=3, padding=((0, 0), (1, 3)))
    assert y[0, 0].tolist() == [[0, 3, 6], [2, 5, 0], [4, 7, 0]]


def test_p5_a_stride_is_subsampling():
    for x, w, bias, params in conv_cases():
        down, across = params.pop("strides")
        geometry = {name: params[name] for name in ("padding", "dilations")}
        pads = spec.resolve_padding(x.shape[1:3], w.shape[:2], strides=(down, across), **geometry)
        every_place = spec.conv2d(x, w, bias, **params | {"padding": pads})
        strided = spec.conv2d(x, w, bias, strides=(down, across), **params)
        assert_array_equal(strided, every_place[:, ::down, ::across])


def test_p5_dilation_is_a_kernel_stuffed_with_zeros():
    for x, w, bias, params in conv_cases():
        down, across = params["dilations"]
        stuffed = np.kron(w, np.eye(down * across)[0].reshape(down, across, 1, 1))
        stuffed = stuffed[: len(stuffed) - down + 1, : stuffed.shape[1] - across + 1]
        undilated = spec.conv2d(x, stuffed, bias, **params | {"dilations": 1})
        assert_array_equal(spec.conv2d(x, w, bias, **params), undilated)


def test_p5_shifting_the_input_by_a_stride_shifts_the_output_by_one():
    for x, w, bias, params in conv_cases():
        if params["padding"] == "VALID":
            down, across = params["strides"]
            shifted = np.pad(x, ((0, 0), (down, 0), (across, 0), (0, 0)), constant_values=5)
            y = spec.conv2d(shifted, w, bias, **params)
            assert_array_equal(y[:, 1:, 1:], spec.conv2d(x, w, bias, **params))
