"""The targets that go by a name: the built-in frameworks, and those of other packages."""

from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import NamedTuple

from conv_spec.errors import UsageError

ENTRY_POINT_GROUP = "conv_spec.targets"


class Framework(NamedTuple):
    loader: str
    modules: str
    """The top-level modules that it needs, separated by spaces."""
    extra: str


FRAMEWORKS = {
    "tensorflow": Framework("tensorflow:TensorFlowTarget", "tensorflow", "tensorflow"),
    "torch": Framework("torch:TorchTarget", "torch", "torch"),
    "jax": Framework("jax:JaxTarget", "jax", "jax"),
    "onnxruntime": Framework("onnxruntime_int8:OnnxRuntimeInt8Target", "onnxruntime onnx", "onnx"),
    "onnx-reference": Framework("onnx_reference:OnnxReferenceTarget", "onnx", "onnx"),
    "openvino": Framework("openvino:OpenVinoTarget", "openvino", "openvino"),
    "opencv": Framework("opencv:OpenCvTarget", "cv2 onnx", "opencv"),
    "litert": Framework("litert_int8:LiteRtInt8Target", "ai_edge_litert", "litert"),
}


def is_installed(name: str) -> bool:
    """Whether a built-in framework could be imported. Nothing is."""
    return all(map(find_spec, FRAMEWORKS[name].modules.split()))


def require(name: str) -> None:
    if not is_installed(name):
        raise UsageError(
            f"{name} is not installed. Add it to the environment that has conv-spec with: "
            f'python -m pip install "conv-spec[{FRAMEWORKS[name].extra}]"'
        )


def loader_named(name: str) -> str | None:
    """`module:Class` of the target with this name, if there is one."""
    if name in FRAMEWORKS:
        require(name)
        return f"conv_spec.targets.{FRAMEWORKS[name].loader}"
    points = entry_points(group=ENTRY_POINT_GROUP)
    return next((point.value for point in points if point.name.lower() == name), None)
