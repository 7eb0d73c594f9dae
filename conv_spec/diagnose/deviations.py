"""A framework's known faults, as data. Each matches by its wrong output, to mask no new fault."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Call, Plan
from conv_spec.conditions import Term, describes, parse
from conv_spec.diagnose.catalogue import MISTAKES, emulate
from conv_spec.diagnose.evidence import Evidence, Hypothesis, Observation
from conv_spec.judge import allowance_for, compare, expected_for
from conv_spec.ops import OPS
from conv_spec.runner import Trial
from conv_spec.strategies.data import build

DATA = Path(__file__).parent / "data"


class Deviation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    id: str
    ops: tuple[str, ...]
    version: str
    """Where it was seen. It is tried on every version, and flagged once it stops reproducing."""
    when: str
    settings: dict[str, str] = {}
    dtypes: tuple[str, ...] = ()
    cause: str = ""
    """Mistakes, joined by `+`, whose emulation must give the wrong output."""
    kind: str = ""
    """Otherwise the kinds of failure, joined by `|`, and a pattern for the message."""
    message: str = ""
    intermittent: bool = False
    corrupts: bool = False
    """True if it damages memory, so that a later call dies. Only its own case is then run."""
    case: dict[str, Any]
    """The plan of a minimal case of the first op."""
    what: str
    promise: str = ""
    link: str = ""
    code: str = ""

    def __post_init__(self) -> None:
        if not (self.cause or (self.kind and (self.message or self.intermittent))):
            raise ValueError(f"{self.id} has no signature")

    def plan(self) -> Plan:
        op = OPS[self.ops[0]]
        plan = op.simplest | {"data": "ramp", "memory": "contiguous", "seed": 0} | self.case
        op.complete(plan)
        return plan

    def call(self, dtype: str | None = None) -> Call:
        arithmetic = Arithmetic(dtype or (*self.dtypes, "float32")[0])
        return build(OPS[self.ops[0]], self.plan(), arithmetic)

    def applies(self, op: str, settings: dict[str, str], arithmetic: Arithmetic) -> bool:
        in_dtype = not self.dtypes or arithmetic.dtype in self.dtypes
        return op in self.ops and in_dtype and self.settings.items() <= settings.items()

    def covers(self, op: str, plan: Plan) -> bool:
        return describes(_terms(self.when), OPS[op], plan)

    def matches(self, trial: Trial, arithmetic: Arithmetic) -> bool:
        if not self.covers(trial.call.op, trial.plan):
            return False
        if self.corrupts and trial.outcome.died:  # A damaged heap can also deadlock.
            return True
        if self.cause:
            seen = Evidence(Observation(trial.call, trial.outcome.output), arithmetic, failed=True)
            variants = tuple(MISTAKES[name].variants[0] for name in self.cause.split("+"))
            return seen.accounted_for_by(variants) or _within_bounds(trial, variants, arithmetic)
        kind, message = trial.verdict.kind, trial.verdict.message
        return kind in self.kind.split("|") and bool(re.search(self.message, message))


def _within_bounds(trial: Trial, variants: Hypothesis, arithmetic: Arithmetic) -> bool:
    """Output by output, which tells a small error from the rounding of huge values beside it."""
    output, predicted = trial.outcome.output, emulate(trial.call, variants)
    if output is None or predicted is None or trial.verdict.kind == "shape":
        return False
    allowance = allowance_for(trial.call, expected_for(trial.call), arithmetic)
    return output.shape == predicted.shape and compare(output, predicted, allowance).ok


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    deviation: tuple[Deviation, ...] = ()


@cache
def deviations_of(target: str) -> tuple[Deviation, ...]:
    """The known deviations of the framework with this name."""
    path = next((path for path in DATA.glob("*.toml") if path.stem == target), None)
    return msgspec.toml.decode(path.read_bytes(), type=_File).deviation if path else ()


@cache
def _terms(text: str) -> list[Term]:
    return parse(text)
