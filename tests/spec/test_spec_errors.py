"""A bad argument raises a ValueError that names it and its rule."""

import numpy as np
import pytest

from conv_spec import spec

X, W = np.ones((1, 4, 4, 2)), np.ones((3, 3, 2, 3))
GOOD = {
    "conv2d": {"x": X, "w": W},
    "depthwise_conv2d": {"x": X, "w": W},
    "max_pool2d": {"x": X, "window": 2},
    "avg_pool2d": {"x": X, "window": 2},
    "dense": {"x": X, "w": np.ones((32, 3))},
    "relu": {"x": X},
    "softmax": {"x": X},
    "flatten": {"x": X},
    "batch_norm": {"x": X, "mean": [0, 0], "variance": [1, 1], "epsilon": 0.1},
    "output_size": {"size": 4, "kernel": 2},
    "same_padding": {"size": 4, "kernel": 2},
    "resolve_padding": {"sizes": (4, 4), "kernel": 2},
}
BAD = [
    ("conv2d", "x", "L1", [X[0], [[1], [1, 2]], X.astype(complex), "image", None]),
    ("conv2d", "w", "L1", [W[0]]),
    ("conv2d", "w", "C4", [W[:, :, :1]]),
    ("conv2d", "w", "L2", [W[:0]]),
    ("conv2d", "w", "P4", [np.ones((5, 1, 2, 1))]),
    ("conv2d", "bias", "C3", [1, [1], np.ones((1, 3))]),
    ("conv2d", "strides", "L2", [0, -1, 1.0, (1, 1.0), (1,), (2, 1, 1, 1), "12", None, [[1], [1]]]),
    ("conv2d", "dilations", "L2", [0, (1, 0), (1, 1, 1)]),
    ("conv2d", "padding", "P3", ["FULL", "", -1, 0.5, None, (1, 1, 1, 1), ((1, 1), (1, -1))]),
    ("conv2d", "groups", "C4", [0, 2, 1.0]),
    ("depthwise_conv2d", "w", "C5", [W[:, :, :1]]),
    ("depthwise_conv2d", "bias", "C3", [np.ones(3)]),
    ("max_pool2d", "window", "L2", [0, (2, 2, 2), None]),
    ("max_pool2d", "window", "P4", [5]),
    ("max_pool2d", "strides", "L2", [0]),
    ("max_pool2d", "padding", "M3", [2, ((0, 0), (0, 2))]),
    ("avg_pool2d", "padding", "M3", [2]),
    ("dense", "w", "D1", [np.ones((3, 32))]),
    ("dense", "w", "L1", [np.ones(32)]),
    ("dense", "bias", "D1", [[1]]),
    ("relu", "x", "L1", [["1"]]),
    ("softmax", "x", "S1", [1]),
    ("flatten", "x", "F1", [1]),
    ("batch_norm", "mean", "B1", [[0]]),
    ("batch_norm", "variance", "B1", [[1, -1], 1]),
    ("batch_norm", "scale", "B1", [[1]]),
    ("batch_norm", "offset", "B1", [[1, 2, 3]]),
    ("batch_norm", "epsilon", "B1", [-1, np.nan, None, "0.1"]),
    ("output_size", "size", "L1", [-1, 4.0]),
    ("output_size", "kernel", "P4", [5]),
    ("same_padding", "stride", "L2", [0]),
    ("resolve_padding", "sizes", "L1", [(4, 4.5)]),
]


@pytest.mark.parametrize(
    ("function", "name", "rule", "value"),
    [(function, name, rule, value) for function, name, rule, values in BAD for value in values],
)
def test_the_error_names_the_argument_and_the_rule(function, name, rule, value):
    getattr(spec, function)(**GOOD[function])
    with pytest.raises(ValueError, match=rf"\b{name}\b.*\(rule {rule}\)"):
        getattr(spec, function)(**GOOD[function] | {name: value})


def test_c4_groups_must_divide_the_filters():
    with pytest.raises(ValueError, match="groups=2 does not divide the 3 filters"):
        spec.conv2d(X, W[:, :, :1], groups=2)


def test_m3_an_image_with_no_rows_has_nothing_to_pool():
    with pytest.raises(ValueError, match=r"^x .*rule M3"):
        spec.avg_pool2d(X[:, :0], 2, padding=1)
