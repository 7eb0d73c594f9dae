# On processors with AVX-512 BF16, a bfloat16 transposed convolution of one channel with a 1x1
# kernel and output padding returns wrong values.
# Seen in torch 2.13.0.
import numpy as np

x = np.float32([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1, 2, 3,
    4, 5, 6, 7, 8]).reshape(1, 30, 1, 1)
w = np.float32([1]).reshape(1, 1, 1, 1)
expected = np.resize(np.float32([1, 0, 0, 2, 0, 0, 3, 0, 0, 4, 0, 0, 5, 0, 0, 6, 0, 0, 7, 0, 0,
    8, 0, 0, 9, 0, 0, 10, 0, 0, 11, 0, 0]), (1, 30, 3, 1))

import torch

images = torch.tensor(x).bfloat16().permute(0, 3, 1, 2)
weight = torch.tensor(w).bfloat16().permute(3, 2, 0, 1)
y = torch.nn.functional.conv_transpose2d(images, weight, None, (1, 3), 0, (0, 2), 1, (1, 2))
got = y.permute(0, 2, 3, 1).float().numpy()

shown = slice(None)
if got.shape == expected.shape:
    shown = np.flatnonzero(~np.isclose(got, expected, atol=0, equal_nan=True))
    print(len(shown), "of", got.size, "values differ, at", shown[:8])
print("got     ", got.shape, got.ravel()[shown][:8])
print("expected", expected.shape, expected.ravel()[shown][:8])
assert got.shape == expected.shape and not len(shown), "wrong answer"
