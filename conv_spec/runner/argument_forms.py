"""Finds the forms in which a Python function wants its arguments, where its signature is silent."""

from dataclasses import replace

from conv_spec.case import Plan
from conv_spec.declaration import Declaration
from conv_spec.runner.bench import Bench, Trial
from conv_spec.targets import Support
from conv_spec.targets.layouts import FEWER_AXES

# Size, kernel, stride and padding. Every form can express them, so that a fault on unequal
# strides or pads is never taken for a wish to have one int.
_PROBES = ((3, 3, 1, "SAME"), (1, 1, 1, "VALID"), (7, 3, 2, "SAME"), (4, 2, 2, "VALID"))
# A hang is proved later, at the full timeout.
_SECONDS = 3


def settle_forms(bench: Bench) -> None:
    """Forms that express fewer cases are taken only if the usual ones never give an output."""
    own, usual = bench.declared, bench.session.description.ops[bench.op.name]
    if not usual.rivals:
        return
    probes = [bench.trial(plan) for probe in _PROBES if (plan := _plan(bench, *probe))]
    first = _asked(bench, own, probes)
    if _well_shaped(first) == len(probes) or any(trial.outcome.died for trial in first):
        return
    supports = dict(enumerate((usual, *usual.rivals)))
    if _answered(first):
        alike = {n: rival for n, rival in supports.items() if rival.declared == usual.declared}
        best = max(alike, key=lambda n: _well_shaped(_asked(bench, replace(own, rival=n), probes)))
    else:
        best = _best_answering(bench, supports, probes)
    if best:
        bench.declare(own | Declaration(supports[best].declared.only, rival=best))
    bench.session.restart()


def _best_answering(bench: Bench, supports: dict[int, Support], probes: list[Trial]) -> int:
    """Other layouts are tried only to get an answer. Naming them is left to the diagnosis."""
    own = bench.declared
    others = [own | Declaration("", image, w, output) for output, image, w in FEWER_AXES]
    for layouts in (own, *others):
        merits = {}
        for number in supports:
            trials = _asked(bench, replace(layouts, rival=number), probes)
            if any(trial.outcome.died for trial in trials):
                return 0
            right = sum(not trial.failed and not trial.skipped for trial in trials)
            merits[number] = _answered(trials), _well_shaped(trials), right
        if any(merits[best := max(merits, key=merits.__getitem__)]):
            return best
    return 0


def _plan(bench: Bench, size: int, kernel: int, stride: int, padding: str) -> Plan | None:
    domain, bundles = bench.domain, bench.op.bundles
    wanted: Plan = {"padding": padding, "data": domain.choices["data"][0]}
    for bundle, value in ("size", size), ("kernel", kernel), ("strides", stride):
        wanted |= dict.fromkeys(bundles[bundle], value)
    if size == kernel:  # Then every order of the axes gives the same shapes.
        wanted |= {name: size for name in ("channels", "filters") if name in domain.simplest}
    return domain.fit(domain.simplest | wanted)


def _asked(bench: Bench, declared: Declaration, probes: list[Trial]) -> list[Trial]:
    """Runs the probes under another declaration, without the cost of building its domain."""
    own, timeout, name = bench.declared, bench.timeout, bench.op.name
    bench.session.declared[name], bench.timeout = declared, min(timeout, _SECONDS)
    trials: list[Trial] = []
    while len(trials) < len(probes) and not any(trial.outcome.died for trial in trials):
        trials += bench.run_some(probes[len(trials) :])
    bench.session.declared[name], bench.timeout = own, timeout
    return trials


def _answered(trials: list[Trial]) -> int:
    return sum(trial.verdict.kind != "raises" for trial in trials)


def _well_shaped(trials: list[Trial]) -> int:
    return sum(trial.verdict.kind not in ("raises", "shape") for trial in trials)
