"""Chooses which of several arms gets the next attempt."""

import random
from collections.abc import Callable, Mapping
from enum import Enum

from recrash.campaign.arm import Arm

_random = random.Random()


class Order(Enum):
    """The order in which several arms get their attempts."""

    INTERLEAVED = "interleaved"  # so that a change in machine load falls on all arms alike
    IN_TURN = "in turn"
    LEAST_SETTLED = "least settled"
    SHUFFLED = "shuffled"  # every order is equally likely, which a test between arms relies on


def next_arm(order: Order, waiting: list[Arm], wanted: Mapping[Arm, int]) -> Arm:
    """Return the arm whose turn it is, given how many attempts each wants in all."""
    if order is Order.SHUFFLED:
        return _random.choices(waiting, [wanted[arm] - arm.started for arm in waiting])[0]
    return min(waiting, key=_PRIORITY[order])


def _certainty(arm: Arm) -> tuple[bool, float]:
    """Return a sort key that puts the arm with the least certain rate first.

    The key is whether it has had any attempt, then the negated variance of its rate's estimate.
    """
    rate = (arm.tally.failures + 1) / (arm.tally.attempts + 2)
    return arm.started > 0, -rate * (1 - rate) / (arm.started + 3)


_PRIORITY: dict[Order, Callable[[Arm], tuple[float, ...]]] = {
    Order.INTERLEAVED: lambda arm: (arm.started,),
    Order.IN_TURN: lambda _: (),
    Order.LEAST_SETTLED: _certainty,
}
