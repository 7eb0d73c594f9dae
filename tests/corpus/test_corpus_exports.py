"""The JSON, npz and ONNX exports, each read by something that is not ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpus_support import declaring, every_nth, small_case

import conv_spec
from conv_spec import UsageError
from conv_spec.corpus import read_cases, shipped
from conv_spec.corpus.export import export
from conv_spec.corpus.library import DATA
from conv_spec.corpus.stored import disagreement
from conv_spec.ops import OPS


def plain_reader(path, *more):
    """Passes and failures. -S leaves the reader no package to import, ours included."""
    reader = Path(__file__).with_name("plain_reader.py")
    output = subprocess.check_output([sys.executable, "-I", "-S", reader, path, *more])
    return tuple(map(int, output.split()))


def test_the_shipped_file_needs_nothing_of_ours():
    passed, failed = plain_reader(DATA / "conv2d.json")
    assert (passed > 100, failed) == (True, 0)


@pytest.mark.parametrize("layouts", [{}, {"layout": "NCHW", "filter_layout": "OIHW"}])
def test_the_json_export_needs_nothing_of_ours(tmp_path, layouts):
    export(shipped("conv2d")[:200], tmp_path, "json", declaring(**layouts))
    passed, failed = plain_reader(tmp_path / "conv2d.json")
    assert (passed > 100, failed) == (True, 0)
    assert plain_reader(tmp_path / "conv2d.json", "faulty")[1] > 20
    text = (tmp_path / "conv2d.json").read_text()
    assert '"generator"' not in text
    assert '"sample"' not in text


def test_a_json_export_reads_back_only_in_the_specs_layout(tmp_path):
    cases = [case for op in OPS for case in shipped(op)[:4] if not case.arithmetic]
    written = export(cases, tmp_path, "json", declaring(dtype="float64")).written
    read = read_cases(tmp_path)
    assert len(read) == written.total() > 40
    assert not any(map(disagreement, read))
    export([small_case()], tmp_path, "json", declaring(layout="NCHW"))
    with pytest.raises(UsageError, match="exported as NCHW"):
        read_cases(tmp_path)


def test_npz_holds_the_layout_that_was_asked_for(tmp_path):
    kernels = declaring(layout="CHW", filter_layout="OHWI", only="strides=1..2, groups=1")
    written = export(every_nth(10, ["conv2d"]), tmp_path, "npz", kernels).written
    files = list(tmp_path.glob("*.npz"))
    assert len(files) >= written.total() > 20
    for file in files:
        with np.load(file) as arrays, np.errstate(all="ignore"):
            about = json.loads(str(arrays["call"]))
            assert (about["axes"]["x"], about["axes"]["w"]) == ("CHW", "OHWI")
            assert max(about["params"]["strides"]) <= 2
            x, w = arrays["x"].transpose(1, 2, 0)[None], arrays["w"].transpose(1, 2, 3, 0)
            params = about["params"] | {"padding": about["pads"]}
            y = conv_spec.conv2d(x, w, arrays.get("bias"), **params)[0].transpose(2, 0, 1)
            assert np.isclose(y, arrays["expected"], 0, arrays["allowed"], equal_nan=True).all()


def test_extensions_are_exported_only_on_request(tmp_path):
    def text(only):
        export(shipped("max_pool2d")[:150], tmp_path, "json", declaring(only=only))
        return (tmp_path / "max_pool2d.json").read_text()

    assert '"ceil_mode"' not in text("")
    assert '"ceil_mode"' in text("ceil_mode=0..1")


def test_any_choice_among_ties_is_allowed(tmp_path):
    [tie] = [case for case in shipped("max_pool2d_grad") if "a tie" in case.note]
    export([tie], tmp_path, "npz", declaring())
    with np.load(tmp_path / f"{tie.id}.npz") as arrays:
        expected, allowed = arrays["expected"].ravel(), arrays["allowed"].ravel()
    assert (abs([0, 6, 0] - expected) <= allowed).all()
    assert not (abs([0, 0, 6] - expected) <= allowed).all()


def test_an_export_that_cannot_be_made_writes_nothing(tmp_path):
    for format, kernels, message in [
        ("yaml", declaring(), "no format 'yaml'"),
        ("json", declaring(only="strides=7"), "no case meets"),
        ("c", declaring(layout="NCHX"), "order of letters"),
    ]:
        with pytest.raises(UsageError, match=message):
            export([small_case()], tmp_path, format, kernels)
    assert not list(tmp_path.iterdir())


def test_onnx_runtime_passes_the_onnx_export(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "ORT_DISABLE_TELEMETRY", "1")
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    done = export(every_nth(6), tmp_path, "onnx", declaring())
    assert {"conv2d", "max_pool2d", "avg_pool2d", "dense", "batch_norm"} <= done.written.keys()
    assert "dense_grad_weights" in done.left_out

    def load(path):
        return onnx.numpy_helper.to_array(onnx.load_tensor(path))

    options, wrong = runtime.SessionOptions(), []
    options.intra_op_num_threads = 1
    for folder in tmp_path.iterdir():
        onnx.checker.check_model(folder / "model.onnx", full_check=True)
        session = runtime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        data = folder / "test_data_set_0"
        feeds = {it.name: load(data / f"input_{k}.pb") for k, it in enumerate(session.get_inputs())}
        [y], expected = session.run(None, feeds), load(data / "output_0.pb")
        allowed = load(folder / "allowed.pb")
        assert y.shape == expected.shape, folder.name
        if not np.isclose(y.astype(float), expected, 0, allowed, equal_nan=True).all():
            wrong.append(folder.name)
        assert json.loads((folder / "data.json").read_text())["rtol"] == 0
    assert wrong == []
