"""A case with its answers, as files and reports hold it. docs/corpus.md describes each field."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from math import gcd
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Call, Case
from conv_spec.corpus.tensors import Count, Record, Tensor, compact, expand, listed
from conv_spec.judge import allowance_for, expected_for
from conv_spec.judge.verdict import FLOAT32
from conv_spec.ops import OPS
from conv_spec.spec.arguments import Array

Tier: TypeAlias = Literal["smoke", "standard", "large"]
ALLOWED_DIGITS = 3


class Sample(Record, frozen=True):
    """Says that `expected` and `allowed` hold only outputs 0, step, 2 * step ... of `shape`.
    If all outputs are exact, `crc32` covers them as little-endian doubles, with -0 as 0."""

    shape: tuple[Count, ...]
    step: Annotated[int, Meta(ge=1)]
    crc32: Count | None = None


class StoredCall(Record, frozen=True):
    """An output passes if it equals `expected`, is within `allowed` of it, or `allowed` is
    infinite. NaN passes where NaN is expected, and anywhere if `nan_may_spread`.
    `pads` is what the padding comes to, before and after each spatial axis."""

    op: str
    params: dict[str, Any]
    inputs: dict[str, Tensor]
    expected: Tensor
    allowed: Tensor
    pads: tuple[tuple[int, int], ...] = ()
    sample: Sample | None = None
    nan_may_spread: bool = False
    memory: str = "contiguous"

    @property
    def out_shape(self) -> tuple[int, ...]:
        return (self.sample or self.expected).shape


class StoredCase(Record, frozen=True):
    """Calls to be made in order. `id` follows from their arguments alone; `checksum` covers every
    other field. `arithmetic` is what `allowed` assumes, where that is not plain float32."""

    id: Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,64}-[0-9a-f]{12}$")]
    checksum: str
    calls: Annotated[list[StoredCall], Meta(min_length=1)]
    tags: tuple[str, ...] = ()
    tier: Tier = "standard"
    note: str = ""
    confirmed_by: str = ""
    arithmetic: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)

    @property
    def op(self) -> str:
        """The op of the last call, which is the one that a history is about."""
        return self.calls[-1].op


def store(
    case: Case,
    *,
    tags: Iterable[str] = (),
    arithmetic: Arithmetic = FLOAT32,
    inputs: Sequence[dict[str, Tensor]] = (),
    most_outputs: int | None = None,
) -> StoredCase:
    """The case with the spec's answers.

    `inputs` gives shorter forms of each call's operands, and `most_outputs` samples long answers.
    """
    given = inputs or [{k: listed(v) for k, v in call.operands.items()} for call in case.calls]
    calls = [
        _answered(call, tensors, arithmetic, most_outputs)
        for call, tensors in zip(case.calls, given, strict=True)
    ]
    plain = msgspec.to_builtins(FLOAT32)
    declared = {k: v for k, v in msgspec.to_builtins(arithmetic).items() if v != plain[k]}
    return amended(StoredCase(id_of(case), "", calls, arithmetic=declared), tags=tags)


def restore(stored: StoredCase) -> Case:
    return Case([restore_call(call) for call in stored.calls])


def restore_call(call: StoredCall) -> Call:
    operands = {name: expand(tensor) for name, tensor in call.inputs.items()}
    return Call(call.op, operands, _tuples(call.params), call.memory)


def amended(stored: StoredCase, **fields: Any) -> StoredCase:
    """A copy with other fields and a checksum to match."""
    fields["tags"] = tuple(sorted(set(fields.get("tags", stored.tags))))
    changed = replace(stored, **fields)
    return replace(changed, checksum=checksum_of(changed))


def id_of(case: Case) -> str:
    """The same for the same arguments, however a file spells them."""
    digest = hashlib.sha256()
    for call in case.calls:
        forms = {name: (v.dtype.name, v.shape) for name, v in call.operands.items()}
        digest.update(_canonical([call.op, _tuples(call.params), call.memory, forms]))
        for name in sorted(call.operands):
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN
                wide = call.operands[name].astype(np.float64)
            digest.update(np.where(np.isnan(wide), np.nan, wide).astype("<f8").tobytes())
    return f"{case.calls[-1].op}-{digest.hexdigest()[:12]}"


def checksum_of(stored: StoredCase) -> str:
    fields = msgspec.to_builtins(replace(stored, checksum=""))
    return hashlib.sha256(_canonical(fields)).hexdigest()[:16]


def crc_of(output: Array) -> int:
    return zlib.crc32((output.astype(np.float64) + 0.0).astype("<f8").tobytes())


def rounded_up(bound: Array) -> Array:
    """To a few digits, which keeps files short and widens a bound by 1% at most."""
    rounded = np.array(bound, np.float64)
    inside = (rounded > 0) & np.isfinite(rounded)
    sizes, positions = np.unique(rounded[inside], return_inverse=True)
    exponents = np.floor(np.log10(sizes)).astype(int) - (ALLOWED_DIGITS - 1)
    halves = exponents // 2  # Two steps, since 10^-exponent alone can overflow.
    digits = np.ceil(sizes * 10.0**-halves * 10.0 ** (halves - exponents) * (1 + 1e-12))
    spelled = [float(f"{d:.0f}e{e}") for d, e in zip(digits, exponents, strict=True)]
    rounded[inside] = np.array(spelled)[positions]
    return rounded


def _answered(
    call: Call, inputs: dict[str, Tensor], arithmetic: Arithmetic, most_outputs: int | None
) -> StoredCall:
    op, expected = OPS[call.op], expected_for(call)
    allowance = allowance_for(call, expected, arithmetic)
    bound, sample = np.broadcast_to(allowance.bound, expected.shape), None
    bound = np.where(np.isnan(bound), np.inf, bound)
    if most_outputs is not None and expected.size > most_outputs:
        step = -(-expected.size // most_outputs)
        while gcd(step, expected.size) > 1:  # So that the sample moves along every axis.
            step += 1
        whole = np.isfinite(expected).all() and (expected == np.rint(expected)).all()
        exact = whole and bound.max() <= 2 * arithmetic.narrowest.smallest_normal
        sample = Sample(expected.shape, step, crc_of(expected) if exact else None)
        expected, bound = expected.ravel()[::step], bound.ravel()[::step]
    plan = op.plan_of(call)
    pads = [int(plan[name]) for name in op.bundles.get("pads", ())]
    return StoredCall(
        call.op,
        _tuples(call.params),
        inputs,
        listed(expected),
        compact(rounded_up(bound)),
        tuple(zip(pads[::2], pads[1::2], strict=True)),
        sample,
        bool(allowance.nan_may_spread),
        call.memory,
    )


def _tuples(value: Any) -> Any:
    """Parameters as a `Call` has them: plain Python values, with tuples for lists."""
    if isinstance(value, dict):
        return {name: _tuples(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return tuple([_tuples(entry) for entry in value])
    return value.item() if isinstance(value, np.generic) else value


def _canonical(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
