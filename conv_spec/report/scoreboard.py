"""The scoreboard page: each framework by op, and each deviation with the script that shows it."""

from collections.abc import Sequence
from typing import NamedTuple

from conv_spec.arithmetic import Arithmetic
from conv_spec.campaign.results import Report
from conv_spec.diagnose.deviations import Deviation
from conv_spec.ops import OPS

SCRIPTS = "scoreboard"
BROKEN, SILENT = "Broken promises", "Where the documentation is silent"
UNSCRIPTED = "Others that check accepts, with no script"
GROUPS = BROKEN, SILENT, UNSCRIPTED
INTRODUCTION = """\
# Scoreboard

Where the frameworks leave [the spec](spec.md). This page and its scripts are written by:

```sh
{command}
```

It ran on {machine}. **{broken} deviations break the framework's own documentation** and were
confirmed by running their scripts. Another {silent} were confirmed where the documentation is
silent; those are differences, not bugs. `conv-spec check` lets each of them pass, and `--strict`
does not. [Frameworks](frameworks.md) describes the targets and what each refuses.

In the tables, a number is a deviation below, `ok` is none, `-` is an op that the target lacks or
refuses, and **new** is a failure that no deviation explains. `*` marks one that is intermittent or
depends on the processor. Under other settings, only int8 ops and
those that have a deviation there are checked.
"""


class Column(NamedTuple):
    """A check of one framework, with its defaults or with the `options` that a deviation needs."""

    report: Report
    dtype: str = "float32"
    options: str = ""

    def is_subject_to(self, deviation: Deviation, op: str) -> bool:
        return deviation.applies(op, self.report.settings, Arithmetic(self.dtype))


class Entry(NamedTuple):
    target: str
    deviation: Deviation
    script: str
    seen: str | None
    """How the script failed. None if it did not."""

    @property
    def group(self) -> str:
        return UNSCRIPTED if not self.script else BROKEN if self.deviation.promise else SILENT

    @property
    def file(self) -> str:
        return f"{SCRIPTS}/{self.deviation.id.replace('-', '_')}.py"


def scoreboard_page(
    columns: Sequence[Column], entries: Sequence[Entry], command: str, machine: str
) -> str:
    groups = {title: [entry for entry in entries if entry.group == title] for title in GROUPS}
    ordered = [entry for group in groups.values() for entry in group]
    broken, silent = (sum(e.seen is not None for e in groups[title]) for title in (BROKEN, SILENT))
    parts = [INTRODUCTION.format(command=command, machine=machine, broken=broken, silent=silent)]
    for title, with_options in [("With default settings", False), ("With other settings", True)]:
        if chosen := [column for column in columns if bool(column.options) == with_options]:
            parts += [f"## {title}\n", _table(chosen, ordered)]
    parts += _roundings(columns)
    for title, group in groups.items():
        parts += [f"## {title}\n"] * bool(group)
        parts += [_section(ordered.index(entry) + 1, entry) for entry in group]
    return "\n".join(parts)


def _table(columns: Sequence[Column], entries: Sequence[Entry]) -> str:
    rows = [
        ["op", *[f"{c.report.target} {c.options and f'`{c.options}`'}".strip() for c in columns]],
        ["---"] * (len(columns) + 1),
        ["version", *[column.report.version for column in columns]],
        *[
            [op, *[_cell(column, op, entries) for column in columns]]
            for op in OPS
            if any(op in column.report.ops for column in columns)
        ],
        ["cases", *[f"{sum(op.cases for op in c.report.ops.values()):,}" for c in columns]],
    ]
    return _markdown(rows)


def _roundings(columns: Sequence[Column]) -> list[str]:
    found = {
        f"{c.report.target} {_settings(c.report)}": own
        for c in columns
        if (
            own := {
                k: it for k, op in c.report.ops.items() if (it := op.conventions.get("rounding"))
            }
        )
    }
    ops = [op for op in OPS if any(op in own for own in found.values())]
    rows = [["path", *ops], ["---"] * (len(ops) + 1)]
    rows += [[path, *[own.get(op, "-") for op in ops]] for path, own in found.items()]
    heading = "## int8 roundings\n\nAs found by each check. [int8](int8.md) defines the names.\n"
    return [heading, _markdown(rows)] * bool(found)


def _settings(report: Report) -> str:
    return " ".join(f"`{name}={value}`" for name, value in report.settings.items())


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(column: Column, op: str, entries: Sequence[Entry]) -> str:
    result = column.report.ops.get(op)
    if result is None or result.status == "skipped":
        return "-"
    marks = ["**new**"] * any(not finding.known for finding in result.findings)
    for number, (target, deviation, _, _) in enumerate(entries, 1):
        if target == column.report.target and column.is_subject_to(deviation, op):
            marks.append(f"[{number}](#{number}-{deviation.id})" + "\\*" * deviation.intermittent)
    return ", ".join(marks) or ("ok" if result.status == "pass" else result.status)


def _section(number: int, entry: Entry) -> str:
    deviation, call = entry.deviation, entry.deviation.call()
    limits = [*deviation.dtypes, *map("=".join, deviation.settings.items())]
    shapes = [f"{name} {'x'.join(map(str, v.shape))}" for name, v in call.operands.items()]
    params = [f"`{name}={value}`" for name, value in call.params.items()]
    lines = [
        f"### {number}. {deviation.id}\n\n{deviation.what}\n",
        f"- Affects {', '.join(deviation.ops)}: `{deviation.when}`"
        + (f" ({', '.join(limits)})." if limits else "."),
        f"- Minimal case, in the spec's layout: {call.op} of {', '.join(shapes + params)}.",
    ]
    if deviation.link:
        lines += [f"- [The documentation]({deviation.link}): {deviation.promise or 'silent.'}"]
    if entry.seen is not None:
        lines += [f"- [The script]({entry.file}) fails:\n\n```text\n{entry.seen}\n```"]
    elif entry.script:
        lines += [
            f"- [The script]({entry.file}) did not fail on this machine, so it is not counted."
        ]
    return "\n".join(lines) + "\n"
