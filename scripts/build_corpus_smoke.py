"""Chooses the smoke tier. `python -m scripts.build_corpus_smoke` measures what each tier catches."""

import time
from collections import Counter
from collections.abc import Sequence
from math import prod
from random import Random
from typing import NamedTuple

from benchmarks.fault_sets import FAULT_SETS, Planted
from conv_spec.case import Call
from conv_spec.corpus import StoredCase, restore, shipped
from conv_spec.corpus.selection import choose
from conv_spec.declaration import Declaration
from conv_spec.judge import judge
from conv_spec.ops import OPS
from conv_spec.runner import Session
from conv_spec.runner.bench import Bench
from conv_spec.runner.session import Patience
from conv_spec.targets import resolve

MOST_CASES = 100
CHOSEN_ON_FAULTS = 78
"""The rest is room for ops and roundings that no planted fault covers."""
MOST_VALUES, MOST_INEXACT_OUTPUTS = 8000, 400
# A fault that crashes or hangs on most cases is easy to catch, and dear to run on all of them.
SECONDS_PER_FAULT = 2.0
FOLDS = 5


class Caught(NamedTuple):
    group: str
    fault: str
    by: set[str]


def fits_a_board(case: StoredCase) -> bool:
    """Small in RAM, and in flash, where listed operands and inexact outputs lie."""
    call = case.calls[0]
    outputs, tensors = prod(call.out_shape), call.inputs.values()
    in_flash = sum(it.size for it in tensors if not it.generator) // 2
    in_flash += 0 if call.sample and call.sample.crc32 is not None else outputs
    small = outputs + sum(it.size for it in tensors) <= MOST_VALUES
    return (
        len(case.calls) == 1 and not case.arithmetic and small and in_flash <= MOST_INEXACT_OUTPUTS
    )


def measure(cases: Sequence[StoredCase]) -> list[Caught]:
    """Which cases catch each stateless planted fault. Those that fit a board run first."""
    calls: dict[str, dict[str, Call]] = {op: {} for op in OPS}
    for case in sorted(cases, key=lambda case: (case.tier != "smoke", not fits_a_board(case))):
        if case.tier != "large" and len(case.calls) == 1 and not case.arithmetic:
            calls[case.op][case.id] = restore(case).calls[0]
    return [
        Caught(group, fault.name, _catching(fault, calls[fault.op]))
        for group, faults in FAULT_SETS.items()
        for fault in faults()
        if fault.stateless
    ]


def _catching(fault: Planted, calls: dict[str, Call]) -> set[str]:
    caught = set()
    with Session(resolve(fault.target(), op=fault.op)) as session:
        domain = Bench(session, OPS[fault.op]).domain
        op, deadline = OPS[fault.op], time.monotonic() + SECONDS_PER_FAULT
        names = [
            n for n, call in calls.items() if domain.admits(op.plan_of(call) | {"data": "real"})
        ]
        while names and not (caught and time.monotonic() > deadline):
            for outcome in session.run_some([calls[name] for name in names[:100]], Patience(2)):
                name = names.pop(0)
                if outcome.kind != "skipped" and (
                    outcome.kind or judge(calls[name], outcome.output).kind
                ):
                    caught.add(name)
    return caught


def choose_smoke(cases: Sequence[StoredCase]) -> set[str]:
    return covering(measure(cases), {case.id for case in cases if fits_a_board(case)})


def covering(faults: Sequence[Caught], candidates: set[str]) -> set[str]:
    """Greedily, the case that catches the most faults that are left, and then the most in all."""
    chosen: set[str] = set()
    in_all = Counter(name for fault in faults for name in fault.by & candidates)
    while len(chosen) < CHOSEN_ON_FAULTS:
        gains: Counter[str] = Counter()
        for fault in faults:
            if not fault.by & chosen and (able := fault.by & candidates):
                # A fault that many cases catch will be caught along the way.
                gains.update(dict.fromkeys(able, 1 / len(able) ** 0.15))
        if not gains:
            break
        chosen.add(max(gains, key=lambda name: (gains[name], in_all[name], name)))
    return chosen


def top_up_smoke(cases: Sequence[StoredCase], smoke: set[str]) -> set[str]:
    """Adds a case for each op that has none, and for each word of a parameter such as a rounding."""
    smoke = set(smoke)
    plain = dict.fromkeys(OPS, Declaration())
    able = [it.stored for it in choose(filter(fits_a_board, cases), plain)]
    able.sort(key=lambda case: ("combination" not in case.tags, -prod(case.calls[0].out_shape)))
    for kinds_of in (lambda case: {case.op}, _words):
        covered = {kind for case in cases if case.id in smoke for kind in kinds_of(case)}
        for case in able:
            if kinds_of(case) - covered and len(smoke) < MOST_CASES:
                smoke.add(case.id)
                covered |= kinds_of(case)
    return smoke


def _words(case: StoredCase) -> set[tuple[str, str]]:
    params = case.calls[0].params.items()
    return {(case.op, word) for name, word in params if isinstance(word, str) and name != "padding"}


def report(faults: Sequence[Caught], cases: Sequence[StoredCase]) -> None:
    """The held-out figure chooses a smoke tier without a fifth of the faults, and tries it on them."""
    smoke = {case.id for case in cases if case.tier == "smoke"}
    candidates = {case.id for case in cases if fits_a_board(case)}
    shuffled, held_out = Random(0).sample(faults, len(faults)), set()
    for fold in range(FOLDS):
        seen = [fault for k, fault in enumerate(shuffled) if k % FOLDS != fold]
        chosen = top_up_smoke(cases, covering(seen, candidates))
        held_out |= {it.fault for it in shuffled[fold::FOLDS] if it.by & chosen}
    print(f"{'set':12}{'faults':>8}{'standard':>10}{'smoke':>8}{'smoke, held out':>17}")
    for group in (*FAULT_SETS, "all"):
        own = [fault for fault in faults if group in (fault.group, "all")]
        standard, in_smoke = sum(bool(it.by) for it in own), sum(bool(it.by & smoke) for it in own)
        unseen = sum(it.fault in held_out for it in own)
        print(f"{group:12}{len(own):8}{standard:10}{in_smoke:8}{unseen:17}")
    for fault in faults:
        if not fault.by:
            print(f"missed: {fault.fault}")


if __name__ == "__main__":
    standard = [case for op in OPS for case in shipped(op)]
    report(measure(standard), standard)
