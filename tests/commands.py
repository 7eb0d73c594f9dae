"""Runs the command as a user does."""

import json
import subprocess
import sys
import time
from pathlib import Path

KERNELS = Path(__file__).parent / "kernels"
HANDWRITTEN = KERNELS / "handwritten.py"
COMMAND = [sys.executable, "-m", "conv_spec"]


def conv_spec(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)


def check_json(*words, status, **options):
    done = conv_spec("check", *words, "--json", "-", **options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(*words):
    """The message of a command that must refuse to run."""
    done = conv_spec(*words)
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def write(name, text):
    Path(name).write_text(text)
    return name


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
