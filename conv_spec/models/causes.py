"""Names the mistake behind a layer's wrong output."""

from conv_spec.arithmetic import Arithmetic
from conv_spec.models.results import Judged, Sample


def name_causes(result: Judged, samples: list[Sample], arithmetic: Arithmetic) -> None:
    pass
