"""Arrays as JSON holds them: listed, filled or generated, and always exact."""

from math import isnan, prod
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from msgspec import Meta, Struct

from conv_spec.arithmetic import Arithmetic
from conv_spec.portable import portable_integers
from conv_spec.spec.arguments import Array

# JSON has no such numbers. The number parsers of C, Python and JavaScript all read these words.
Number: TypeAlias = int | float | Literal["NaN", "Infinity", "-Infinity", "-0"]
Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**32)]
Integer: TypeAlias = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
DtypeName: TypeAlias = Literal[
    "bfloat16", "float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64"
]


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Defaults are not written, so a field added later leaves every old checksum valid."""


class Generator(Record, frozen=True):
    """With h the i-th portable integer of `seed`, element i is `choices[h % len(choices)]`,
    or without choices `(low + h % (high - low + 1)) * scale`, rounded to the dtype."""

    seed: Count
    low: Integer = 0
    high: Integer = 0
    scale: float = 1.0
    choices: tuple[Number, ...] = ()


class Tensor(Record, frozen=True):
    """Row-major. Exactly one of `values`, `fill` and `generator` gives the elements; then each
    of `patches`, a pair of index and value, replaces one. `axes` has a letter for each axis."""

    dtype: DtypeName
    shape: Annotated[tuple[Count, ...], Meta(max_length=8)]
    axes: str = ""
    values: list[Number] | None = None
    fill: Number | None = None
    generator: Generator | None = None
    patches: tuple[tuple[Count, Number], ...] = ()

    @property
    def size(self) -> int:
        return prod(self.shape)


def dtype_named(name: str) -> np.dtype[Any]:
    return Arithmetic(name).numpy_dtype if name == "bfloat16" else np.dtype(name)


@np.errstate(invalid="ignore")  # A signalling NaN
def to_numbers(array: Array) -> list[Number]:
    """The elements, each of which a reader that parses doubles gets back bit for bit."""
    if array.dtype.kind in "iu":
        return list(array.ravel().tolist())
    wide = array.astype(np.float64).ravel()
    special = ~np.isfinite(wide) | ((wide == 0) & np.signbit(wide))
    whole = (wide == np.rint(wide)) & (np.abs(wide) < 2**53) & ~special
    numbers = wide.astype(object)
    numbers[whole] = wide[whole].astype(np.int64).astype(object)
    numbers[special] = [_spelled(value) for value in wide[special].tolist()]
    return list(numbers.tolist())


def from_numbers(numbers: list[Number] | tuple[Number, ...]) -> Array:
    return np.array(numbers, object).astype(np.float64)


def listed(array: Array, axes: str = "") -> Tensor:
    dtype: Any = array.dtype.name
    return Tensor(dtype, array.shape, axes, to_numbers(array))


def compact(array: Array) -> Tensor:
    """As `listed`, except that one repeated value is written once."""
    tensor = listed(array)
    if tensor.values and len(tensor.values) > 1 and len(set(tensor.values)) == 1:
        return Tensor(tensor.dtype, tensor.shape, fill=tensor.values[0])
    return tensor


def expand(tensor: Tensor) -> Array:
    """The array that a tensor stands for. Raises ValueError or IndexError if it is malformed."""
    if sum(form is not None for form in (tensor.values, tensor.fill, tensor.generator)) != 1:
        raise ValueError("a tensor needs exactly one of values, fill and generator")
    if tensor.generator is not None:
        flat = _generate(tensor.generator, tensor.size)
    elif tensor.fill is not None:
        flat = np.full(tensor.size, float(tensor.fill))
    else:
        flat = from_numbers(tensor.values or [])
    for index, value in tensor.patches:
        flat[index] = float(value)
    with np.errstate(all="ignore"):
        return flat.astype(dtype_named(tensor.dtype)).reshape(tensor.shape)


def _generate(generator: Generator, count: int) -> Array:
    stream = portable_integers(generator.seed, count)
    if generator.choices:
        return from_numbers(generator.choices).take(stream % len(generator.choices))
    if not 0 <= generator.high - generator.low < 2**32 - 1:
        raise ValueError("a generator needs low <= high, less than 2^32 - 1 apart")
    values: Array = (stream % (generator.high - generator.low + 1)).astype(np.float64)
    values += generator.low
    with np.errstate(all="ignore"):
        values *= generator.scale
    return values


def _spelled(value: float) -> Number:
    if isnan(value):
        return "NaN"
    return "-0" if value == 0 else "Infinity" if value > 0 else "-Infinity"
