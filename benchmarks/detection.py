"""How many planted faults a check catches, and how soon: `python -m benchmarks.detection`."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import conv_spec
from benchmarks import plain_replay
from benchmarks.fault_sets import FAULT_SETS, Planted
from conv_spec.campaign.settings import STAGES
from conv_spec.corpus import write_cases
from conv_spec.corpus.library import shipped
from conv_spec.files import write_atomically
from conv_spec.runner import Session
from conv_spec.targets import resolve

# A few mutants never return, and a shorter wait for them changes no verdict.
UNTIL_CAUGHT = {"stop_at_first": True, "diagnose": False, "findings": None, "timeout": 2}


class Catch(NamedTuple):
    cases: int
    seconds: float
    """From the call of `check` to its return, the start of the worker included."""
    stage: str = "random"
    """A catch in an earlier stage is the same for every seed."""
    message: str = ""


Catches = list[Catch | None]


def first_catch(planted: Planted, seed: int = 0, **options) -> Catch | None:
    target, began = planted.target(), time.perf_counter()
    report = conv_spec.check(target, op=planted.op, seed=seed, **UNTIL_CAUGHT | options)
    tally, seconds = report.ops.get(planted.op), time.perf_counter() - began
    if not tally or tally.status != "fail":
        return None
    stage = max(tally.stages, key=STAGES.index)
    return Catch(tally.first_failure, seconds, stage, tally.findings[0].message)


@cache
def on_each_seed(planted: Planted, seeds: range, **options) -> Catches:
    first = first_catch(planted, seeds[0], **options)
    if first and first.stage != "random":
        return [first] * len(seeds)
    return [first, *[first_catch(planted, seed, **options) for seed in seeds[1:]]]


def without_corpus(planted: Planted, seeds: range) -> Catches:
    return on_each_seed(planted, seeds, stages=("sweep", "random"))


def corpus_alone(planted: Planted, seeds: range) -> Catches:
    """A check starts with the corpus, so its own first catch tells."""
    first = on_each_seed(planted, seeds)[0]
    return [first if first and first.stage == "corpus" else None] * planted.stateless


def smoke_alone(planted: Planted, seeds: range) -> Catches:
    if not planted.stateless:
        return []
    with tempfile.TemporaryDirectory() as folder:
        write_cases(Path(folder, "smoke.json"), shipped(planted.op, tier="smoke"))
        return [first_catch(planted, stages=(), corpus=Path(folder))]


def plain_harness(planted: Planted, seeds: range) -> Catches:
    if planted.op != "conv2d":
        return []
    with Session(resolve(planted.target(), op=planted.op)) as session:
        found = [plain_replay.first_catch(session, seed) for seed in seeds]
    return [catch and Catch(*catch) for catch in found]


# Each gives a result for each seed, one if it takes no seed, or none if it does not apply.
METHODS: dict[str, Callable[[Planted, range], Catches]] = {
    "check": on_each_seed,
    "generated": without_corpus,
    "corpus": corpus_alone,
    "smoke": smoke_alone,
    "plain": plain_harness,
}


def row(title: str, results: dict[str, Catches]) -> str:
    """A line of the table, from each fault's catches."""
    by_seed = list(zip(*results.values(), strict=True))
    counts = [sum(map(bool, catches)) for catches in by_seed]
    caught = [catch for catches in by_seed for catch in catches if catch]
    medians = [median(c[field] for c in caught) if caught else float("nan") for field in (0, 1)]
    return (
        f"| {title} | {len(results)} | {', '.join(map(str, counts))} "
        f"| {min(counts) / len(results):.1%} | {medians[0]:.0f} | {medians[1]:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=FAULT_SETS, default=list(FAULT_SETS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="where to keep each fault's results")
    arguments = parser.parse_args()

    print("| Set, method | Faults | Caught, by seed | Worst seed | Median cases | Median seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    everything = {}
    for set_name in arguments.sets:
        faults = FAULT_SETS[set_name]()
        for method in arguments.methods:
            found = {f.name: METHODS[method](f, range(arguments.seeds)) for f in faults}
            everything[f"{set_name}, {method}"] = found = {k: v for k, v in found.items() if v}
            print(row(f"{set_name}, {method}", found), flush=True)
            if method == "check":  # The plain harness knows no other op.
                convs = {f.name: found[f.name] for f in faults if f.op == "conv2d"}
                print(row(f"{set_name}, check of conv2d", convs), flush=True)
            for name, catches in found.items():
                if not all(catches) and method not in ("plain", "smoke"):
                    print(f"{method} missed {name}", file=sys.stderr)
            if arguments.json:
                write_atomically(arguments.json, json.dumps(everything, indent=1))


if __name__ == "__main__":
    main()
