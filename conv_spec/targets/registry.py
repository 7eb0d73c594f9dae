"""The targets that go by a name: the built-in frameworks, and those of other packages."""

from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import NamedTuple

from conv_spec.errors import UsageError

ENTRY_POINT_GROUP = "conv_spec.targets"


class Framework(NamedTuple):
    loader: str
    module: str
    extra: str


FRAMEWORKS = {
    "tensorflow": Framework("tensorflow:TensorFlowTarget", "tensorflow", "tensorflow"),
}


def require(name: str) -> None:
    """Checks, without importing it, that a built-in framework is installed."""
    if find_spec(FRAMEWORKS[name].module) is None:
        raise UsageError(
            f"{name} is not installed. Add it to the environment that has conv-spec with: "
            f'python -m pip install "conv-spec[{FRAMEWORKS[name].extra}]"'
        )


def loader_named(name: str) -> str | None:
    """`module:Class` of the target with this name, if there is one."""
    if name in FRAMEWORKS:
        require(name)
        return f"conv_spec.targets.{FRAMEWORKS[name].loader}"
    return next((point.value for point in entry_points(group=ENTRY_POINT_GROUP, name=name)), None)
