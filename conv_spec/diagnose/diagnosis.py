"""What is known about one fault of a kernel."""

from dataclasses import dataclass, field

from conv_spec.case import Call
from conv_spec.conditions import Term
from conv_spec.declaration import Declaration
from conv_spec.diagnose.condition import Condition
from conv_spec.diagnose.evidence import Hypothesis
from conv_spec.judge import Kind
from conv_spec.runner import Trial


@dataclass
class Diagnosis:
    kind: Kind
    trial: Trial
    """The simplest failing case."""
    declared: Declaration
    """The declaration under which it fails so."""
    earlier: list[Call] = field(default_factory=list)
    """For a history, the calls before it."""
    variants: Hypothesis = ()
    layouts: Hypothesis = ()
    """The layout mistakes that had to be allowed for before this fault could be seen."""
    candidates: list[str] = field(default_factory=list)
    condition: Condition | None = None
    where: str = ""
    notes: list[str] = field(default_factory=list)
    known_as: str = ""
    """The known deviation or accepted difference that it is."""
    count: int = 1
    explained: int = 0
    """How many of the `count` failures its causes reproduced."""

    @property
    def terms(self) -> list[Term]:
        return self.condition.terms if self.condition else []
