"""Kernels for `conv-spec check kernels.py`. Replace their bodies with calls of your own.

A function is named after its op and asks for arguments by name. What it leaves out is not varied.
Images are NHWC and filters HWIO. To use other layouts, or only some cases, mark a function:

    @conv_spec.implements("conv2d", layout="NCHW", filter_layout="OIHW", only="strides=1..2")
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _windows(x, kernel, strides, padding, fill):
    pads = [(0, 0)] * 4
    if padding == "SAME":
        for axis in (0, 1):
            size, stride = x.shape[1 + axis], strides[axis]
            total = max((-(-size // stride) - 1) * stride + kernel[axis] - size, 0)
            pads[1 + axis] = (total // 2, total - total // 2)
    padded = np.pad(x, pads, constant_values=fill)
    return sliding_window_view(padded, kernel, axis=(1, 2))[:, :: strides[0], :: strides[1]]


def conv2d(x, w, bias, strides, padding):
    windows = _windows(x, w.shape[:2], strides, padding, fill=0)
    return np.tensordot(windows, w, axes=((4, 5, 3), (0, 1, 2))) + bias


def max_pool2d(x, window, strides, padding):
    return _windows(x, window, strides, padding, fill=-np.inf).max(axis=(4, 5))
