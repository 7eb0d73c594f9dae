"""The cases that come with the package: one file for each op, cheapest case first."""

from pathlib import Path

import msgspec

from conv_spec.case import Case
from conv_spec.corpus.case_files import CaseFile
from conv_spec.corpus.selection import in_dtype
from conv_spec.corpus.stored import StoredCase
from conv_spec.errors import UsageError

DATA = Path(__file__).parent / "data"
TIERS = {
    "smoke": ("smoke",),
    "standard": ("smoke", "standard"),
    "large": ("large",),
    "all": ("smoke", "standard", "large"),
}


def in_tier(cases: list[StoredCase], tier: str) -> list[StoredCase]:
    if tier.lower() not in TIERS:
        raise UsageError(f"there is no tier {tier!r}. The tiers are: {', '.join(TIERS)}")
    return [case for case in cases if case.tier in TIERS[tier.lower()]]


def shipped(op_name: str, *, tier: str = "standard") -> list[StoredCase]:
    """Not checked on loading, as a user's file is: the test suite has done that."""
    path = DATA / f"{op_name}.json"
    cases = msgspec.json.decode(path.read_bytes(), type=CaseFile).cases if path.exists() else []
    return in_tier(cases, tier)


def shipped_cases(op_name: str, *, tier: str = "standard", dtype: str = "float32") -> list[Case]:
    """The op's cases for kernels of one declared dtype, ready to run."""
    return [case for stored in shipped(op_name, tier=tier) if (case := in_dtype(stored, dtype))]
