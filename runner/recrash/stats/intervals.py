"""95% intervals for a failure rate. Which one is true depends on how the count was chosen."""

import math
from functools import lru_cache

from recrash.model.rate import Rate
from recrash.stats.beta import beta_quantile, boundary, log_beta

CONFIDENCE = 0.95
_MISS = 0.05


@lru_cache(maxsize=8192)
def exact_interval(failures: int, attempts: int) -> Rate:
    """Return the Clopper-Pearson interval, which holds only for a fixed number of attempts.

    That number must have been chosen beforehand.
    """
    passes = attempts - failures
    low = beta_quantile(_MISS / 2, failures, passes + 1) if failures else 0.0
    high = beta_quantile(1 - _MISS / 2, failures + 1, passes) if passes else 1.0
    return Rate(failures / attempts if attempts else None, low, high, CONFIDENCE)


@lru_cache(maxsize=8192)
def anytime_interval(failures: int, attempts: int, unknown: int = 0) -> Rate:
    """Return an interval that holds whenever and however the attempts are stopped.

    It is a beta-binomial mixture confidence sequence, for attempts taken in the order of their
    start. `unknown` counts those that were cut short although a later one finished: each might
    have gone either way.
    """
    low = _anytime_low(failures, attempts + unknown)
    high = 1 - _anytime_low(attempts - failures, attempts + unknown)
    return Rate(failures / attempts if attempts else None, low, high, CONFIDENCE)


def _anytime_low(hits: int, total: int) -> float:
    if not hits:
        return 0.0
    misses = total - hits
    floor = log_beta(hits + 0.5, misses + 0.5) - log_beta(0.5, 0.5) + math.log(_MISS)
    return boundary(
        lambda p: hits * math.log(p) + misses * math.log1p(-p) > floor, hits / total, 0.0
    )


def clean_bound(attempts: int) -> Rate:
    """Return the one-sided bound after a fixed number of attempts with no failure."""
    return Rate(0.0, 0.0, 1 - _MISS ** (1 / attempts), CONFIDENCE)


def attempts_to_rule_out(rate: float) -> int:
    """Return how many attempts with no failure rule out this rate with 95% confidence."""
    return math.ceil(math.log(_MISS) / math.log1p(-rate))
