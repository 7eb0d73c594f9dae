"""Runs a campaign with a progress bar, and writes its report however it ends."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import NoReturn

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from conv_spec.campaign.campaign import Campaign
from conv_spec.campaign.results import Finding, Report
from conv_spec.campaign.settings import Settings
from conv_spec.cli.output import emit, emit_json, is_stdout
from conv_spec.errors import UsageError
from conv_spec.files import cache_folder
from conv_spec.report import ci
from conv_spec.report.text import report_text

STYLES = {
    r"\bFAIL\b": "bold red",
    r"\bPASS\b|(?<=  )pass\b": "green",
    r"\bKNOWN\b|INCOMPLETE|NO VERDICT|(?m:^stale)": "yellow",
    r"(?<=\n  cause   )[\w-]+:": "bold",
}


@dataclass
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    html: Path | None = None

    def __post_init__(self) -> None:
        """A path that cannot be written is refused before a long run, not after it."""
        for path in filter(None, vars(self).values()):
            blocked = next(place for place in (path, *path.parents) if place.exists())
            if not is_stdout(path) and blocked.is_dir() == (blocked == path):
                what = "a folder" if blocked == path else "not a folder"
                raise UsageError(f"cannot write {path}: {blocked} is {what}")

    def finish(self, report: Report) -> NoReturn:
        if not any(map(is_stdout, vars(self).values())):
            text = Text(report_text(report))
            for pattern, style in STYLES.items():
                text.highlight_regex(pattern, style)
            Console().print(text, soft_wrap=True)
        if self.json:
            emit_json(self.json, report)
        if self.junit:
            emit(self.junit, ci.junit_xml(report))
        if self.markdown:
            emit(self.markdown, ci.markdown(report))
        if self.html:
            from conv_spec.report.html import check_html

            emit(self.html, check_html(report))
        raise typer.Exit(report.exit_status)


def run(settings: Settings) -> Report:
    # Otherwise Hypothesis leaves a .hypothesis folder wherever the command is run.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, began = progress.add_task("loading", total=None), monotonic()
    announced: set[str] = set()

    def show(campaign: Campaign, new: list[Finding]) -> None:
        weights = [loaded.weight for loaded in campaign.loaded.values()]
        share = (monotonic() - began) / settings.seconds if settings.seconds else 0.0
        if total := sum(filter(None, weights)):
            share = max(share, campaign.done_weight / total)
        progress.update(task, description=f"{campaign.cases:,} cases", total=1, completed=share)
        for finding in new:
            if not finding.known and (op := finding.case.op) not in announced:
                announced.add(op)
                console.print(Text(f"found  {op}: {finding.message}"), soft_wrap=True)

    campaign = Campaign(settings, show)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress:
            return campaign.run()
    except KeyboardInterrupt:
        return campaign.report("the run was interrupted")
    finally:
        # A second signal must not cut the report short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdout.flush()
