"""Draws plans. Most are tiny; the rest take a special shape, cross a tile edge, or both."""

from collections.abc import Callable
from math import prod
from typing import Any

from conv_spec.case import Plan
from conv_spec.ops.windowed import Windowed
from conv_spec.strategies.data import RECIPES
from conv_spec.strategies.dice import Dice
from conv_spec.strategies.domain import Domain

ATTEMPTS = 2000
# Beyond these a stretched case is trimmed, since many cheap cases find more than a few dear ones.
USUAL_COST, LARGE_COST = 150_000, 2_500_000
# Taps in a 3-D kernel: 5x5x5 and 3x7x7 fit.
LARGEST_VOLUME = 150
# (kernel, stride): the shapes that kernels give a path of their own.
FAST_PATHS = (
    *[(1, 1), (3, 1), (3, 2)] * 4,
    *[(1, 2), (2, 2), (5, 1)] * 2,
    *[(2, 1), (3, 3), (4, 2), (4, 4), (5, 2), (7, 1), (7, 2), (9, 1), (11, 4), (8, 8)],
)
_WEIGHTED_RECIPES = [name for name, (_, share) in RECIPES.items() for _ in range(share)]
# The largest power of two that each kind of entry is stretched across.
_REACH = {"batch": 8, "channels": 12, "filters": 11, "multiplier": 5, "size": 11}


def stretched(dice: Dice, reach: int) -> int:
    """A count below, at or above a power of two or a multiple of a vector width."""
    power = 1 << min(dice.choice((3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7, 7, 8, 8, 9, 10, 12)), reach)
    style = dice.roll()
    if style < 0.2:
        return power
    if style < 0.45:
        return power + dice.choice((1, 1, -1, 2, 3))
    if style < 0.65:
        return power + power // 4 * dice.between(1, 3)
    return dice.between(power // 2 + 1, 2 * power)


def sample(domain: Domain, dice: Dice) -> Plan:
    """One valid plan of the domain."""
    for _ in range(ATTEMPTS):
        if plan := _attempt(domain, dice):
            return plan
    raise domain.impossible("they contradict each other, or the kernel never fits the input")


def sibling(domain: Domain, plan: Plan, dice: Dice) -> Plan:
    """`plan` with one thing changed, as a stale cache or scratch buffer would miss it."""
    name = dice.choice([*(n for n in domain.simplest if n not in domain.held), "seed", "swap"])
    changes: Plan = {}
    if name == "swap":  # The same number of elements, in another shape.
        counts = [entry for entry in domain.op.simplest if entry in _REACH or _is_size(entry)]
        first, second = dice.choice(counts), dice.choice(counts)
        changes = {first: plan[second], second: plan[first]}
    elif name in domain.choices:
        changes[name] = dice.choice([v for v in domain.choices[name] if v != plan[name]] or [None])
    elif name in domain.op.optional:
        changes[name] = 1 - plan[name]
    elif name != "seed":
        smaller = plan[name] > domain.simplest[name] and dice.chance(0.5)
        changes[name] = plan[name] + (-1 if smaller else 1)
        if name in domain.op.bundles.get("pads", ()):
            changes["padding"] = "EXPLICIT"
    if name == "seed" or dice.chance(0.5):
        changes["seed"] = _seed(dice)
    near = None if None in changes.values() else domain.fit(plan, **changes)
    return near if near and near["work"] <= 4 * plan["work"] + 1000 else sample(domain, dice)


def _attempt(domain: Domain, dice: Dice) -> Plan | None:
    op, plan = domain.op, domain.simplest.copy()
    plan["batch"] = dice.choice((1, 1, 1, 2, 2, 3, 4, 5))
    for name in ("channels", "filters"):
        if name in plan:
            plan[name] = dice.choice((1, 1, 2, 3, 3, 4, 5, 6, 7, 8))
    if "multiplier" in plan:
        plan["multiplier"] = dice.choice((1, 1, 1, 2, 2, 3, 4))
    for name in op.bundles.get("size", ()):
        plan[name] = dice.between(1, 8)
    for name, values in op.choices.items():
        plan[name] = dice.choice(domain.choices.get(name, values))
    for name in op.optional:
        plan[name] = int(dice.chance(0.65))
    if isinstance(op, Windowed):
        _draw_window(op, plan, dice, dilates=not domain.held.keys() & op.bundles["dilations"])

    counts = [name for name in op.simplest if name in _REACH or _is_size(name)]
    weighted = counts + [name for name in counts if name in ("channels", "filters", "width")]
    long = [dice.choice(weighted) for _ in range(dice.choice((0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3)))]
    for name in long:
        plan[name] = stretched(dice, _REACH.get(name, _REACH["size"]))
    if domain.huge and dice.chance(0.1):
        long = [dice.choice(counts)]
        plan[long[0]] = 65_536 + dice.between(0, 99)
    if "groups" in plan and dice.chance(0.25):
        _draw_groups(plan, dice)
    if dice.chance(0.15):
        _equalise(domain, plan, dice)

    plan["data"] = dice.choice(_WEIGHTED_RECIPES)
    if not domain.allows("data", plan["data"]):
        plan["data"] = dice.choice(domain.choices["data"])
    if dice.chance(0.2):
        plan["memory"] = dice.choice(domain.choices["memory"])
    budget = LARGE_COST if dice.chance(0.03) else USUAL_COST
    plan["seed"] = _seed(dice)
    fitted = domain.fit(plan)
    return fitted and _trim(domain, fitted, [n for n in counts if n not in long], long, budget)


def _draw_window(op: Windowed, plan: Plan, dice: Dice, dilates: bool) -> None:
    def per_axis(bundle: str, draw: Callable[[], Any], tied: float) -> None:
        shared = draw() if dice.chance(tied) else None
        for name in op.bundles.get(bundle, ()):
            plan[name] = draw() if shared is None else shared

    style = dice.roll()
    per_axis("kernel", lambda: dice.choice((1, 1, 2, 2, 3, 3, 3, 4, 5)), 0.2)
    per_axis("strides", lambda: dice.choice((1, 1, 1, 2, 2, 2, 3, 3, 4, 5)), 0.3)
    if 0.35 <= style < 0.8:
        kernel, stride = dice.choice(FAST_PATHS)
        plan |= dict.fromkeys(op.bundles["kernel"], kernel)
        if dice.chance(0.8):
            plan |= dict.fromkeys(op.bundles["strides"], stride)
    elif 0.8 <= style < 0.88:  # 1xN and Nx1
        plan |= dict.fromkeys(op.bundles["kernel"], 1)
        plan[dice.choice(op.bundles["kernel"])] = dice.choice((3, 2, 3, 5, 7, 7, 9, 11, 17, 33))
        if dice.chance(0.5):
            plan |= dict.fromkeys(op.bundles["strides"], 1)
    elif 0.88 <= style < 0.94:
        per_axis("kernel", lambda: dice.between(4, 12), 0.5)
    elif style >= 0.94:
        per_axis("kernel", lambda: dice.choice((2, 3, 4, 6, 7, 7, 8, 13, 16, 17, 32, 64)), 0.6)
    while prod(op.bundle(plan, "kernel")) > LARGEST_VOLUME and len(op.spatial) > 2:
        name = dice.choice(op.bundles["kernel"])
        plan[name] = (plan[name] + 1) // 2
    # A transposed op's input has a position per window, so it need not hold the kernel.
    transposed = "spare" in op.bundles
    if transposed:
        per_axis("spare", lambda: dice.choice((0, 0, 0, 1, 1, 2, 3, 4)), 0.3)
    if style >= 0.94:  # Global: one window over the whole input.
        plan |= {a.size: 1 if transposed else plan[a.kernel] for a in op.spatial}
        plan["padding"] = "VALID"
        return
    if dilates and dice.chance(0.3):
        per_axis("dilations", lambda: dice.choice((1, 2, 2, 2, 3, 3, 4, 6)), 0.4)
    if dice.chance(0.25):
        plan |= dict.fromkeys(op.bundles["size"], dice.between(1, 16))
    pad_style = dice.roll()
    for a in op.spatial:
        span = (plan[a.kernel] - 1) * plan[a.dilation] + 1
        if not transposed and (plan["padding"] == "VALID" or dice.chance(0.6)):
            plan[a.size] += span - 1
        if pad_style < 0.35:
            plan[a.before], plan[a.after] = dice.between(0, 2), dice.between(0, 2)
        elif pad_style < 0.65:
            plan[a.before] = plan[a.after] = span // 2
        else:  # Up to and beyond the kernel, so that whole windows lie in the padding.
            plan[a.before], plan[a.after] = dice.between(0, span + 1), dice.between(0, span + 1)


def _draw_groups(plan: Plan, dice: Dice) -> None:
    if dice.chance(0.3):  # Depthwise, spelled as groups.
        plan["groups"] = plan["channels"]
        plan["filters"] = plan["channels"] * dice.choice((1, 1, 2, 3))
        return
    plan["groups"] = dice.choice((2, 2, 2, 3, 3, 4, 4, 5, 8, 16, 32))
    for name in ("channels", "filters"):
        if plan[name] <= 8:
            plan[name] *= plan["groups"]


def _equalise(domain: Domain, plan: Plan, dice: Dice) -> None:
    """Equal dimensions hide some mixed-up axes, and open paths of their own."""
    counts = [name for name in domain.op.simplest if name in _REACH or _is_size(name)]
    pairs = [("height", "width"), ("filters", "channels"), (dice.choice(counts), "channels")]
    target, source = dice.choice(pairs)
    if target in plan and source in plan:
        plan[target] = plan[source]


def _trim(domain: Domain, plan: Plan, others: list[str], long: list[str], budget: int) -> Plan:
    """Halves entries until the plan is affordable, and the stretched ones last."""
    for names, limit in ((others, budget), (long[1:], 4 * budget)):
        names = list(names)
        while names and _cost(plan) > limit:
            name = max(names, key=plan.__getitem__)
            smaller = domain.fit(plan, **{name: (plan[name] + 1) // 2})
            if smaller and smaller["work"] < plan["work"]:
                plan = smaller
            else:
                names.remove(name)
    return plan


def _cost(plan: Plan) -> int:
    """Moving a value between processes and judging it costs as much as many multiply-adds."""
    weights: int = plan["terms"] * plan.get("filters", 0)
    return int(plan["work"] + 12 * (plan["inputs"] + plan["outputs"] + weights))


def _is_size(name: str) -> bool:
    return name in ("depth", "height", "width")


def _seed(dice: Dice) -> int:
    return int(dice.roll() * 2**32)
