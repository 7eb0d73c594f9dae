"""dense_int8 behind the pipe protocol: conv-spec check --exec "python3 pipe_dense.py" """

import sys
from array import array

ARRAYS = {"x": "b", "w": "b", "bias": "i", "multiplier": "i", "shift": "i", "scale": "f"}


def say(text: str, values: bytes = b"") -> None:
    sys.stdout.buffer.write(f"@conv-spec {text}\n".encode() + values)
    sys.stdout.buffer.flush()


for greeting in ("protocol 1", "op dense_int8 layout=HWC; filter_layout=OI", "ready"):
    say(greeting)
while line := sys.stdin.buffer.readline():
    p = {k: int(v) for k, v in (pair.split("=") for pair in line.decode().split()[1:])}
    x, w, bias, multiplier, shift, _ = (
        array(code, sys.stdin.buffer.read(array(code).itemsize * p[f"{name}_count"]))
        for name, code in ARRAYS.items()
    )
    out = array("b")
    for f in range(p["filters"]):
        row = w[f * len(x) : (f + 1) * len(x)]
        total = bias[f] + sum((a + p["input_offset"]) * b for a, b in zip(x, row, strict=True))
        units = ((total * multiplier[f] >> 30 - shift[f]) + 1 >> 1) + p["output_offset"]
        out.append(min(max(units, p["activation_min"]), p["activation_max"]))
    say(f"result {len(out)}", out.tobytes())
