"""Finds out, before a check, which of several legitimate conventions a kernel follows."""

from conv_spec.declaration import Declaration
from conv_spec.runner.argument_forms import settle_forms
from conv_spec.runner.bench import Bench
from conv_spec.runner.int8_rounding import settle_rounding


def settle_conventions(bench: Bench) -> None:
    settle_forms(bench)
    settle_rank(bench)
    settle_rounding(bench)


def settle_rank(bench: Bench) -> None:
    """A function written for rows alone, or images alone, is given only those."""
    domain, ranks = bench.domain, bench.domain.choices.get("rank", ())
    if len(ranks) < 2 or bench.session.description.ops[bench.op.name].takes is None:
        return
    wanted = {"height": 2, "width": 3, "channels": 4, "filters": 5, "data": "integers"}
    base = domain.simplest | {k: v for k, v in wanted.items() if k in domain.simplest}
    plans = [plan for rank in ranks if (plan := domain.fit(base, rank=rank))]
    trials = bench.run(map(bench.trial, plans))
    taken = [trial for trial in trials if trial.verdict.kind not in ("raises", "shape")]
    if any(trial.failed for trial in taken):  # The check must see a fault of the first call too.
        bench.session.restart()
    if len(plans) > len(taken) == 1:
        rank = taken[0].plan["rank"]
        bench.declare(bench.declared | Declaration(f"rank={rank}"))
        bench.notes.append(f"it takes only inputs with {rank} axes, so it was given only those")
