# With oneDNN, a bfloat16 filter gradient with dilated rows of more than 28 outputs can have
# wrong or arbitrary sums.
# Seen in tensorflow 2.22.1.
import numpy as np

x = np.resize(np.float32([1, 2, -2, -1, -1, 2, 1, 2, -1, 1, 2, 1, -1, -1, -2, 1, 2, 1, -2, -2,
    1, 2, -2, -2, -2, -1, 2, -1, 1, 2, 2, -1, -2, -1, -1, 1, -1, -1, 2, -2, 2, 2, -1, 1, 2, 2,
    1, -1, 1, 2, 2, 2, 2, -1, 1, 2, 1, 1, -2, -1, 1, -2, -1, -2, 2, 1, 2, 1, -1, 1, -2, -2, 2,
    -2, 2, -2, 1, 2, -1, 1, -2, -1, 2, 2, -1, 2, -2, 2, 1, -1, -1, 1, -1, -2, 2, 2, 1, -2, 2, 2,
    2, 1, -1, 1, -1, -2, -2, 1, 1, 2, -2, -2, -2, -1, 1, -2]), (1, 2, 29, 2))
dy = np.resize(np.float32([-2, 1, -1, -2, -2, -2, -2, -1, -1, -2, 2, -2, -2, 1, -2, -1, 1, -1,
    1, 1, -2, -1, 1, -2, -2, 2, -1, -1, -2, -1, 1, -2, 2, 2, -2, -1, 2, -1, 1, -2, -2, 2, -2,
    -2, -1, 2, -2, 2, 2, 1, -1, -1, 2, 1, -2, -2, -1, 1, -2, 2, -1, -2, -2, 1, 2, 2, 1, -2, 2,
    -1, 2, 2, -1, -1, 2, -1, -1, 1, -1, 2, -1, 1, 1, 1, 2, -1, 2, -1, 1, -2, -2, 2, -2, 1, 2,
    -1, 2, 1, -1, 2, 2, -2, -1, 1, -1, -1, -1, -1, 2, 1, -2, 1, -2, 2, 1, -1]), (1, 2, 29, 2))
expected = np.float32([35, -6]).reshape(1, 1, 1, 2)

import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
import tensorflow as tf
got = tf.raw_ops.Conv2DBackpropFilter(
    input=tf.cast(x, tf.bfloat16),
    filter_sizes=[1, 1, 1, 2],
    out_backprop=tf.cast(dy, tf.bfloat16),
    strides=[1, 1, 1, 1],
    padding="VALID",
    dilations=[1, 2, 1, 1],
).numpy()

shown = slice(None)
if got.shape == expected.shape:
    shown = np.flatnonzero(~np.isclose(got, expected, atol=0, equal_nan=True))
    print(len(shown), "of", got.size, "values differ, at", shown[:8])
print("got     ", got.shape, got.ravel()[shown][:8])
print("expected", expected.shape, expected.ravel()[shown][:8])
assert got.shape == expected.shape and not len(shown), "wrong answer"
