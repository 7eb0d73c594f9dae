"""Merges the reports of one seed's shards into one."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from conv_spec.campaign.results import Report, merge_ops
from conv_spec.errors import UsageError
from conv_spec.files import read_file

LARGEST_REPORT = 1 << 28


def read_report(path: Path) -> Report:
    content = read_file(path, LARGEST_REPORT)
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=Report)
    except (ValueError, msgspec.MsgspecError) as error:
        raise UsageError(f"{path} is not a report that `check --json` wrote: {error}") from error


def merge_shards(reports: Sequence[Report]) -> Report:
    """The result is complete only if every shard is there and is complete."""
    first = reports[0]
    for name in ("seed", "of_shards", "target", "settings", "strict"):
        # A shard that was stopped while loading does not know its target.
        values = {str(getattr(report, name)) for report in reports if report.target}
        if len(values) > 1:
            raise UsageError(
                f"these are not shards of one run: {name} is {' and '.join(sorted(values))}"
            )
    shards = sorted(shard for report in reports for shard in report.shards)
    if repeated := [a for a, b in pairwise(shards) if a == b]:
        raise UsageError(f"shard {repeated[0]} is given twice")
    missing = [str(shard) for shard in range(1, first.of_shards + 1) if shard not in shards]
    problems = [p for report in reports for p in report.problems if not p.startswith("no report")]
    problems += [f"no report of shard {', '.join(missing)}"] * bool(missing)
    merged = combine(reports)
    merged.shards, merged.problems, merged.complete = shards, problems, not problems
    merged.command = first.command.replace(f" --shard {first.shards[0]}/{first.of_shards}", "")
    return merged.concluded()


def combine(reports: Sequence[Report]) -> Report:
    """Adds up reports on one target."""
    names = {name: None for report in reports for name in report.ops}
    accepted: dict[str, list[str]] = {}
    for report in reports:
        accepted |= {entry: accepted.get(entry) or ops for entry, ops in report.accepted.items()}
    return msgspec.structs.replace(
        next((report for report in reports if report.target), reports[0]),
        ops={name: merge_ops([r.ops[name] for r in reports if name in r.ops]) for name in names},
        networks=sum(report.networks for report in reports),
        accepted=accepted,
        complete=all(report.complete for report in reports),
        problems=[problem for report in reports for problem in report.problems],
    ).concluded()
