# depthwise_conv2d does not refuse a stride with a dilation, and returns other values or another
# shape than conv2d.
# Seen in tensorflow 2.22.1.
import numpy as np

x = np.float32([1, 2, 3, 4, 5]).reshape(1, 1, 5, 1)
w = np.float32([1, 2]).reshape(1, 2, 1, 1)
expected = np.float32([7, 13]).reshape(1, 1, 2, 1)

import tensorflow as tf
got = tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "VALID", dilations=[1, 2]).numpy()

shown = slice(None)
if got.shape == expected.shape:
    shown = np.flatnonzero(~np.isclose(got, expected, atol=0, equal_nan=True))
    print(len(shown), "of", got.size, "values differ, at", shown[:8])
print("got     ", got.shape, got.ravel()[shown][:8])
print("expected", expected.shape, expected.ravel()[shown][:8])
assert got.shape == expected.shape and not len(shown), "wrong answer"
