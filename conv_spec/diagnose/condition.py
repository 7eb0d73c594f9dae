"""Infers when a fault shows, such as `channels>32 and channels%8!=0`, by probing around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from conv_spec.case import Columns, Plan
from conv_spec.conditions import Term, describes, entry_names
from conv_spec.diagnose.neighbours import Neighbours
from conv_spec.ops import Op
from conv_spec.runner import Bench, Trial
from conv_spec.runner.shrink import READABLE

ROUNDS, NEAR_PROBES, FAR_PROBES, PROBES_PER_TERM = 4, 70, 20, 14
REMEMBERED_FAILURES = 1000
# A few failures may belong to another fault. More than this share refute a term.
STRAY_SHARE = 0.02
MOST_TERMS, LEAST_EXCLUDED, FEW_PROBES = 5, 3, 60
# Terms of at least this weight, which are on a call's own sizes and parameters, are tried first.
PLAIN = 0.84
OBVIOUS = ("size>1", "out_size>1", "inputs>1", "outputs>1", "kernel!=size")
MODULI = (2, 4, 8, 16, 32, 64, 3)
COMPARED = (
    ("height", "width"),
    ("kernel_h", "kernel_w"),
    ("stride_h", "stride_w"),
    ("dilation_h", "dilation_w"),
    ("pad_top", "pad_bottom"),
    ("pad_left", "pad_right"),
    ("pad_top", "pad_left"),
    ("channels", "filters"),
    ("groups", "channels"),
    ("strides", "kernel"),
    ("kernel", "size"),
    ("pads", "kernel"),
)


@dataclass
class Condition:
    """Terms that hold for every failure that was counted, and the plans that they came from."""

    op: Op
    shapes: list[Term] = field(default_factory=list)
    recipes: tuple[str, ...] = ()
    """The data that shows the fault, if plain integers do not."""
    counted: list[Plan] = field(default_factory=list)
    probed: list[Plan] = field(default_factory=list)
    passing: list[Plan] = field(default_factory=list)
    has_cause: bool = False

    @property
    def terms(self) -> list[Term]:
        # Next to a named cause, it goes without saying that a single pixel can hide it.
        shapes = [term for term in self.shapes if not (self.has_cause and str(term) in OBVIOUS)]
        return shapes + [Term("data", "=", self.recipes)] * bool(self.recipes)

    def suggests(self, plan: Plan) -> bool:
        """Whether a failure on this plan could be the same fault."""
        special = not self.recipes or plan["data"] not in READABLE
        return special and describes(self.shapes, self.op, plan)

    def admit(self, plan: Plan) -> None:
        """Makes the terms true of one more failure."""
        if self.recipes and plan["data"] not in self.recipes:
            self.recipes = () if plan["data"] in READABLE else (*self.recipes, plan["data"])
        self.counted += [plan] * (len(self.counted) < REMEMBERED_FAILURES)
        if describes(self.shapes, self.op, plan):
            return
        if self.counted[-1] is plan:
            self.learn()
        else:
            self.shapes = [term for term in self.shapes if term.describes(self.op, plan)]

    def learn(self) -> None:
        self.shapes = separate(self.op, self.counted, self.probed, self.passing)


def infer_condition(
    bench: Bench, smallest: Trial, shows: Callable[[Trial], bool], has_cause: bool
) -> tuple[Condition, list[Trial]]:
    """Where the fault `shows`, and the probes in which it did."""
    op, near, bench.spent = bench.op, Neighbours(bench.domain, smallest.plan), 0
    found, showing = Condition(op, counted=[smallest.plan], has_cause=has_cause), [smallest]
    found.counted += [trial.plan for trial in bench.probe(near.mirrored()) if shows(trial)]
    plans = near.along_each_entry()
    for remaining in range(ROUNDS, 0, -1):
        # Each round may use its share of what is left, so that dear probes still refine.
        limit = bench.spent + (1 - bench.spent) / min(remaining, 2)
        for trial in bench.probe(plans):
            if shows(trial):
                showing.append(trial)
                found.probed.append(trial.plan)
            elif not trial.failed and not trial.skipped:
                found.passing.append(trial.plan)
            if bench.spent > limit:
                break
        found.learn()
        terms, starts = found.shapes, found.probed or found.counted
        plans = [plan for term in terms for plan in _against(term, terms, near, starts)]
        plans += [
            *islice(near.around(starts), NEAR_PROBES),
            *(near.far() for _ in range(FAR_PROBES)),
        ]
    found.recipes = _recipes(bench, smallest, shows)
    return found, showing


def _against(term: Term, terms: list[Term], near: Neighbours, starts: list[Plan]) -> list[Plan]:
    """Plans that break one term and keep the others. If one of them fails, the term is wrong."""
    op = near.domain.op
    entries = [name for t in term.per_axis(op) for name in (t.name, t.other) if name]
    breaking = (
        plan
        for plan in near.around(starts, entries)
        if all(bool(other.describes(op, plan)) != (other is term) for other in terms)
    )
    return list(islice(breaking, PROBES_PER_TERM))


def separate(op: Op, sure: list[Plan], probed: list[Plan], passing: list[Plan]) -> list[Term]:
    """Few terms that hold for the `sure` failures and nearly all others, and for few passes."""
    failing = sure + probed
    if not passing:
        return []
    inside, outside = Columns(failing), Columns(passing)
    excludes = {
        term: (~np.asarray(term.describes(op, outside), bool), weight)
        for term, weight in _candidates(op, inside, len(sure))
        if (holds := np.asarray(term.describes(op, inside))).ndim
        and holds[: len(sure)].all()
        and (~holds).sum() <= STRAY_SHARE * len(failing)
    }
    # Where probes were cheap, a term that rules out only a few of them may be chance.
    least = LEAST_EXCLUDED if len(passing) > FEW_PROBES else 1
    terms: list[Term] = []
    left = np.ones(len(passing), bool)
    for least_weight in (PLAIN, 0):
        open_to = {t: pair for t, pair in excludes.items() if pair[1] >= least_weight}
        while open_to:
            best = max(open_to, key=lambda t: (open_to[t][0] & left).sum() * open_to[t][1])
            if (open_to[best][0] & left).sum() < max(least, 0.05 * left.sum()):
                break
            terms.append(best)
            left &= ~open_to[best][0]

    def own_share(term: Term) -> float:
        others = [excludes[other][0] for other in terms if other is not term]
        alone = excludes[term][0] & ~np.any(others, axis=0).astype(bool)
        return float(alone.sum() * min(excludes[term][1] / PLAIN, 1) + excludes[term][1] / 100)

    while terms and (own_share(min(terms, key=own_share)) < least - 0.5 or len(terms) > MOST_TERMS):
        terms.remove(min(terms, key=own_share))
    return sorted(terms, key=lambda term: _reading_order(op, term))


def _candidates(op: Op, failing: Plan, sure: int) -> Iterator[tuple[Term, float]]:
    """Terms that the first failing plan suggests. A plainer one has more weight."""
    names = [name for name in entry_names(op) if name in failing and name not in ("data", "work")]
    for name in (*op.bundles, *names):
        entries = op.bundles.get(name, (name,))
        is_free = entries[0] in op.simplest and not name.startswith("pad")
        weight = 1.0 if is_free else 0.5 if name in ("inputs", "outputs") else 0.8
        values = np.array([failing[entry] for entry in entries])
        first = values[0, 0].item()
        if isinstance(first, str):
            yield Term(name, "=", (first,)), 1.0
            for word in op.choices.get(name, ("contiguous",)):
                yield Term(name, "!=", (word,)), 0.9
            continue
        yield Term(name, "=", (first,)), weight * (0.99 if name not in op.optional else 1.01)
        if isinstance(first, float) or len(op.choices.get(name, ())) > 2:
            yield Term(name, "!=", (op.simplest[name],)), weight
            continue
        largest = np.sort(values.max(axis=0))
        strays = int(STRAY_SHARE * len(largest))
        yield (
            Term(name, ">", (int(min(largest[strays], values[:, :sure].max(axis=0).min())) - 1,)),
            weight,
        )
        yield Term(name, "<", (int(largest[-1]) + 1,)), weight * 0.5
        if name.startswith("pad"):
            continue
        for modulus in (2,) if name.startswith(("kernel", "stride", "dilation")) else MODULI:
            if largest[-1] < modulus:  # It would only be an upper limit in disguise.
                continue
            yield Term(name, "!=", (0,), modulus=modulus), weight * 0.9
            yield Term(name, "=", (first % modulus,), modulus=modulus), weight * 0.85
        if name in op.bundles:
            yield Term(name, "!=", (1,), modulus=2), weight * 0.85
    for name, other in COMPARED:
        widths = {len(op.bundles.get(word, "-")) for word in (name, other)}
        if len(widths) == 1 and {name, other} <= {*op.bundles, *names}:
            yield from ((Term(name, sign, other=other), 0.8) for sign in ("!=", "=", ">", "<"))


def _recipes(bench: Bench, smallest: Trial, shows: Callable[[Trial], bool]) -> tuple[str, ...]:
    if smallest.plan["data"] in READABLE:
        return ()
    recipes, bench.spent = bench.domain.choices["data"], 0
    plans = [smallest.plan | {"data": name, "seed": n} for n in range(6) for name in recipes]
    showing = {smallest.plan["data"], *(t.plan["data"] for t in bench.probe(plans) if shows(t))}
    return () if "integers" in showing else tuple(name for name in recipes if name in showing)


def _reading_order(op: Op, term: Term) -> tuple[bool, int, bool]:
    order = ["padding", "strides", "dilations", *op.bundles, *entry_names(op)]
    return term.name != "padding", order.index(term.name), bool(term.modulus)
