"""docs/spec.md copied into scalar loops. It shares no code with the package."""

from itertools import product
from math import ceil, exp, sqrt

import numpy as np


def positions(n, kernel, stride, dilation, padding):
    """For each output of one axis, the input position under each tap, or None over padding."""
    span = (kernel - 1) * dilation + 1  # P1
    if padding == "SAME":  # P2
        total = max((ceil(n / stride) - 1) * stride + span - n, 0)
        before = total // 2
        after = total - before
    else:  # P3
        before, after = (0, 0) if padding == "VALID" else padding
    outputs = (before + n + after - span) // stride + 1  # P4
    reads = [[o * stride + t * dilation - before for t in range(kernel)] for o in range(outputs)]
    return [[p if 0 <= p < n else None for p in taps] for taps in reads]  # P5


def rows_and_columns(x, kernel, strides, dilations, padding):
    pads = [padding] * 2 if isinstance(padding, str) else padding
    return map(positions, x.shape[1:3], kernel, strides, dilations, pads)


def conv2d(x, w, bias, strides, padding, dilations, groups):
    rows, columns = rows_and_columns(x, w.shape[:2], strides, dilations, padding)
    channels, filters = x.shape[3], w.shape[3]
    y = np.zeros((len(x), len(rows), len(columns), filters))
    for s, i, j, f in np.ndindex(y.shape):
        g = f // (filters // groups)  # C4
        for a, b, c in np.ndindex(w.shape[:3]):
            row, column = rows[i][a], columns[j][b]
            if row is not None and column is not None:  # C2
                y[s, i, j, f] += x[s, row, column, g * (channels // groups) + c] * w[a, b, c, f]
        y[s, i, j, f] += bias[f]  # C3
    return y


def depthwise_conv2d(x, w, bias, strides, padding, dilations):
    rows, columns = rows_and_columns(x, w.shape[:2], strides, dilations, padding)
    channels, multiplier = w.shape[2:]
    y = np.zeros((len(x), len(rows), len(columns), channels * multiplier))
    for s, i, j, c, m in np.ndindex(*y.shape[:3], channels, multiplier):
        total = bias[c * multiplier + m]
        for a, b in np.ndindex(w.shape[:2]):
            if rows[i][a] is not None and columns[j][b] is not None:
                total += x[s, rows[i][a], columns[j][b], c] * w[a, b, c, m]
        y[s, i, j, c * multiplier + m] = total  # C5
    return y


def pool(combine, x, window, strides, padding):
    rows, columns = rows_and_columns(x, window, strides, (1, 1), padding)
    y = np.zeros((len(x), len(rows), len(columns), x.shape[3]))
    for s, i, j, c in np.ndindex(y.shape):
        inside = [place for place in product(rows[i], columns[j]) if None not in place]
        y[s, i, j, c] = combine([x[s, row, column, c] for row, column in inside])
    return y


def max_pool2d(x, window, strides, padding):
    return pool(max, x, window, strides, padding)  # M1


def avg_pool2d(x, window, strides, padding):
    return pool(lambda inputs: sum(inputs) / len(inputs), x, window, strides, padding)  # M2


def flatten(x):
    batch, height, width, channels = x.shape
    y = np.zeros((batch, height * width * channels))
    for s, i, j, c in np.ndindex(x.shape):
        y[s, (i * width + j) * channels + c] = x[s, i, j, c]  # F1
    return y


def dense(x, w, bias):
    flat = flatten(x)
    y = np.zeros((len(x), w.shape[1]))
    for s, o in np.ndindex(y.shape):
        y[s, o] = sum(flat[s, i] * w[i, o] for i in range(len(w))) + bias[o]  # D1
    return y


def relu(x):
    return np.reshape([max(value, 0) for value in x.flat], x.shape)  # R1


def softmax(x):
    y = np.zeros(x.shape)
    for *row, i in np.ndindex(x.shape):
        logits = list(x[*row])
        y[*row, i] = exp(logits[i] - max(logits)) / sum(exp(v - max(logits)) for v in logits)  # S1
    return y


def batch_norm(x, mean, variance, scale, offset, epsilon):
    y = np.zeros(x.shape)
    for *place, c in np.ndindex(x.shape):
        y[*place, c] = (x[*place, c] - mean[c]) / sqrt(variance[c] + epsilon) * scale[c] + offset[c]
    return y  # B1
