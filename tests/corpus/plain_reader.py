"""Reads a case file with the standard library alone, going only by docs/corpus.md.

Checks a conv2d of plain loops against each case, and prints how many passed and failed.
With a second argument, the kernel ignores the top pad.
"""

import itertools
import json
import math
import struct
import sys
import zlib
from pathlib import Path

MOST_WORK = 4000


def portable(seed, index):
    h = (seed + (index + 1) * 0x9E3779B9) % 2**32
    h = (h ^ h >> 16) * 0x85EBCA6B % 2**32
    h = (h ^ h >> 13) * 0xC2B2AE35 % 2**32
    return h ^ h >> 16


def elements(tensor):
    count = math.prod(tensor["shape"])
    if "values" in tensor:
        values = tensor["values"]
    elif "fill" in tensor:
        values = [tensor["fill"]] * count
    else:
        made = tensor["generator"]
        low, high, choices = made.get("low", 0), made.get("high", 0), made.get("choices")
        stream = [portable(made["seed"], index) for index in range(count)]
        if choices:
            values = [choices[h % len(choices)] for h in stream]
        else:
            values = [(low + h % (high - low + 1)) * made.get("scale", 1) for h in stream]
            values = list(struct.unpack(f"{count}f", struct.pack(f"{count}f", *values)))
    for index, value in tensor.get("patches", []):
        values[index] = value
    return [float(value) for value in values]


def indexed(tensor, default_axes):
    """The size of each axis, and the elements by their position in the order of `default_axes`."""
    axes = tensor.get("axes", default_axes)
    places = itertools.product(*map(range, tensor["shape"]))
    keys = [tuple(place[axes.index(letter)] for letter in default_axes) for place in places]
    return dict(zip(axes, tensor["shape"], strict=True)), dict(
        zip(keys, elements(tensor), strict=True)
    )


def conv2d(call, shape, faulty):
    (_, x), (kernel, w) = indexed(call["inputs"]["x"], "NHWC"), indexed(call["inputs"]["w"], "HWIO")
    bias = elements(call["inputs"]["bias"]) if "bias" in call["inputs"] else [0] * kernel["O"]
    params, ((top, _), (left, _)) = call["params"], call["pads"]
    (stride_h, stride_w), (dilation_h, dilation_w) = params["strides"], params["dilations"]
    axes = call["expected"].get("axes", "NHWC")
    for place in itertools.product(*map(range, shape)):
        n, row, column, f = (place[axes.index(letter)] for letter in "NHWC")
        first = f // (kernel["O"] // params["groups"]) * kernel["I"]
        total = bias[f]
        for i, j, c in itertools.product(*[range(kernel[letter]) for letter in "HWI"]):
            down = row * stride_h + i * dilation_h - (0 if faulty else top)
            across = column * stride_w + j * dilation_w - left
            total += x.get((n, down, across, first + c), 0) * w[i, j, c, f]
        yield total


def accepts(call, output):
    sample = call.get("sample", {})
    whole = struct.pack(f"<{len(output)}d", *[value + 0.0 for value in output])
    limits = elements(call["expected"]), elements(call["allowed"])
    return sample.get("crc32") in (None, zlib.crc32(whole)) and all(
        actual == expected
        or abs(actual - expected) <= allowed
        or allowed == math.inf
        or (math.isnan(actual) and (math.isnan(expected) or call.get("nan_may_spread")))
        for actual, expected, allowed in zip(output[:: sample.get("step", 1)], *limits, strict=True)
    )


def refuse(word):
    raise ValueError(f"{word} is not JSON")


if __name__ == "__main__":
    verdicts = []
    for case in json.loads(Path(sys.argv[1]).read_text(), parse_constant=refuse)["cases"]:
        for call in case["calls"]:
            shape = call.get("sample", call["expected"])["shape"]
            sizes = [math.prod(tensor["shape"]) for tensor in call["inputs"].values()]
            if math.prod(shape) * sizes[1] + sizes[0] <= MOST_WORK:
                verdicts.append(accepts(call, list(conv2d(call, shape, len(sys.argv) > 2))))
    print(verdicts.count(True), verdicts.count(False))
