"""The cases that come with the package: one file for each op, cheapest case first."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

import msgspec

from conv_spec.case import Case
from conv_spec.corpus.case_files import CaseFile, read_cases
from conv_spec.corpus.selection import in_dtype
from conv_spec.corpus.stored import StoredCase
from conv_spec.corpus.user import USER_CORPUS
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


def shipped_cases(
    op_name: str, *, tier: str = "standard", dtype: str = "float32"
) -> Iterator[Case]:
    """The op's cases for kernels of one declared dtype, each expanded when it is reached."""
    return (case for stored in shipped(op_name, tier=tier) if (case := in_dtype(stored, dtype)))


def gather(
    ops: Collection[str], tier: str, tags: Collection[str], source: Path | None = None
) -> list[StoredCase]:
    """The user's own cases and then the shipped ones, or those of `source` alone."""
    if source is None:
        cases = read_cases(USER_CORPUS) if USER_CORPUS.exists() else []
        cases += [case for op in ops for case in shipped(op, tier="all")]
    else:
        cases = read_cases(source)
    known = {tag for case in cases for tag in case.tags}
    if unknown := [tag for tag in tags if tag not in known]:
        near = get_close_matches(unknown[0], known, n=1)
        hint = f". Did you mean {near[0]}?" if near else ""
        raise UsageError(f"none of these cases has the tag {unknown[0]!r}{hint}")
    wanted = [case for case in in_tier(cases, tier) if case.op in ops]
    return list({it.id: it for it in wanted if not tags or set(tags) & set(it.tags)}.values())
