"""What the page of `trace` or `mnist` shows: a diagram of the network, and a card per failure."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

from conv_spec.models.results import DumpResult, Judged, LayerResult, Trace
from conv_spec.report import layers as words
from conv_spec.report.html_figures import Comparison, Map, feature_maps
from conv_spec.report.html_images import Image

# The layers share these, so a deep network gets coarser maps and its page stays small.
PIXELS = 1_000_000
SMALLEST_SIDE, LARGEST_SIDE = 6, 48
IN_A_ROW, IN_A_MAP = 8, 4
MOST_DRAWN_IN_FULL = 6
WORST_FIRST = ("fail", "inconclusive", "pass", "skipped", "unchecked")


class Node(NamedTuple):
    name: str
    status: str
    op: str
    shape: str
    parameters: str = ""
    features: Image | None = None
    result: LayerResult | None = None
    maps: Sequence[Map] = ()
    port: str = ""
    """The worst verdict on a dump of it."""


class Edge(NamedTuple):
    """Between places in the list of nodes. Lane 0 joins neighbours, and the others pass by."""

    source: int
    target: int
    lane: int


class Card(NamedTuple):
    title: str
    result: Judged
    entries: list[tuple[str, str]]
    comparison: Comparison | None


def nodes(result: Trace) -> list[Node]:
    tiles = max(len(result.layers), 1) * (IN_A_ROW + 3 * IN_A_MAP)
    side = min(max(isqrt(PIXELS // tiles), SMALLEST_SIDE), LARGEST_SIDE)
    found = [
        Node(name, "input", "input", words._size(shape[1:]), "", _input_maps(result, name, side))
        for name, shape in result.inputs.items()
    ]
    for it in result.layers:
        _, op, shape, *_, parameters = map(str, words._layer_row(it))
        verdicts = [dump.status for dump in result.dumps if dump.layer == it.name]
        port = min(verdicts, key=WORST_FIRST.index, default="")
        status: str = it.status
        if it.ok and any(dump.layer for dump in result.dumps):  # Then the port is the subject.
            status = port or "unchecked"
        comparison = _comparison(it)
        features = feature_maps(it.worst.actual, IN_A_ROW, side) if it.worst else None
        maps = comparison.maps(IN_A_MAP, side) if comparison else []
        found.append(Node(it.name, status, op, shape, parameters, features, it, maps, port))
    return found


def edges(nodes: Sequence[Node]) -> list[Edge]:
    """Short edges get the inner lanes, and edges from one node share a lane."""
    place = {node.name: at for at, node in enumerate(nodes)}
    pairs = {
        (place[name], at)
        for at, node in enumerate(nodes)
        for name in (node.result.inputs if node.result else ())
        if name in place
    }
    found: list[Edge] = []
    for source, target in sorted(pairs, key=lambda pair: (pair[1] - pair[0], pair)):
        taken = {
            it.lane
            for it in found
            if it.source != source and it.source < target and source < it.target
        }
        free = next(lane for lane in range(1, len(taken) + 2) if lane not in taken)
        found.append(Edge(source, target, free * (target - source > 1)))
    return found


def cards(result: Trace) -> list[Card]:
    """The first divergence of a port comes first. What follows from a failure is left out."""
    failed: list[tuple[str, Judged]] = [(it.name, it) for it in result.layers if not it.ok]
    failed = failed or [(f"{it.name}, end to end", it) for it in result.end_to_end if not it.ok]
    dumps = [it for it in result.dumps if it.status == "fail"]
    dumps.sort(key=lambda it: it is not result.first_divergence)
    titled = [*[(it.layer or words._dump_name(it), it) for it in dumps], *failed]
    return [
        Card(title, it, _entries(it), _comparison(it) if at < MOST_DRAWN_IN_FULL else None)
        for at, (title, it) in enumerate(titled)
    ]


def _entries(result: Judged) -> list[tuple[str, str]]:
    entries = [("cause", sentence) for sentence in result.explanation]
    entries += [("or", ", ".join(result.candidates)), ("seen", result.message)]
    if isinstance(result, DumpResult):
        held = f" holds {result.matches} as {result.layout}" * bool(result.matches)
        entries.append(("dump", words._dump_name(result) + held))
    if isinstance(result, LayerResult):
        _, op, *_, parameters = map(str, words._layer_row(result))
        entries.append(("layer", ", ".join(filter(None, [op, parameters]))))
    return [entry for entry in entries if entry[1]]


def _comparison(result: Judged) -> Comparison | None:
    if not result.worst:
        return None
    # A layer that raised or crashed can have kept only a sample that passed.
    failed = result.kind in ("value", "precision")
    return Comparison(*result.worst, failed=failed)


def _input_maps(result: Trace, name: str, side: int) -> Image | None:
    """An input is known from a layer that reads it."""
    calls = (it.worst.call for it in result.layers if it.worst and it.inputs[:1] == [name])
    return next((feature_maps(it.operands["x"], IN_A_ROW, side) for it in calls if it), None)
