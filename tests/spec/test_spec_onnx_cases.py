"""The spec against ONNX's own backend node cases, as the installed onnx package builds them."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose

from conv_spec import spec
from conv_spec.case import Call
from conv_spec.judge import judge

onnx = pytest.importorskip("onnx")
MODULES = (
    "conv convtranspose maxpool averagepool globalaveragepool globalmaxpool relu softmax "
    "batch_normalization flatten"
)
MODES = {b"SAME_UPPER": "SAME", b"SAME_LOWER": "SAME_LOWER", b"VALID": "VALID"}


def collect():
    """Importing a module builds its cases. `collect_testcases` would build every op's."""
    package = import_module("onnx.backend.test.case.node")
    for name in MODULES.split():
        import_module(f"{package.__name__}.{name}")
    for case in package._NodeTestCases:
        node, *others = case.model.graph.node
        given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        inputs, outputs = case.data_sets[0]
        # The spec has neither a training mode nor a transposed convolution in three dimensions.
        beyond = given.get("training_mode") or (node.op_type, inputs[0].ndim) == (
            "ConvTranspose",
            5,
        )
        if node.op_type in OPS and not others and not beyond:
            yield pytest.param(
                OPS[node.op_type], given, inputs, outputs[0], case.rtol, id=case.name
            )


def channels_last(function):
    return lambda given, x, *rest: np.moveaxis(function(given, np.moveaxis(x, 1, -1), *rest), -1, 1)


def steps(given, rank):
    pads = given.get("pads", [0] * 2 * rank)
    padding = MODES.get(given.get("auto_pad"), list(zip(pads[:rank], pads[rank:], strict=True)))
    return {name: given.get(name, 1) for name in ("strides", "dilations")} | {"padding": padding}


def spatial_first(w):
    return w.transpose(*range(2, w.ndim), 1, 0)


@channels_last
def conv(given, x, w, bias=None):
    function, groups = getattr(spec, f"conv{x.ndim - 2}d"), given.get("group", 1)
    return function(x, spatial_first(w), bias, groups=groups, **steps(given, x.ndim - 2))


@channels_last
def conv_transpose(given, x, w, bias=None):
    if x.ndim == 3:
        assert not given  # So the one row needs no attributes of its own.
        return spec.conv2d_transpose(x[:, None], spatial_first(w)[None], bias)[:, 0]
    params = steps(given, 2) | {"groups": given.get("group", 1)}
    usual = spec.conv2d_transpose(x, spatial_first(w), **params).shape[1:3]
    size = given.get("output_shape", np.add(usual, given.get("output_padding", 0)))
    return spec.conv2d_transpose(x, spatial_first(w), bias, output_size=size, **params)


def pool(kind):
    def function(given, x):
        flags = {name: given[name] for name in ("ceil_mode", "count_include_pad") if name in given}
        window, rank = given.get("kernel_shape", x.shape[1:-1]), x.ndim - 2
        return getattr(spec, f"{kind}_pool{rank}d")(x, window, **steps(given, rank), **flags)

    return channels_last(function)


@channels_last
def batch_norm(given, x, scale, offset, mean, variance):
    return spec.batch_norm(x, mean, variance, scale, offset, epsilon=given.get("epsilon", 1e-5))


def softmax(given, x):
    axis = given.get("axis", -1)
    return np.moveaxis(spec.softmax(np.moveaxis(x, axis, -1)), -1, axis)


def flatten(given, x):
    return spec.flatten(x.reshape(-1, *x.shape[given.get("axis", 1) :]))


OPS = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": pool("max"),
    "GlobalMaxPool": pool("max"),
    "AveragePool": pool("avg"),
    "GlobalAveragePool": pool("avg"),
    "Relu": lambda given, x: spec.relu(x),
    "Softmax": softmax,
    "BatchNormalization": batch_norm,
    "Flatten": flatten,
}
CASES = list(collect())


def test_every_op_has_cases():
    assert {case.values[0] for case in CASES} == set(OPS.values())


@pytest.mark.parametrize(("function", "given", "inputs", "expected", "tolerance"), CASES)
def test_the_spec_gives_the_published_output(function, given, inputs, expected, tolerance):
    if given.get("ceil_mode") and given.get("count_include_pad") and "pads" not in given:
        # M5 leaves open whether the overhang counts, and this case has one: the verdict decides.
        x, y = np.moveaxis(inputs[0], 1, -1), np.moveaxis(expected, 1, -1)
        modes = {"window": given["kernel_shape"], "ceil_mode": True, "count_include_pad": True}
        assert judge(
            Call(f"avg_pool{x.ndim - 2}d", {"x": x}, steps(given, x.ndim - 2) | modes), y
        ).ok
        return
    assert_allclose(function(given, *inputs), expected.astype(float), tolerance, 1e-6, strict=True)
