"""Finds the forms in which a Python function wants its arguments, where its signature is silent."""

from dataclasses import replace

from conv_spec.case import Plan
from conv_spec.declaration import Declaration
from conv_spec.runner.bench import Bench, Trial
from conv_spec.targets.layouts import FEWER_AXES

# Size, kernel, stride and padding. Every form can express them, so that a fault on unequal
# strides or pads is never taken for a wish to have one int.
_PROBES = ((3, 3, 1, "SAME"), (1, 1, 1, "VALID"), (7, 3, 2, "SAME"), (4, 2, 2, "VALID"))
# A hang is proved later, at the full timeout.
_SECONDS = 3


def settle_forms(bench: Bench) -> None:
    """Only for a function that always raises. Another form could step around a partial fault."""
    own, usual = bench.declared, bench.session.description.ops[bench.op.name]
    if not usual.rivals:
        return
    probes = [bench.trial(plan) for probe in _PROBES if (plan := _plan(bench, *probe))]
    for probe in probes:
        if (kind := _asked(bench, own, [probe])[0].verdict.kind) != "raises":
            if kind:  # The fault may be in a process's first call, which the check must see.
                bench.session.restart()
            return
    if best := _best_rival(bench, len(usual.rivals), probes):
        bench.declare(own | Declaration(usual.rivals[best - 1].declared.only, rival=best))
    bench.session.restart()


def _best_rival(bench: Bench, count: int, probes: list[Trial]) -> int:
    """Other layouts are tried only to get an answer. Naming them is left to the diagnosis."""
    own = bench.declared
    others = [own | Declaration("", image, w, output) for output, image, w in FEWER_AXES]
    for layouts in (own, *others):
        merits = []
        for number in range(count + 1):
            trials = _asked(bench, replace(layouts, rival=number), probes)
            if any(trial.outcome.died for trial in trials):
                return 0
            kinds = [trial.verdict.kind for trial in trials if trial.outcome.output is not None]
            merits.append((len(kinds), -kinds.count("shape"), kinds.count(None)))
        if any(max(merits)):
            return merits.index(max(merits))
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
    own, bench.session.declared[bench.op.name] = bench.declared, declared
    trials: list[Trial] = []
    with bench.waiting_at_most(_SECONDS):
        while len(trials) < len(probes) and not any(trial.outcome.died for trial in trials):
            trials += bench.run_some(probes[len(trials) :])
    bench.session.declared[bench.op.name] = own
    return trials
