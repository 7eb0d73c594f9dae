"""The ops that slide a window: convolutions and pools, over any number of spatial axes."""

from math import prod
from typing import Any, NamedTuple

from conv_spec.case import Call, Plan
from conv_spec.ops.op import Limits, Op, Rule, Shape
from conv_spec.spec.geometry import Axis, kernel_span, same_padding, slide


class AxisNames(NamedTuple):
    """What a plan calls each field of an `Axis`, and its number of outputs."""

    size: str
    kernel: str
    stride: str
    dilation: str
    before: str
    after: str
    outputs: str


SPATIAL_AXES = tuple(
    AxisNames(size, f"kernel_{a}", f"stride_{a}", f"dilation_{a}", before, after, f"out_{size}")
    for a, size, before, after in [
        ("d", "depth", "pad_front", "pad_back"),
        ("h", "height", "pad_top", "pad_bottom"),
        ("w", "width", "pad_left", "pad_right"),
    ]
)


class Windowed(Op):
    """A completed plan holds the resolved pads, whatever its padding mode."""

    def __init__(self, name: str, rule: str, acceptance: Rule, rank: int) -> None:
        super().__init__(name, rule, acceptance)
        self.spatial = SPATIAL_AXES[-rank:]
        self.letters = "DHW"[-rank:]
        self.out_axes = f"N{self.letters}C"
        sizes, kernels, strides, dilations, _, _, outputs = zip(*self.spatial, strict=True)
        pads = tuple(name for a in self.spatial for name in (a.before, a.after))
        self.bundles = {
            "size": sizes,
            "kernel": kernels,
            "strides": strides,
            "dilations": dilations,
            "pads": pads,
            "out_size": outputs,
        }
        self.choices = {"padding": ("VALID", "SAME", "EXPLICIT")}
        self.simplest = dict.fromkeys(("batch", *sizes, "channels", *kernels, *strides), 1)
        self.simplest |= {"padding": "VALID"} | dict.fromkeys(pads, 0)
        self.fields = ("batch", *sizes, "channels", *outputs, *kernels, *strides, *pads, "padding")

    def repair(self, plan: Plan, limits: Limits) -> bool:
        if plan["padding"] == "SAME":
            return True
        for a in self.spatial:
            pads = plan[a.before] + plan[a.after] if plan["padding"] == "EXPLICIT" else 0
            dilation = plan.get(a.dilation, 1)
            least = kernel_span(plan[a.kernel], dilation) - pads
            if plan[a.size] < least and not limits.raise_to(plan, a.size, least):
                fitting_taps = (plan[a.size] + pads - 1) // dilation + 1
                if not limits.lower_to(plan, a.kernel, fitting_taps):
                    return False
        return True

    def derive(self, plan: Plan) -> None:
        padding, taps = plan["padding"], 1
        for size, kernel, stride, dilation, before, after, outputs in self.spatial:
            steps = plan[size], plan[kernel], plan[stride], plan.get(dilation, 1)
            if padding != "EXPLICIT":
                plan[before], plan[after] = same_padding(*steps) if padding == "SAME" else (0, 0)
            plan[outputs] = Axis(*steps, plan[before], plan[after]).outputs
            taps *= plan[kernel]
        plan["terms"] = taps

    def params(self, plan: Plan) -> dict[str, Any]:
        padding = plan["padding"]
        if padding == "EXPLICIT":
            padding = tuple([(plan[a.before], plan[a.after]) for a in self.spatial])
        return {"strides": self.bundle(plan, "strides"), "padding": padding}

    def bundle(self, plan: Plan, name: str) -> Shape:
        return tuple([plan[entry] for entry in self.bundles[name]])

    def kernel(self, call: Call) -> Shape:
        return call.operands["w"].shape[:-2]

    def slide(self, call: Call) -> list[Axis]:
        """The geometry of each spatial axis of a call."""
        sizes, params = call.operands["x"].shape[1:-1], call.params
        dilations = params.get("dilations", 1)
        return slide(sizes, self.kernel(call), params["strides"], params["padding"], dilations)

    def terms(self, call: Call) -> int:
        return prod(self.kernel(call))

    def measure(self, call: Call) -> Plan:
        shape, padding = call.operands["x"].shape, call.params["padding"]
        plan: Plan = {"batch": shape[0], "channels": shape[-1]}
        plan["padding"] = padding.upper() if isinstance(padding, str) else "EXPLICIT"
        for names, axis in zip(self.spatial, self.slide(call), strict=True):
            plan |= {k: v for k, v in zip(names, axis, strict=False) if k in self.simplest}
        return plan

    def image_shape(self, plan: Plan, sizes: str, channels: str) -> Shape:
        return (plan["batch"], *self.bundle(plan, sizes), plan[channels])


class Pool(Windowed):
    param_names = ("window", "strides", "padding")

    def __init__(self, name: str, rule: str, acceptance: Rule, rank: int) -> None:
        super().__init__(name, rule, acceptance, rank)
        self.axes = {"x": self.out_axes}
        self.bundles = {k: v for k, v in self.bundles.items() if k != "dilations"}
        self.defaults = {"strides": "strides=kernel", "padding": "padding=VALID"}

    def repair(self, plan: Plan, limits: Limits) -> bool:
        def pads_fit() -> bool:
            return plan["padding"] != "EXPLICIT" or all(
                plan[pad] < plan[a.kernel] or limits.lower_to(plan, pad, plan[a.kernel] - 1)
                for a in self.spatial
                for pad in (a.before, a.after)
            )

        # Fitting the window into a pinned size can shrink it below its pads again.
        return pads_fit() and super().repair(plan, limits) and pads_fit()

    def params(self, plan: Plan) -> dict[str, Any]:
        return {"window": self.bundle(plan, "kernel"), **super().params(plan)}

    def kernel(self, call: Call) -> Shape:
        return tuple(call.params["window"])

    def shapes(self, plan: Plan) -> dict[str, Shape]:
        return {"x": self.image_shape(plan, "size", "channels")}

    def out_shape(self, plan: Plan) -> Shape:
        return self.image_shape(plan, "out_size", "channels")


class Filtered(Windowed):
    """A window of weights, which can be dilated, and a bias."""

    optional = ("bias",)
    factors = 2

    def __init__(self, name: str, rule: str, acceptance: Rule, rank: int) -> None:
        super().__init__(name, rule, acceptance, rank)
        self.simplest |= dict.fromkeys(self.bundles["dilations"], 1) | {"bias": 0}
        self.fields += (*self.bundles["dilations"], "filters")
        self.defaults = {
            "strides": "strides=1",
            "padding": "padding=VALID",
            "dilations": "dilations=1",
            "groups": "groups=1",
        }

    def params(self, plan: Plan) -> dict[str, Any]:
        return {**super().params(plan), "dilations": self.bundle(plan, "dilations")}

    def out_shape(self, plan: Plan) -> Shape:
        return self.image_shape(plan, "out_size", "filters")


class Convolution(Filtered):
    param_names = ("strides", "padding", "dilations", "groups")

    def __init__(self, name: str, rule: str, acceptance: Rule, rank: int) -> None:
        super().__init__(name, rule, acceptance, rank)
        self.axes = {"x": self.out_axes, "w": f"{self.letters}IO", "bias": "O"}
        self.simplest |= {"filters": 1, "groups": 1}
        self.fields += ("groups",)

    def repair(self, plan: Plan, limits: Limits) -> bool:
        groups = plan["groups"]
        return super().repair(plan, limits) and all(
            plan[name] % groups == 0 or limits.raise_to(plan, name, plan[name], multiple=groups)
            for name in ("channels", "filters")
        )

    def derive(self, plan: Plan) -> None:
        super().derive(plan)
        plan["group_channels"] = plan["channels"] // plan["groups"]
        plan["group_filters"] = plan["filters"] // plan["groups"]
        plan["terms"] *= plan["group_channels"]

    def params(self, plan: Plan) -> dict[str, Any]:
        return {**super().params(plan), "groups": plan["groups"]}

    def terms(self, call: Call) -> int:
        return prod(call.operands["w"].shape[:-1])

    def shapes(self, plan: Plan) -> dict[str, Shape]:
        return {
            "x": self.image_shape(plan, "size", "channels"),
            "w": (*self.bundle(plan, "kernel"), plan["group_channels"], plan["filters"]),
            "bias": (plan["filters"],),
        }

    def measure(self, call: Call) -> Plan:
        filters = call.operands["w"].shape[-1]
        return super().measure(call) | {"filters": filters, "groups": call.params["groups"]}


class Depthwise(Filtered):
    param_names = ("strides", "padding", "dilations")

    def __init__(self, name: str, rule: str, acceptance: Rule, rank: int) -> None:
        super().__init__(name, rule, acceptance, rank)
        self.axes = {"x": self.out_axes, "w": f"{self.letters}CM", "bias": "O"}
        self.simplest |= {"multiplier": 1}
        self.fields += ("multiplier",)

    def derive(self, plan: Plan) -> None:
        super().derive(plan)
        plan["filters"] = plan["channels"] * plan["multiplier"]

    def shapes(self, plan: Plan) -> dict[str, Shape]:
        return {
            "x": self.image_shape(plan, "size", "channels"),
            "w": (*self.bundle(plan, "kernel"), plan["channels"], plan["multiplier"]),
            "bias": (plan["filters"],),
        }

    def measure(self, call: Call) -> Plan:
        return super().measure(call) | {"multiplier": call.operands["w"].shape[-1]}
