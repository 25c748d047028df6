"""Whether one arm fails more often than another, judged after every block of attempts.

The attempts of a block are made in random order. If the arms do not differ, its failures are
then shared between them as by a lottery, whatever the machine was doing meanwhile.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from recrash.stats.shift import Sample

# The differences that are bet on, as (odds ratio, stake): from slight to all-or-nothing.
_BETS = ((2.5, 0.2), (6.0, 0.2), (20.0, 0.2), (1000.0, 0.4))
_POWER = 0.8


@dataclass(frozen=True)
class Contrast:
    log_gains: tuple[float, ...] = (0.0,) * len(_BETS)

    @property
    def evidence(self) -> float:
        """The e-value. With no real difference, it ever reaches 1/α with a chance of at most α."""
        stakes = (stake for _, stake in _BETS)
        return sum(s * math.exp(min(g, 700)) for s, g in zip(stakes, self.log_gains, strict=True))

    def after(self, higher: Sample, lower: Sample) -> "Contrast":
        gains = (_log_gain(odds, higher, lower) for odds, _ in _BETS)
        return Contrast(tuple(map(sum, zip(self.log_gains, gains, strict=True))))


def _log_gain(odds: float, higher: Sample, lower: Sample) -> float:
    """Return the log of a block's likelihood ratio, at this odds ratio against no difference.

    The likelihoods are conditional on the block's total number of failures.
    """
    failures = higher.failures + lower.failures
    possible = range(max(0, failures - lower.attempts), min(failures, higher.attempts) + 1)
    ways = {
        k: math.log(math.comb(higher.attempts, k) * math.comb(lower.attempts, failures - k))
        for k in possible
    }
    tilted = [way + (k - higher.failures) * math.log(odds) for k, way in ways.items()]
    return _log_sum(list(ways.values())) - _log_sum(tilted)


def _log_sum(logs: list[float]) -> float:
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs))


def share_of_error(total: float, number: int) -> float:
    """Return the share of an error allowance for the test with this number, counted from 1.

    However many tests are made, their shares sum to at most `total`.
    """
    return total / (number * (number + 1))


def attempts_to_tell_apart(first: float, second: float, alpha: float) -> int:
    """Return how many attempts on each side tell these rates apart, four times in five.

    The test is one-sided, at the level `alpha`. This is the normal approximation with Fleiss's
    continuity correction, which tracks Fisher's test.
    """
    gap, mean, z = abs(first - second), (first + second) / 2, NormalDist().inv_cdf
    alike = z(1 - alpha) * math.sqrt(2 * mean * (1 - mean))
    apart = z(_POWER) * math.sqrt(first * (1 - first) + second * (1 - second))
    plain = ((alike + apart) / gap) ** 2
    return math.ceil(plain / 4 * (1 + math.sqrt(1 + 4 / (plain * gap))) ** 2)
