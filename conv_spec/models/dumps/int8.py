"""Finds the int8 rounding that a port's dumps have, which need not be the framework's."""

from dataclasses import replace

import numpy as np

from conv_spec.models.dumps.files import Dump
from conv_spec.models.forward import by_spec, forward
from conv_spec.models.network import Network
from conv_spec.spec.int8_rounding import ROUNDINGS


def with_rounding_of(dumps: list[Dump], network: Network, notes: list[str]) -> Network:
    """The network with, for each op, the named rounding that comes nearest to the dumps."""
    if not any(layer.dtype == "int8" for layer in network.layers):
        return network
    for dump in dumps:
        if (dump.values == np.rint(dump.values)).all():  # Printing an integer loses nothing.
            dump.loss = np.zeros(dump.values.shape)
    sizes = {int(np.prod(layer.shape)) for layer in network.layers}
    ordered = [np.sort(dump.values) for dump in dumps if dump.values.size in sizes]
    given, names = network.batch(), [layer.output for layer in network.layers]

    def misses(candidate: Network) -> int:
        """Each dump against the layer that it is most like. Sorting sets layouts aside."""
        values = forward(candidate.layers, given, by_spec(candidate), names)
        outputs = [np.sort(value, axis=None) for value in values.values()]
        return sum(
            min(int((dump != it).sum()) for it in outputs if it.size == dump.size)
            for dump in ordered
        )

    def rounded(op: str, rounding: str) -> Network:
        candidate = replace(network)
        candidate.round_as(op, rounding)
        return candidate

    likeliest = "double"
    for op in dict.fromkeys(str(it.op) for it in network.layers if "rounding" in it.params):
        scores = {name: misses(rounded(op, name)) for name in (likeliest, *ROUNDINGS)}
        if "pool" not in op:
            del scores["shift"]
        best = [name for name in scores if scores[name] == min(scores.values())]
        likeliest = best[0] if "pool" not in op else likeliest
        network = rounded(op, best[0])
        rivals = f" (they cannot tell it from {', '.join(best[1:])})" * (len(best) > 1)
        notes += [f"the dumps of {op} are judged with {best[0]} rounding{rivals}"] * bool(ordered)
    return network
