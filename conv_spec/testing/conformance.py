"""What a test module assigns to a name in order to get one test for each op."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Conformance:
    target: Any
    options: dict[str, Any]


def conformance_tests(function_or_target: Any = None, **options: Any) -> Conformance:
    """In a test module, `test_mine = conformance_tests("mine.py")` is a test for each op.

    The arguments are those of `conv_spec.check`. The seed is 0 unless one is given.
    """
    return Conformance(function_or_target, options)
