"""The NumPy functions against the scalar loops, and the page against the list of rules."""

import re
from pathlib import Path

import numpy as np
import pytest
import scalar_spec
from numpy.testing import assert_allclose, assert_array_equal
from spec_cases import conv_cases, integers, pool_cases

from conv_spec import spec
from conv_spec.spec import chunks
from conv_spec.spec.rules import RULES

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=[chunks.CHUNK_ELEMENTS, 300, 1], ids=["whole", "pieces", "rows"])
def _any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ELEMENTS", request.param)


@pytest.mark.usefixtures("_any_chunk_size")
@pytest.mark.parametrize("op", ["conv2d", "depthwise_conv2d"])
def test_convolutions(op):
    for x, w, bias, params in conv_cases(depthwise=op != "conv2d"):
        expected = getattr(scalar_spec, op)(x, w, bias, **params)
        assert_array_equal(getattr(spec, op)(x, w, bias, **params), expected, strict=True)


@pytest.mark.usefixtures("_any_chunk_size")
@pytest.mark.parametrize("op", ["max_pool2d", "avg_pool2d"])
def test_pools(op):
    for x, params in pool_cases():
        expected = getattr(scalar_spec, op)(x, **params)
        assert_array_equal(getattr(spec, op)(x, **params), expected, strict=True)


@pytest.mark.parametrize("seed", range(5))
def test_other_layers(seed):
    rng = np.random.default_rng(seed)
    x = integers(rng, *rng.integers(1, 5, 4))
    w, bias = integers(rng, x[0].size, 3), integers(rng, 3)
    vectors = [*rng.uniform(0.1, 2, (4, x.shape[-1]))]
    assert_array_equal(spec.flatten(x), scalar_spec.flatten(x), strict=True)
    assert_array_equal(spec.dense(x, w, bias), scalar_spec.dense(x, w, bias), strict=True)
    assert_array_equal(spec.relu(x), scalar_spec.relu(x))
    assert_allclose(spec.softmax(x), scalar_spec.softmax(x), rtol=1e-14)
    expected = scalar_spec.batch_norm(x, *vectors, epsilon=0.01)
    assert_array_equal(spec.batch_norm(x, *vectors, epsilon=0.01), expected, strict=True)


def test_the_page_states_each_rule_once_and_in_order():
    page = (ROOT / "docs/spec.md").read_text(encoding="utf-8")
    assert re.findall(r"^\*\*([A-Z]\d+)\.\*\*", page, re.MULTILINE) == list(RULES)


def test_errors_cite_only_rules_that_exist():
    source = "".join(path.read_text() for path in Path(spec.__file__).parent.glob("*.py"))
    cited = set(re.findall(r"\b[A-Z]\d\b", source))
    assert cited == set(RULES)
