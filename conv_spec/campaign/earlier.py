"""Findings of earlier runs: reported at once if they still fail, and diagnosed only if need be."""

from collections.abc import Iterable

from conv_spec.campaign.examiner import Examiner
from conv_spec.case import Case


def try_earlier(examiner: Examiner, cases: Iterable[Case]) -> None:
    """Leaves those that still fail as the examiner's drafts."""
    bench = examiner.bench
    for case in filter(bench.takes, cases):
        if bench.hasty or not (trial := bench.replayed(case)).failed:
            continue
        examiner.drafts.append((case, examiner.draft(trial, case)))
        examiner.send()
        if trial.ran_away or not bench.session.restarts_quickly:
            break
    bench.session.restart()


def settle_earlier(examiner: Examiner) -> None:
    """Diagnoses the drafts that this run's own findings do not account for."""
    bench, ledger = examiner.bench, examiner.ledger
    while examiner.drafts:
        case, draft = examiner.drafts[0]
        known = [examiner.finding(fault).case.id for fault in ledger.faults]
        if not examiner.finished and draft.case.id not in known and bench.takes(case):
            trial = bench.replayed(case)
            if ledger.is_new(trial) and not ledger.history:
                examiner.investigate(trial)
        del examiner.drafts[0]
        examiner.send()
