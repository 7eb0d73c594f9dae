"""Tells whether a convolution, pooling or dense kernel is right, and names the mistake if not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `conv-spec --help` and the pytest plugin start without NumPy.
if TYPE_CHECKING:
    from conv_spec.api import assert_conforms as assert_conforms
    from conv_spec.api import check as check
    from conv_spec.campaign.results import Report as Report
    from conv_spec.declaration import implements as implements
    from conv_spec.errors import Unsupported as Unsupported
    from conv_spec.errors import UsageError as UsageError
    from conv_spec.spec import *  # noqa: F403
    from conv_spec.testing.conformance import conformance_tests as conformance_tests

_HOMES = {
    "Report": "campaign.results",
    "assert_conforms": "api",
    "check": "api",
    "conformance_tests": "testing.conformance",
    "Unsupported": "errors",
    "UsageError": "errors",
    "implements": "declaration",
}


def __dir__() -> list[str]:
    return [*_HOMES, *import_module("conv_spec.spec").__all__]


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        home = import_module(f"conv_spec.{_HOMES.get(name, 'spec')}")
        if name in _HOMES or name in home.__all__:
            globals()[name] = getattr(home, name)
            return globals()[name]
    raise AttributeError(f"module 'conv_spec' has no attribute {name!r}")
