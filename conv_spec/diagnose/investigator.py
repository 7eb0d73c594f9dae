"""Groups an op's failures by fault, and diagnoses each new one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from conv_spec.case import Call, Plan
from conv_spec.conditions import describes, parse
from conv_spec.diagnose.accepted import Accepted
from conv_spec.diagnose.causes import names
from conv_spec.diagnose.condition import Condition, infer_condition
from conv_spec.diagnose.deviations import Deviation
from conv_spec.diagnose.diagnosis import Diagnosis
from conv_spec.diagnose.evidence import Evidence, Fit, Hypothesis
from conv_spec.diagnose.inquiry import Inquiry, accepting_declaration, evidence_of, likeness
from conv_spec.diagnose.place import locate
from conv_spec.diagnose.relayout import find_layouts, layout_causes
from conv_spec.runner import Bench, Trial
from conv_spec.runner.shrink import READABLE, Predicate, shrink, shrink_history

MOST_FAULTS = 6
# Once a fault is known to kill the worker, this many more deaths end the search for it.
DEATHS_BEFORE_AVOIDING, MOST_RUNAWAYS = 20, 12
# With a history fault known, this many other failures are still tried in a fresh process.
RECHECKS = 25


class Investigator:
    def __init__(
        self, bench: Bench, deviations: Sequence[Deviation] = (), accepted: Sequence[Accepted] = ()
    ) -> None:
        self.bench, self.op = bench, bench.op
        self.deviations = deviations
        self.accepted = [entry for entry in accepted if entry.concerns(self.op.name)]
        self.faults: list[Diagnosis] = []
        self.known: dict[str, Diagnosis] = {}
        self.mishaps: list[str] = []
        """Deaths that came from outside, or stalls, which say nothing about the kernel."""
        self._mistakes: Hypothesis = ()
        self._candidates: list[str] = []
        self._layouts: Hypothesis | None = None
        self._rechecks = RECHECKS

    @property
    def hopeless(self) -> bool:
        """Whether more cases could show nothing new."""
        runaways = sum(fault.count for fault in self.faults if fault.trial.ran_away)
        return len(self.faults) >= MOST_FAULTS or runaways >= MOST_RUNAWAYS

    def avoids(self, plan: Plan) -> bool:
        """Whether a case would only kill the worker again, in a way that is already known."""
        if any(known.corrupts and known.covers(self.op.name, plan) for known in self.deviations):
            return True
        deaths = DEATHS_BEFORE_AVOIDING if self.bench.session.restarts_quickly else 0
        return any(
            (fault.trial.ran_away or fault.count > deaths) and describes(fault.terms, self.op, plan)
            for fault in (*self.faults, *self.known.values())
            if fault.trial.outcome.died and fault.kind != "history"
        )

    def owns(self, trial: Trial) -> bool:
        """Whether a failure belongs to a fault that is already known."""
        return not self._is_new(trial) or any(fault.kind == "history" for fault in self.faults)

    def count(self, trial: Trial) -> bool:
        """Counts a failure toward a fault that is already known. False if there is none."""
        fault, reproduced = self._owner(trial)
        if fault:
            fault.count += 1
            fault.explained += reproduced
            if fault.condition and fault.known_as not in self.known:
                fault.condition.admit(trial.plan)
        return fault is not None

    def investigate(self, trial: Trial, later_calls: int = 0) -> None:
        """Diagnoses a new failure, after which the worker has run `later_calls` more."""
        bench = self.bench
        earlier = list(bench.session.history)[: -1 - later_calls]
        # Waiting out a runaway a second time would prove no more, unless it was a stall.
        bench.hasty = trial.ran_away
        again = bench.alone(trial)
        if not again.failed:
            self._history(trial, earlier)
        elif self._layouts is not None or not self._relayout(again):
            self._diagnose(again)
            if trial.ran_away:
                self._restate_runaway(self.faults[-1], trial)
        bench.hasty = any(fault.trial.ran_away for fault in self.faults)
        bench.session.restart()

    def note(self, trial: Trial, earlier: Sequence[Trial] = ()) -> None:
        """Records a failure as it is."""
        kind = "history" if earlier else trial.verdict.kind
        assert kind
        self.faults.append(Diagnosis(kind, trial, self.bench.declared, [t.call for t in earlier]))

    def _owner(self, trial: Trial) -> tuple[Diagnosis | None, bool]:
        """The fault that a failure belongs to, and whether its causes reproduce the output."""
        if known := self._known(trial):
            return known, True
        if self._mistakes:
            seen = evidence_of(self.bench, trial)
            reproduced = seen.accounted_for_by(self._mistakes)
            # On extreme data a kernel's own overflow and rounding can hide the likeness.
            if reproduced or trial.plan["data"] not in READABLE or not trial.generated:
                active = set(self._active(seen) or self._active_on_integers(trial))
                owners = [fault for fault in self.faults if active & set(fault.variants)]
                if owners and active <= {v for fault in owners for v in fault.variants}:
                    return min(owners, key=lambda fault: bool(fault.known_as)), reproduced
                if reproduced and active:
                    return None, False
        for fault in self.faults:
            alike = fault.trial.family == trial.family and not fault.variants
            alike &= (fault.kind, trial.verdict.kind) != ("precision", "value")
            near = alike and (not fault.condition or fault.condition.suggests(trial.plan))
            if fault.kind == "history":
                if self._rechecks <= 0:
                    return fault, False
            elif alike and (trial.ran_away or near):
                return fault, False
        return None, False

    def _known(self, trial: Trial) -> Diagnosis | None:
        for deviation in self.deviations:
            if deviation.matches(trial, self.bench.arithmetic):
                return self._known_as(deviation.id, trial, deviation.when, deviation.what)
        for entry in self.accepted:
            if not entry.cause and describes(parse(entry.when), self.op, trial.plan):
                return self._known_as(str(entry), trial, entry.when, entry.reason)
        return None

    def _known_as(self, name: str, trial: Trial, when: str, note: str) -> Diagnosis:
        if name not in self.known:
            assert trial.verdict.kind
            fault = Diagnosis(trial.verdict.kind, trial, self.bench.declared, count=0)
            condition = Condition(self.op, parse(when))
            self.known[name] = replace(fault, condition=condition, notes=[note], known_as=name)
        return self.known[name]

    def _active(self, seen: Evidence) -> Hypothesis:
        """The known mistakes that bear on this call's output."""
        active = self._mistakes
        for variant in self._mistakes:
            fewer = tuple(other for other in active if other != variant)
            same_fit = seen.fit(fewer) is seen.fit(self._mistakes)
            if same_fit and (
                seen.fit(fewer) is Fit.REPRODUCES or not seen.separates(active, fewer)
            ):
                active = fewer
        return active

    def _active_on_integers(self, trial: Trial) -> Hypothesis:
        twin = evidence_of(self.bench, self.bench.trial(trial.plan | {"data": "integers"}))
        return tuple(variant for variant in self._mistakes if twin.separates((variant,), ()))

    def _is_new(self, trial: Trial) -> bool:
        if not trial.failed:
            return False
        fault, _ = self._owner(trial)
        return fault is None or fault.kind == "history"

    def _smallest(self, trial: Trial, fails: Predicate) -> Trial:
        """Shrinks in a warm worker, and keeps the result only if a fresh one agrees."""
        smallest = shrink(self.bench, trial, fails)
        return smallest if smallest is trial or self.bench.alone(smallest).failed else trial

    def _history(self, trial: Trial, earlier: list[Callable[[], Call]]) -> None:
        if known := next((fault for fault in self.faults if fault.kind == "history"), None):
            known.count, self._rechecks = known.count + 1, self._rechecks - 1
            return
        found = shrink_history(self.bench, trial, earlier)
        from_outside = any(name in trial.outcome.message for name in ("SIGKILL", "SIGTERM"))
        if not found and (trial.ran_away or from_outside):
            self.mishaps.append(
                f"a worker {trial.outcome.message}, but not when the call was repeated"
            )
            return
        calls, failing = found or ([], trial)
        note = "it passes as the first call of a process, and fails after the earlier calls"
        if not found:
            note = (
                "it failed once and passed when repeated: look for a race or uninitialised memory"
            )
        self.faults.append(Diagnosis("history", failing, self.bench.declared, calls, notes=[note]))

    def _relayout(self, trial: Trial) -> bool:
        bench, own, self._layouts = self.bench, self.bench.declared, ()
        if not (found := find_layouts(bench)):
            return False
        smallest = self._smallest(trial, lambda other: other.family == trial.family)
        assert smallest.verdict.kind
        causes = tuple(layout_causes(bench, own, found))
        note = f"the rest of the check ran with {' '.join(found.options(own))}"
        self.faults.append(
            Diagnosis(smallest.verdict.kind, smallest, own, [], causes, notes=[note])
        )
        self._layouts = causes
        bench.declare(found)
        return True

    def _diagnose(self, trial: Trial) -> None:
        bench = self.bench

        def alike(other: Trial) -> bool:
            return other.family == trial.family and self._is_new(other)

        smallest = self._smallest(trial, alike)
        if not smallest.ran_away and not self._reproduced(smallest):
            found = Inquiry(bench, smallest, self._mistakes).causes()
            self._mistakes, self._candidates = found.variants, found.candidates
        if not self._reproduced(smallest) and self._reproduced(trial):
            smallest = trial
        variants: Hypothesis = ()
        if self._reproduced(smallest):
            smallest = self._smallest(smallest, lambda t: self._is_new(t) and self._reproduced(t))
            variants = self._active(evidence_of(bench, smallest))
        if names(variants) == ["reduced-precision"]:
            smallest = self._imprecise(smallest)

        def shows(other: Trial) -> bool:
            if not variants:
                return alike(other) and not self._reproduced(other)
            seen = evidence_of(bench, other) if other.failed else None
            fits = seen and seen.accounted_for_by(self._mistakes)
            return bool(seen and fits and set(variants) <= set(self._active(seen)))

        assert smallest.verdict.kind
        fault = Diagnosis(smallest.verdict.kind, smallest, bench.declared, variants=variants)
        fault.layouts, fault.explained = self._layouts or (), int(bool(variants))
        showing = [smallest]
        if smallest.generated:
            fault.condition, showing = infer_condition(bench, smallest, shows, bool(variants))
            fault.where = locate(self.op, showing)
        self._annotate(fault, showing)
        self.faults.append(fault)

    def _restate_runaway(self, fault: Diagnosis, first: Trial) -> None:
        """Only the first run was given the time to show whether it hangs or allocates."""
        assert first.verdict.kind
        fault.kind, fault.trial = first.verdict.kind, replace(fault.trial, verdict=first.verdict)
        if fault.kind == "hang":
            fault.notes.append("if it is only slow, raise --timeout")

    def _imprecise(self, trial: Trial) -> Trial:
        """A narrow type can also overflow, but its lost bits say more."""
        plans = [trial.plan | {"data": "real", "seed": seed} for seed in range(8)]
        trials = self.bench.run(map(self.bench.trial, filter(self.bench.domain.admits, plans)))
        return next((t for t in (trial, *trials) if t.verdict.kind == "precision"), trial)

    def _reproduced(self, trial: Trial) -> bool:
        known = self._mistakes
        return bool(known) and evidence_of(self.bench, trial).accounted_for_by(known)

    def _annotate(self, fault: Diagnosis, showing: list[Trial]) -> None:
        bench, causes = self.bench, names(fault.variants)
        if causes:
            fault.candidates = self._candidates
        elif like := likeness(bench, showing, self._mistakes):
            fault.notes.append(like)
        if fault.kind == "precision" and (
            option := accepting_declaration(bench.arithmetic, showing)
        ):
            fault.notes.append(f"if this precision is meant, declare it with {option}")
        for mistake, words in fault.variants:
            if mistake.fixes in bench.scope.untaken:
                fault.notes.append(
                    f"it takes no {mistake.fixes}, and another fixed value explains this: "
                    f'if that is meant, say so with --only "{words.partition(",")[0]}"'
                )
        entries = [
            entry
            for entry in self.accepted
            if entry.cause in causes and describes(parse(entry.when), self.op, fault.trial.plan)
        ]
        if causes and {entry.cause for entry in entries} == set(causes):
            fault.known_as = "; ".join(map(str, entries))
            fault.notes += [entry.reason for entry in entries if entry.reason]
