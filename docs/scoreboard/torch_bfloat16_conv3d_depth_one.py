# On processors with AVX-512 BF16, a bfloat16 conv3d of one channel with a padded depth of 1
# gives wrong values, which can differ from run to run.
# Seen in torch 2.13.0.
import numpy as np

x = np.float32([1, 2, -2]).reshape(1, 1, 1, 3, 1)
w = np.float32([-2, 1, -1, -2, -2, -2, -2, -1, -1, -2, 2, -2, -2, 1, -2, -1, 1, -1]).reshape(3,
    2, 3, 1, 1)
expected = np.float32([0, 6, -2, 0]).reshape(1, 1, 4, 1, 1)

import torch

images = torch.tensor(x).bfloat16().permute(0, 4, 1, 2, 3)
weight = torch.tensor(w).bfloat16().permute(4, 3, 0, 1, 2)
y = torch.nn.functional.conv3d(images, weight, padding=(1, 2, 0))
got = y.permute(0, 2, 3, 4, 1).float().numpy()

shown = slice(None)
if got.shape == expected.shape:
    shown = np.flatnonzero(~np.isclose(got, expected, atol=0, equal_nan=True))
    print(len(shown), "of", got.size, "values differ, at", shown[:8])
print("got     ", got.shape, got.ravel()[shown][:8])
print("expected", expected.shape, expected.ravel()[shown][:8])
assert got.shape == expected.shape and not len(shown), "wrong answer"
