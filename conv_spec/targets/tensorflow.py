"""TensorFlow's tf.nn functions as a target."""

import os
from pathlib import Path
from typing import Any

from conv_spec.case import Call
from conv_spec.declaration import Declaration
from conv_spec.spec.arguments import Array
from conv_spec.targets.layouts import present
from conv_spec.targets.settings import choose
from conv_spec.targets.target import Description, Source, Support, Target


class TensorFlowTarget(Target):
    forks_safely = True  # It starts its thread pools at the first op, not at import.

    def __init__(self, source: Source, scratch: Path) -> None:
        # TensorFlow's own default depends on the processor, so the mode is always pinned.
        by_environment = "on" if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" else "off"
        settings = choose(source, onednn=(by_environment, "on", "off"))
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(settings["onednn"] == "on"))
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        import tensorflow as tf

        self._tf = tf
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.threading.set_intra_op_parallelism_threads(1)
        refusals = {
            "conv2d": "",
            "depthwise_conv2d": "" if settings["onednn"] == "on" else "equal-strides",
            "max_pool2d": "",
            "avg_pool2d": "padding!=EXPLICIT",
            **dict.fromkeys(("dense", "relu", "softmax", "flatten", "batch_norm"), ""),
        }
        ops = {op: Support(Declaration(only)) for op, only in refusals.items()}
        # Its kernel cache keeps about 40 kB for each distinct set of attributes.
        self.description = Description("tensorflow", ops, tf.__version__, settings, 4000)

    def run(self, call: Call, declared: Declaration) -> Array:
        operands = present(call, Declaration())
        bias = operands.pop("bias", None)
        y = getattr(self, f"_{call.op}")(**operands, **call.params)
        output: Array = (y if bias is None else self._tf.nn.bias_add(y, bias)).numpy()
        return output

    def _conv2d(
        self, x: Array, w: Array, strides: Any, padding: Any, dilations: Any, groups: int
    ) -> Any:
        # The filter's depth implies the groups.
        return self._tf.nn.conv2d(x, w, strides, _padding(padding), dilations=dilations)

    def _depthwise_conv2d(
        self, x: Array, w: Array, strides: Any, padding: Any, dilations: Any
    ) -> Any:
        return self._tf.nn.depthwise_conv2d(
            x, w, [1, *strides, 1], _padding(padding), dilations=list(dilations)
        )

    def _max_pool2d(self, x: Array, window: Any, strides: Any, padding: Any) -> Any:
        return self._tf.nn.max_pool2d(x, window, strides, _padding(padding))

    def _avg_pool2d(self, x: Array, window: Any, strides: Any, padding: Any) -> Any:
        return self._tf.nn.avg_pool2d(x, window, strides, padding)

    def _dense(self, x: Array, w: Array) -> Any:
        return self._tf.matmul(self._flatten(x), w)

    def _relu(self, x: Array) -> Any:
        return self._tf.nn.relu(x)

    def _softmax(self, x: Array) -> Any:
        return self._tf.nn.softmax(x)

    def _flatten(self, x: Array) -> Any:
        return self._tf.reshape(x, [len(x), -1])

    def _batch_norm(self, epsilon: float, **operands: Array) -> Any:
        given = {name: self._tf.constant(values) for name, values in operands.items()}
        arguments = [given.get(name) for name in ("x", "mean", "variance", "offset", "scale")]
        return self._tf.nn.batch_normalization(*arguments, epsilon)


def _padding(padding: Any) -> Any:
    return padding if isinstance(padding, str) else [[0, 0], *map(list, padding), [0, 0]]
