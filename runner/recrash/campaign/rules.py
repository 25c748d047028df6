"""Stopping rules. Each says how many attempts it wants in all, given those that have finished."""

from collections.abc import Callable

from recrash.campaign.arm import Tally
from recrash.model.config import Sampling
from recrash.stats.intervals import anytime_interval

Rule = Callable[[Tally], int]

UNLIMITED = 10**12
# An expected flake is looked for this many times longer before its attempts are taken to agree.
_PATIENCE_WITH_A_FLAKE = 6


def exactly(attempts: int) -> Rule:
    return lambda _: attempts


def until_failure(limit: int = UNLIMITED) -> Rule:
    return lambda tally: 0 if tally.failures else limit


def within(seconds: float, rule: Rule) -> Rule:
    """Wants no more once the attempts' times add up to `seconds`."""
    return lambda tally: rule(tally) if tally.seconds < seconds else 0


def adaptive(sampling: Sampling, jobs: int, expect_flaky: bool = False) -> Rule:
    """A few attempts when all agree; when they are mixed, more, up to a precision or a limit."""

    def beyond_the_minimum(tally: Tally) -> int:
        if tally.failures in (0, tally.attempts):
            patient = min(sampling.max_attempts, _PATIENCE_WITH_A_FLAKE * sampling.min_attempts)
            return patient if expect_flaky else 0
        rate = anytime_interval(tally.failures, tally.attempts)
        return sampling.max_attempts if rate.high - rate.low > 2 * sampling.precision else 0

    extra = within(sampling.time_per_repro * jobs, beyond_the_minimum)
    return lambda tally: max(sampling.min_attempts, extra(tally))


def unless_refused(attempts: int) -> Rule:
    """A fixed number, but none after one that could not be made."""
    return lambda tally: 0 if tally.errors_in_a_row else attempts
