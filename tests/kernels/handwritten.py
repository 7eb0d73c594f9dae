"""Kernels as people write them, right and wrong. None of them uses conv-spec."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def same_pads(size, kernel, stride):
    total = max((-(-size // stride) - 1) * stride + kernel - size, 0)
    return total // 2, total - total // 2


def pads_for(x, kernel, strides, padding):
    if padding == "VALID":
        return (0, 0), (0, 0)
    return tuple(same_pads(x.shape[1 + a], kernel[a], strides[a]) for a in (0, 1))


def views(x, kernel, strides, pads, fill=0.0):
    padded = np.pad(x, ((0, 0), *pads, (0, 0)), constant_values=fill)
    return sliding_window_view(padded, kernel, (1, 2))[:, :: strides[0], :: strides[1]]


def padded_conv(x, w, bias, strides, pads):
    return np.tensordot(views(x, w.shape[:2], strides, pads), w, ((4, 5, 3), (0, 1, 2))) + bias


def right_conv(x, w, bias, strides, padding):
    return padded_conv(x, w, bias, strides, pads_for(x, w.shape, strides, padding))


def five_deep_conv(x, w, bias, strides, pads):
    x = np.pad(x, ((0, 0), *pads, (0, 0)))
    kernel_h, kernel_w, channels, filters = w.shape
    rows = (x.shape[1] - kernel_h) // strides[0] + 1
    columns = (x.shape[2] - kernel_w) // strides[1] + 1
    y = np.zeros((len(x), rows, columns, filters))
    for n, i, j, f in np.ndindex(y.shape):
        for a in range(kernel_h):
            for b in range(kernel_w):
                for c in range(channels):
                    y[n, i, j, f] += x[n, i * strides[0] + a, j * strides[1] + b, c] * w[a, b, c, f]
    return y + bias


def right_max_pool(x, window, strides, padding):
    return views(x, window, strides, pads_for(x, window, strides, padding), -np.inf).max((4, 5))


def conv_pads_kernel_minus_one(x, w, bias, strides, padding):
    pads = [((k - 1) // 2, k // 2) if padding == "SAME" else (0, 0) for k in w.shape[:2]]
    return padded_conv(x, w, bias, strides, pads)


def conv_channels_first_and_badly_padded(x, w, bias, strides, padding):
    y = conv_pads_kernel_minus_one(
        x.transpose(0, 2, 3, 1), w.transpose(2, 3, 1, 0), bias, strides, padding
    )
    return y.transpose(0, 3, 1, 2)


def conv_with_pointwise_shortcut(x, w, bias, strides, padding):
    y = right_conv(x, w, bias, strides, padding)
    if w.shape[:2] == (1, 1):
        pixels = x.reshape(len(x), -1, x.shape[3])[:, : y.shape[1] * y.shape[2]]
        return (pixels @ w[0, 0] + bias).reshape(y.shape)
    return y


def conv_for_odd_kernels(x, w, bias, padding):
    kernel_h, kernel_w = w.shape[:2]
    padded = x
    if padding == "SAME":
        top, left = kernel_h // 2, kernel_w // 2
        padded = np.zeros(
            (len(x), x.shape[1] + kernel_h - 1, x.shape[2] + kernel_w - 1, x.shape[3])
        )
        padded[:, top : top + x.shape[1], left : left + x.shape[2]] = x
        assert padded.shape[1:3] == (x.shape[1] + 2 * top, x.shape[2] + 2 * left)
    return padded_conv(padded, w, bias, (1, 1), ((0, 0), (0, 0)))


def conv_for_square_images(x, w):
    side = x.shape[1]
    y = np.zeros((len(x), side - len(w) + 1, side - w.shape[1] + 1, w.shape[3]), np.float32)
    for i, j in np.ndindex(y.shape[1:3]):
        y[:, i, j] = np.tensordot(x[:, i : i + len(w), j : j + w.shape[1]], w, 3)
    return y


def conv_flipped_and_activated(x, w, bias, strides, padding):
    return np.maximum(right_conv(x, w[::-1, ::-1], bias, strides, padding), 0)


def conv_dropping_a_channel_tail(x, w, bias, strides, padding):
    if x.shape[3] > 32:
        whole = x.shape[3] // 8 * 8
        x, w = x[..., :whole], w[:, :, :whole]
    return right_conv(x, w, bias, strides, padding)


def conv_with_a_common_and_a_rare_fault(x, w, bias, strides, padding):
    y = conv_pads_kernel_minus_one(x, w, bias, strides, padding)
    if w.shape[3] > 16 and y.shape[2] > 1:
        y[:, :, -1] += 1
    return y


def conv_in_half_precision(x, w, bias, strides, padding):
    x, w = (values.astype(np.float16).astype(np.float32) for values in (x, w))
    return right_conv(x, w, bias, strides, padding)


def conv_always_same(x, w):
    return right_conv(x, w, 0, (1, 1), "SAME")


_pads_by_shape = {}


def conv_with_a_stale_cache(x, w, bias, strides, padding):
    key = (x.shape, w.shape, strides)
    pads = _pads_by_shape.setdefault(key, pads_for(x, w.shape, strides, padding))
    return padded_conv(x, w, bias, strides, pads)


def max_pool_of_first_sample(x, window, strides, padding):
    y = right_max_pool(x, window, strides, padding)
    y[1:] = 0
    return y


def max_pool_by_reshaping(x):
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))


def max_pool_padded_with_zeros(x, window, strides, padding):
    return views(x, window, strides, pads_for(x, window, strides, padding)).max((4, 5))


def avg_pool_counting_padding(x, window, strides, padding):
    return views(x, window, strides, pads_for(x, window, strides, padding)).mean((4, 5))


def batch_norm_with_its_own_epsilon(x, mean, variance, scale, offset, epsilon):
    return (x - mean) / np.sqrt(variance + 1e-7) * scale + offset


def softmax_unshifted(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
