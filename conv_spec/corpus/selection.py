"""Picks the stored cases that suit a kernel, and restates them for its arithmetic."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from conv_spec.arithmetic import STORAGE_FORMATS, Arithmetic
from conv_spec.case import Call, Case
from conv_spec.conditions import Term, parse
from conv_spec.corpus.stored import StoredCase, arithmetic_of, id_of, restore
from conv_spec.declaration import Declaration
from conv_spec.errors import UsageError
from conv_spec.ops import OPS, Op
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
    """The cases that meet `declared.only`, have its dtype or convert exactly, and fit its layout."""
    parse(declared.only)  # A bad constraint is refused even if there is no case.
    arithmetic = Arithmetic(
        declared.dtype or "float32",
        declared.operands,
        declared.accumulator,
        declared.algorithm or "direct",
    )
    for stored in cases:
        case = in_dtype(stored, arithmetic.dtype)
        if case is None or not all(_admits(call, declared) for call in case.calls):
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
    if not (terms := _terms(op, declared)):
        return True
    plan = op.plan_of(call) | {"data": _data_name(call)}
    return all(term.holds(plan) for term in terms)


@cache
def _terms(op: Op, declared: Declaration) -> list[Term]:
    only = declared.only + ("" if has_batch_axis(op, declared) else ", batch=1")
    terms = [single for term in parse(only) for single in term.per_axis(op)]
    for term in terms:
        if term.name == "data" and not {*term.values} <= {"integers", "real", "nan", "inf"}:
            raise UsageError(f"{term}: a stored case's data is integers, real, nan or inf")
    return [term for term in terms if term.name != "huge"]


def _data_name(call: Call) -> str:
    values = np.concatenate([v.astype(np.float64).ravel() for v in call.operands.values()])
    if not np.isfinite(values).all():
        return "nan" if np.isnan(values).any() else "inf"
    return "integers" if (values == np.rint(values)).all() else "real"
