"""Asks a kernel further questions until the causes of a failure are settled."""

from dataclasses import replace
from itertools import islice

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Plan
from conv_spec.diagnose.causes import Explanation, search
from conv_spec.diagnose.evidence import Evidence, Fit, Hypothesis, Observation
from conv_spec.diagnose.neighbours import Neighbours
from conv_spec.diagnose.relayout import online_variants
from conv_spec.judge import judge
from conv_spec.runner import Bench, Trial

NEARBY, FAR, FRESH, ROUNDS = 70, 50, 24, 3
SEARCHED_PLANS = 250
# From the tightest on. Each is an option and its value.
LOOSER_ARITHMETIC = (
    ("accumulator", "float32"),
    ("algorithm", "winograd"),
    ("operands", "tfloat32"),
    ("operands", "float16"),
    ("accumulator", "float16"),
    ("operands", "bfloat16"),
    ("accumulator", "bfloat16"),
)


def evidence_of(bench: Bench, trial: Trial) -> Evidence:
    return Evidence(Observation(trial.call, trial.outcome.output), bench.arithmetic, trial.failed)


class Inquiry:
    """About one failure. A cause must reproduce fresh failures and agree with passing cases."""

    def __init__(self, bench: Bench, smallest: Trial, known: Hypothesis) -> None:
        self.bench, self.known = bench, known
        self.variants = online_variants(bench.op.name)
        self.smallest = evidence_of(bench, smallest)
        self.evidence = [self.smallest]
        self._near = Neighbours(bench.domain, smallest.plan)
        self._starts = [self._near.centre]

    def causes(self) -> Explanation:
        self.bench.spent = 0
        self._ask(list(islice(self._near.around(self._starts), NEARBY)))
        self._ask([self._near.far() for _ in range(FAR)])
        found = search(self.evidence, self.variants, self.known)
        for _ in range(ROUNDS):
            if found.variants == self.known:
                break
            tested = found
            self._ask(self._separating(found.variants, self.known, FRESH))
            for rival in found.rivals[:6]:
                self._ask(self._separating(found.variants, rival, 3))
            if (found := search(self.evidence, self.variants, self.known)) == tested:
                return found
        return found

    def _ask(self, plans: list[Plan]) -> None:
        for trial in self.bench.probe(plans):
            if not trial.skipped:
                self.evidence.append(evidence_of(self.bench, trial))
            if trial.failed:
                self._starts.append(trial.plan)

    def _separating(self, one: Hypothesis, other: Hypothesis, count: int) -> list[Plan]:
        """New plans for which two hypotheses predict different things."""
        nearby, plans = self._near.around(self._starts), []
        for number in range(SEARCHED_PLANS):
            plan = (next(nearby, None) if number % 2 else None) or self._near.far()
            if number % 5 == 4:
                plan["data"] = self._near.random.choice(self.bench.domain.choices["data"])
            if evidence_of(self.bench, self.bench.trial(plan)).separates(one, other):
                plans.append(plan)
                if len(plans) == count:
                    break
        return plans


def likeness(bench: Bench, showing: list[Trial], known: Hypothesis) -> str:
    """A mistake that gives the wrong outputs, although the kernel makes it only sometimes."""
    evidence = [evidence_of(bench, trial) for trial in showing[:40]]
    found = search(evidence, online_variants(bench.op.name), known)
    fits = sum(seen.fit(found.variants) is Fit.REPRODUCES for seen in evidence)
    if found.variants == known or fits < max(0.9 * len(evidence), 8):
        return ""
    new = [variant for variant in found.variants if variant not in known]
    return "where it fails, its outputs are as if " + " and ".join(map(str, new))


def accepting_declaration(arithmetic: Arithmetic, showing: list[Trial], named: list[str]) -> str:
    """An option under which all these imprecise outputs would pass, with a `named` type if any."""
    for option, value in sorted(LOOSER_ARITHMETIC, key=lambda pair: pair[1] not in named):
        looser = replace(arithmetic, **{option: value})
        if all(
            trial.outcome.output is not None and judge(trial.call, trial.outcome.output, looser).ok
            for trial in showing
            if trial.verdict.kind == "precision"
        ):
            return f"--{option} {value}"
    return ""
