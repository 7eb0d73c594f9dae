"""Things under test: Python functions, C libraries, programs on a pipe, and frameworks."""

from conv_spec.targets.resolution import resolve
from conv_spec.targets.target import Description, Fault, Source, Support, Target

__all__ = ["Description", "Fault", "Source", "Support", "Target", "resolve"]
