"""The catalogue of mistakes, and the search for a failure's causes and condition."""

from conv_spec.diagnose.causes import Explanation, explain
from conv_spec.diagnose.evidence import Observation

__all__ = ["Explanation", "Observation", "explain"]
