"""What a comparison judges: the model's own framework, or a user's kernels."""

from typing import Protocol

import numpy as np

from conv_spec.arithmetic import Arithmetic
from conv_spec.case import Call
from conv_spec.conditions import parse
from conv_spec.models.forward import by_spec, dtype_of, forward
from conv_spec.models.network import Layer, Network, Values, out_shape
from conv_spec.ops import OPS
from conv_spec.runner import Outcome, Patience, Session
from conv_spec.spec.arguments import Array
from conv_spec.strategies.domain import Domain


class Subject(Protocol):
    name: str
    threads: int
    """How many layers may be judged at once."""

    def arithmetic(self, layer: Layer) -> Arithmetic: ...

    def answer(self, layer: Layer, call: Call, recorded: Array) -> Outcome:
        """Its output for the layer's real `call`, for which the framework `recorded` its own."""

    def probe(self, layer: Layer, call: Call, x_shape: tuple[int, ...]) -> Outcome:
        """Its output for other operands of the layer's shapes."""

    def outputs(self, values: Values, names: list[str]) -> Values | None:
        """Its outputs end to end, for the input in `values`. None if a layer gave no result."""


class Framework:
    threads = 4

    def __init__(self, network: Network) -> None:
        self.engine, self.name = network.engine, network.engine.description

    def arithmetic(self, layer: Layer) -> Arithmetic:
        return layer.arithmetic

    def answer(self, layer: Layer, call: Call, recorded: Array) -> Outcome:
        return Outcome(recorded)

    def probe(self, layer: Layer, call: Call, x_shape: tuple[int, ...]) -> Outcome:
        y = self.engine.call(layer, call, x_shape)
        return Outcome(None, "skipped") if y is None else Outcome(y.reshape(out_shape(call)))

    def outputs(self, values: Values, names: list[str]) -> Values | None:
        return values


class _NoOutput(Exception):
    pass


class Kernels:
    """The spec stands in, end to end, for each layer that the kernels do not offer."""

    threads = 1

    def __init__(self, network: Network, session: Session) -> None:
        self.network, self.session, self.name = network, session, session.description.name
        self._domains = {
            op: domain_offered(session, op) for op in session.source.ops or session.declared
        }

    def arithmetic(self, layer: Layer) -> Arithmetic:
        offered = layer.op and layer.op in self._domains
        return self.session.arithmetic(str(layer.op)) if offered else layer.arithmetic

    def answer(self, layer: Layer, call: Call, recorded: Array) -> Outcome:
        return self._run(call)

    def probe(self, layer: Layer, call: Call, x_shape: tuple[int, ...]) -> Outcome:
        return self._run(call)

    def outputs(self, values: Values, names: list[str]) -> Values | None:
        exact = by_spec(self.network)

        def step(layer: Layer, values: Values) -> Array:
            if layer.op:
                call = stored_as(layer.call(values[layer.inputs[0]]), self.arithmetic(layer))
                output, kind, *_ = self._run(call)
                if kind is None and output is not None:
                    return layer.shaped(output)
                if kind != "skipped":
                    raise _NoOutput
            return exact(layer, values).astype(dtype_of(layer))

        given = {name: values[name] for name in self.network.inputs}
        try:
            return forward(self.network.layers, given, step, names)
        except _NoOutput:
            return None

    def _run(self, call: Call) -> Outcome:
        """As one call if the kernel takes it so, else a sample at a time or without the bias."""
        if call.op not in self._domains:
            return Outcome(None, "skipped", f"{self.name} has no {call.op}")
        op, domain, x = OPS[call.op], self._domains[call.op], call.operands["x"]
        for whole in call, call.changed(bias=None):
            for size in len(x), 1:
                plan = domain.simplest | op.plan_of(whole.changed(x=x[:size]))
                if all(it.holds(plan) for it in domain.terms if it.name not in ("data", "memory")):
                    parts = [whole.changed(x=x[at : at + size]) for at in range(0, len(x), size)]
                    outcome = self._joined(parts, Patience().for_work(plan["work"]))
                    if whole is call or outcome.kind or outcome.output is None:
                        return outcome
                    return outcome._replace(output=outcome.output + call.operands["bias"])
        return Outcome(None, "skipped", f"outside what {self.name} offers: {domain.only}")

    def _joined(self, parts: list[Call], patience: Patience) -> Outcome:
        outputs, shape = [], out_shape(parts[0])
        for part in parts:
            [outcome] = self.session.run([part], patience)
            if outcome.kind or outcome.output is None:
                return outcome
            if outcome.output.shape != shape:
                return Outcome(None, "shape", f"shape {outcome.output.shape}, not {shape}")
            outputs.append(outcome.output)
        return Outcome(np.concatenate(outputs))


def domain_offered(session: Session, name: str) -> Domain:
    op, only = OPS[name], session.declared[name].only
    takes = session.description.ops[name].takes
    held = [only]
    if takes is not None:
        pinned = {term.name for term in parse(only)}
        held += [
            default
            for param, default in op.defaults.items()
            if param not in takes | pinned and not (param == "padding" and "pads" in takes)
        ]
        held += [f"{it}=0" for it in op.optional if it not in takes]
        held += ["padding!=EXPLICIT"] * ("padding" in op.param_names and "pads" not in takes)
    return Domain(op, ", ".join(filter(None, held)))


@np.errstate(over="ignore")
def stored_as(call: Call, arithmetic: Arithmetic) -> Call:
    """With the operands that a kernel of this dtype is handed."""
    dtype = arithmetic.numpy_dtype
    return call.changed(**{k: v.astype(dtype, copy=False) for k, v in call.operands.items()})
