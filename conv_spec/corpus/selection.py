"""Picks the stored cases that suit a kernel, and restates them for its arithmetic."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from conv_spec.arithmetic import STORAGE_FORMATS, Arithmetic
from conv_spec.case import Call, Case
from conv_spec.corpus.stored import StoredCase, arithmetic_of, id_of, restore
from conv_spec.declaration import Declaration
from conv_spec.ops import OPS, Op
from conv_spec.strategies.domain import Domain
from conv_spec.targets.layouts import has_batch_axis


class Chosen(NamedTuple):
    """A case as a kernel is to get it. The answers inside `stored` may assume other arithmetic."""

    stored: StoredCase
    calls: list[Call]
    arithmetic: Arithmetic

    @property
    def named_calls(self) -> dict[str, Call]:
        """Each call under the name that its files and its saved output have."""
        if len(self.calls) == 1:
            return {self.stored.id: self.calls[0]}
        return {f"{self.stored.id}-call{k}": call for k, call in enumerate(self.calls)}


def choose(cases: Iterable[StoredCase], declared: Declaration) -> Iterator[Chosen]:
    """The cases that a check would give such a kernel: extensions only if `only` asks for them."""
    for chosen in restate(cases, declared):
        if all(_admits(call, declared) for call in chosen.calls):
            yield chosen


def restate(cases: Iterable[StoredCase], declared: Declaration) -> Iterator[Chosen]:
    """Each case that has the declared dtype, or converts to it exactly."""
    arithmetic = Arithmetic(
        declared.dtype or "float32",
        declared.operands,
        declared.accumulator,
        declared.algorithm or "direct",
    )
    for stored in cases:
        if (case := in_dtype(stored, arithmetic.dtype)) is None:
            continue
        if arithmetic_of(stored).dtype != arithmetic.dtype:
            name: Any = arithmetic.dtype
            calls = [
                replace(call, inputs={k: replace(t, dtype=name) for k, t in call.inputs.items()})
                for call in stored.calls
            ]
            stored = replace(stored, id=id_of(case), calls=calls, confirmed_by="")
        yield Chosen(stored, case.calls, arithmetic)


def in_dtype(stored: StoredCase, dtype: str) -> Case | None:
    """A float32 case serves any float type that holds each of its operands exactly."""
    own = arithmetic_of(stored).dtype
    if own == dtype:
        return restore(stored)
    dtypes = {tensor.dtype for call in stored.calls for tensor in call.inputs.values()}
    if own != "float32" or not dtypes <= set(STORAGE_FORMATS):
        return None
    case, wanted = restore(stored), Arithmetic(dtype).numpy_dtype
    for call in case.calls:
        for name, values in call.operands.items():
            with np.errstate(all="ignore"):
                call.operands[name] = values.astype(wanted)
            if not np.array_equal(call.operands[name].astype(values.dtype), values, equal_nan=True):
                return None
    return case


def _admits(call: Call, declared: Declaration) -> bool:
    op = OPS[call.op]
    return _domain(op, declared).admits(op.plan_of(call) | {"data": _data_name(call)})


@cache
def _domain(op: Op, declared: Declaration) -> Domain:
    return Domain(op, declared.only + ("" if has_batch_axis(op, declared) else ", batch=1"))


def _data_name(call: Call) -> str:
    """A stored case has values and no recipe, so it goes by the nearest of four."""
    values = np.concatenate([v.astype(np.float64).ravel() for v in call.operands.values()])
    if not np.isfinite(values).all():
        return "nan" if np.isnan(values).any() else "inf"
    return "integers" if (values == np.rint(values)).all() else "real"
