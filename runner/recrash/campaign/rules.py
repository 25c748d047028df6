"""Stopping rules. Each says how many attempts it wants in all, given those that have finished."""

from collections.abc import Callable

from recrash.campaign.arm import Tally
from recrash.model.config import Sampling
from recrash.stats.intervals import anytime_interval

Rule = Callable[[Tally], int]

UNLIMITED = 10**12
# An expected flake gets this many times the minimum of attempts, even while they all agree.
_PATIENCE_WITH_A_FLAKE = 6


def exactly(attempts: int) -> Rule:
    return lambda _: attempts


def until_failure(limit: int = UNLIMITED) -> Rule:
    return lambda tally: 0 if tally.failures else limit


def within(seconds: float, rule: Rule) -> Rule:
    """Return a rule that follows `rule` until the attempts' times add up to `seconds`."""
    return lambda tally: rule(tally) if tally.seconds < seconds else 0


def adaptive(sampling: Sampling, jobs: int, expect_flaky: bool = False) -> Rule:
    """Return a rule that wants few attempts if all agree, and more if their outcomes are mixed.

    Mixed outcomes are sampled until the rate is precise enough, or a limit is reached.
    """

    def beyond_the_minimum(tally: Tally) -> int:
        if tally.failures in (0, tally.attempts):
            patient = min(sampling.max_attempts, _PATIENCE_WITH_A_FLAKE * sampling.min_attempts)
            return patient if expect_flaky else 0
        rate = anytime_interval(tally.failures, tally.attempts)
        return sampling.max_attempts if rate.high - rate.low > 2 * sampling.precision else 0

    extra = within(sampling.time_per_repro * jobs, beyond_the_minimum)
    return lambda tally: max(sampling.min_attempts, extra(tally))


def unless_refused(attempts: int) -> Rule:
    """Return a rule that wants a fixed number of attempts, but none after an error or a skip."""
    return lambda tally: 0 if tally.errors_in_a_row else attempts
