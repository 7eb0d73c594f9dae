"""The seeded stream of plans that `check` runs."""

from hashlib import blake2b

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings

from conv_spec.case import Plan
from conv_spec.strategies.dice import Dice, tapes
from conv_spec.strategies.domain import Domain
from conv_spec.strategies.sampling import sample, sibling

RUN_LENGTH = 32
SIBLING_SHARE = 0.3


def generate(domain: Domain, key: str, count: int, around: tuple[Plan, ...] = ()) -> list[Plan]:
    """`count` plans that depend on the domain and `key` alone, near those of `around` if given.

    Each Hypothesis example is a run of calls, in which siblings differ in one thing. That finds
    stale caches, and shares out the cost of an example.
    """
    plans: list[Plan] = []
    salt = blake2b(key.encode(), digest_size=16).digest()

    # Every setting that matters is explicit, so that no profile (such as CI's) changes the stream.
    @seed(int.from_bytes(salt))
    @settings(
        max_examples=count // RUN_LENGTH + 2,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        backend="hypothesis",
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(tapes(rolls=32))
    def add_run(tape: bytes) -> None:
        if not any(tape):
            return  # Hypothesis starts every stream with this example, so shards would share it.
        dice = Dice.from_tape(tape)
        plan = dice.choice(around) if around else sample(domain, dice)
        for _ in range(min(RUN_LENGTH, count - len(plans))):
            plans.append(plan)
            if dice.chance(SIBLING_SHARE):
                plan = sibling(domain, plan, dice)
            elif around:
                plan = sibling(domain, dice.choice(around) | _fresh_data(domain, dice), dice)
            else:
                plan = sample(domain, dice)

    add_run()
    return plans


def _fresh_data(domain: Domain, dice: Dice) -> Plan:
    donor = sample(domain, dice)
    return {name: donor[name] for name in ("data", "memory", "seed")}
