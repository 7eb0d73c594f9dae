"""Stored cases: their format, the shipped corpus, a user's own, and the exports."""

from conv_spec.corpus.case_files import read_cases, write_cases
from conv_spec.corpus.library import shipped, shipped_cases
from conv_spec.corpus.stored import StoredCall, StoredCase, amended, restore, store
from conv_spec.corpus.user import USER_CORPUS, add_cases

__all__ = [
    "USER_CORPUS",
    "StoredCall",
    "StoredCase",
    "add_cases",
    "amended",
    "read_cases",
    "restore",
    "shipped",
    "shipped_cases",
    "store",
    "write_cases",
]
