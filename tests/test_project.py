"""What an installation gives, and what it does not load."""

import doctest
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [*(ROOT / "conv_spec").rglob("*.py"), *(ROOT / "conv_spec/strategies").glob("*.py")]


def modules_after(statement):
    script = f"import sys; {statement}; print(*sys.modules)"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    ).stdout.split()


def test_the_spec_and_a_check_load_no_framework():
    loaded = modules_after("import conv_spec; conv_spec.conv2d; conv_spec.check")
    assert not {b"tensorflow", b"torch", b"jax", b"onnx"} & set(loaded)


def test_the_commands_frame_loads_no_numpy():
    assert b"numpy" not in modules_after("import conv_spec.cli.app")


def test_without_the_extra_the_message_names_the_command_that_adds_it():
    script = "import sys; sys.modules['tensorflow'] = None; import conv_spec.cli.app as a; a.main()"
    done = subprocess.run([sys.executable, "-c", script, "check"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install" in done.stderr
    assert "conv-spec[tensorflow]" in done.stderr


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(p.parent.relative_to(ROOT).parts) for p in SOURCES if p.name == "__init__.py"}
    assert set(listed) == found


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for line in (ROOT / ".ci/run").read_text().splitlines() if "-m venv" in line]
    assert command in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    "name",
    sorted(
        {
            ".".join(p.with_suffix("").relative_to(ROOT).parts)
            for p in SOURCES
            if ">>>" in p.read_text()
        }
    ),
)
def test_docstring_examples(name):
    result = doctest.testmod(import_module(name))
    assert (result.failed, result.attempted > 0) == (0, True)
