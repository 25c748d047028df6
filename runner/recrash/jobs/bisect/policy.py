"""Judges where along a line the change lies, and which candidate to try next. It does no I/O."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from recrash.stats.changepoint import Counts, Posterior

CERTAINTY = 0.975
# Whatever the odds, no answer rests on stray failures, or on a short run of luck.
_FEWEST_ATTEMPTS = 4
_FEWEST_FAILURES = 2
_COMMON = 0.38  # from this rate up, one more failure is cheap, so the answer requires it
_RANGE_HOLDS = 0.95  # the probability wanted for the range of a search that was cut short


@dataclass(frozen=True)
class Standing:
    """One candidate's counts and state so far."""

    counts: Counts = (0, 0)
    skipped: bool = False
    built: bool = False


@dataclass(frozen=True)
class Answer:
    """The steps that may hold the change, if there is one. Step `s` follows candidate `s`."""

    steps: range
    probability: float
    rising: bool = True  # the failure is on the line's later side
    shares: tuple[float, ...] = ()  # of each step


class Assessment:
    """What the attempts so far say about where the change lies.

    Needs two candidates that are not skipped.
    """

    def __init__(self, standings: Sequence[Standing]) -> None:
        self._standings = standings
        self._usable = [place for place, each in enumerate(standings) if not each.skipped]
        self._gaps = [range(left, right) for left, right in pairwise(self._usable)]
        counts = [standings[place].counts for place in self._usable]
        self.posterior = Posterior(counts, [len(gap) for gap in self._gaps])

    def likeliest(self) -> Answer:
        """Return the likeliest answer that no further attempt could narrow."""
        rising, weights = self._direction()
        best = max(range(len(weights)), key=weights.__getitem__)
        if self.posterior.same > weights[best]:
            return Answer(range(0), self.posterior.same)
        return self._answer(best, best, rising, weights)

    def so_far(self) -> Answer:
        """Return a range that probably holds the change, grown from the likeliest step."""
        rising, weights = self._direction()
        first = last = max(range(len(weights)), key=weights.__getitem__)
        held = weights[first]
        while held < _RANGE_HOLDS and (first > 0 or last < len(weights) - 1):
            before = weights[first - 1] if first else -1.0
            after = weights[last + 1] if last < len(weights) - 1 else -1.0
            first, last = (first - 1, last) if before > after else (first, last + 1)
            held += max(before, after)
        return self._answer(first, last, rising, weights)

    def undersampled_index(self, answer: Answer) -> int | None:
        """Return the index of a candidate beside the change that needs more attempts, if any."""
        if not answer.steps:
            return None
        beside = answer.steps.start, answer.steps.stop
        clean, failing = beside if answer.rising else beside[::-1]
        is_cheap = self.posterior.high_rate >= _COMMON
        if self._standings[failing].counts[0] < _FEWEST_FAILURES + is_cheap:
            return failing
        thin = (p for p in (clean, failing) if self._standings[p].counts[1] < _FEWEST_ATTEMPTS)
        return next(thin, None)

    def next_place(self, build_cost: float = 0.0) -> int:
        """Return the index of the candidate that tells most for its time.

        `build_cost` is the time of a build, counted in attempts.
        """
        # A build is shared by the attempts that it takes to see a failure, or to doubt one.
        surcharge = build_cost * self.posterior.high_rate / 2
        tried = [p for p, each in enumerate(self._standings) if each.skipped or each.counts[1]]
        any_skipped = len(self._usable) < len(self._standings)

        def worth(choice: tuple[float, int]) -> float:
            gain, place = choice
            if any_skipped and not self._standings[place].counts[1]:
                gain *= self._chance_of_running(place, tried)
            return gain if self._standings[place].built else gain / (1 + surcharge)

        return max(zip(self.posterior.gains(), self._usable, strict=True), key=worth)[1]

    def batch(self, jobs: int) -> int:
        """Return how many attempts to make at once, so that an early failure wastes few."""
        return max(1, min(jobs, round(0.6 / self.posterior.high_rate)))

    def _chance_of_running(self, place: int, tried: list[int]) -> float:
        """Estimate the chance that a candidate can be run. Broken commits come in runs."""
        at = bisect.bisect(tried, place)
        neighbours = tried[max(0, at - 1) : at + 1]
        broken = [abs(place - other) for other in neighbours if self._standings[other].skipped]
        if len(broken) == 2:
            return 0.01 * min(broken) / sum(broken)
        return 1 - 0.7 / broken[0] if broken else 1.0

    def _direction(self) -> tuple[bool, list[float]]:
        rising = sum(self.posterior.rising) >= sum(self.posterior.falling)
        return rising, self.posterior.rising if rising else self.posterior.falling

    def _answer(self, first: int, last: int, rising: bool, weights: list[float]) -> Answer:
        gaps = zip(self._gaps[first : last + 1], weights[first : last + 1], strict=True)
        shares = tuple(weight / len(gap) for gap, weight in gaps for _ in gap)
        steps = range(self._gaps[first].start, self._gaps[last].stop)
        return Answer(steps, min(1.0, sum(shares)), rising, shares)


def chance_of_siding(own: Counts, one_side: Counts, other_side: Counts) -> float:
    """Return the chance that a candidate has the rate of `one_side`, and not of `other_side`."""
    posterior = Posterior([one_side, own, other_side], [1, 1])
    before, after = map(sum, zip(posterior.rising, posterior.falling, strict=True))
    return float(after / (before + after))
