"""A kernel behind the pipe protocol: conv-spec check --exec "python3 pipe_kernel.py"

It uses the standard library alone, so that it ports line by line to any language.
"""

import sys
from array import array
from itertools import product


def conv2d(p, x, w, bias):
    out = array("f")
    channels, filters = p["channels"], p["filters"]
    for n, i, j in product(range(p["batch"]), range(p["out_height"]), range(p["out_width"])):
        sums = list(bias)
        for a, b in product(range(p["kernel_h"]), range(p["kernel_w"])):
            row = i * p["stride_h"] + a * p["dilation_h"] - p["pad_top"]
            column = j * p["stride_w"] + b * p["dilation_w"] - p["pad_left"]
            if 0 <= row < p["height"] and 0 <= column < p["width"]:
                pixel = ((n * p["height"] + row) * p["width"] + column) * channels
                tap = (a * p["kernel_w"] + b) * channels * filters
                for c, f in product(range(channels), range(filters)):
                    sums[f] += x[pixel + c] * w[tap + c * filters + f]
        out.extend(sums)
    return out


def say(text, values=b""):
    sys.stdout.buffer.write(f"@conv-spec {text}\n".encode() + values)
    sys.stdout.buffer.flush()


say("protocol 1")
say("op conv2d only=groups=1")
say("ready")
while line := sys.stdin.buffer.readline():
    op, *pairs = line.decode().split()
    p = {name: int(value) for name, value in (pair.split("=") for pair in pairs)}
    arrays = [array("f", sys.stdin.buffer.read(4 * p[f"{n}_count"])) for n in ("x", "w", "bias")]
    out = conv2d(p, *arrays)
    say(f"result {len(out)}", out.tobytes())
