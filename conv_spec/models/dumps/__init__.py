"""Identifies what a port printed, and finds the first layer where it leaves the model."""

from conv_spec.models.dumps.files import read_dumps
from conv_spec.models.dumps.judging import judge_dumps

__all__ = ["judge_dumps", "read_dumps"]
