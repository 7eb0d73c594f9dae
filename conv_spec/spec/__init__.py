"""What each op means: pure NumPy in float64, with the rule numbers of docs/spec.md."""

from conv_spec.spec.convolution import conv2d, depthwise_conv2d
from conv_spec.spec.geometry import kernel_span, output_size, resolve_padding, same_padding
from conv_spec.spec.layers import batch_norm, dense, flatten, relu, softmax
from conv_spec.spec.pooling import avg_pool2d, max_pool2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "dense",
    "depthwise_conv2d",
    "flatten",
    "kernel_span",
    "max_pool2d",
    "output_size",
    "relu",
    "resolve_padding",
    "same_padding",
    "softmax",
]
