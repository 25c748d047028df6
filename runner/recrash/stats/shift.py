"""Whether a failure rate has moved, against its own history."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# A change that is too small to show in one run shows over several. They share the error rate.
_WINDOWS = ((1, 0.5), (4, 0.25), (16, 0.25))
_SUSPICIOUS = 0.15


class Sample(NamedTuple):
    failures: int
    attempts: int

    @property
    def share(self) -> float:
        """The share of the attempts that failed, which is 0 if there are none."""
        return self.failures / max(1, self.attempts)

    @property
    def estimate(self) -> float:
        """An estimate of the rate that is never 0 or 1, and a half with no attempts."""
        return (self.failures + 0.5) / (self.attempts + 1)

    @property
    def is_steady(self) -> bool:
        """Whether there are attempts, and all of them failed."""
        return self.failures == self.attempts > 0


@dataclass(frozen=True)
class Shift:
    direction: int  # 1 up, -1 down
    gone: bool  # not one failure since
    runs: int  # how many of the latest runs are the "after"
    before: Sample
    after: Sample


def error_rate(repros: int) -> float:
    """Return the error rate for each direction of each repro's test for a shift.

    It is set so that a whole run errs less than 1 time in 20.
    """
    return min(0.005, 0.02 / max(1, repros))


def p_higher(after: Sample, before: Sample) -> float:
    """Return the p-value for `after` failing more often, by Fisher's one-sided exact test."""
    failures, attempts = after.failures + before.failures, after.attempts + before.attempts
    everything = _log_choose(attempts, failures)
    total = 0.0
    for k in range(after.failures, min(failures, after.attempts) + 1):
        ways = _log_choose(after.attempts, k) + _log_choose(before.attempts, failures - k)
        term = math.exp(ways - everything)
        total += term
        if term < total * 1e-15:
            break
    return min(1.0, total)


def p_lower(after: Sample, before: Sample) -> float:
    return p_higher(_passes(after), _passes(before))


def find_shift(runs: Sequence[Sample], alpha: float) -> Shift | None:
    """Return the shift in the failure rate that the latest runs show, if there is one.

    `runs` are those since the last shift, oldest first, ending with the one in question.
    """
    clean = clean_streak(runs)
    if clean and p_lower(*_split(runs, clean)) < alpha / 2:
        return Shift(-1, True, clean, *reversed(_split(runs, clean)))
    for window, share, after, before in _windows(runs):
        if runs[-1].failures and p_higher(after, before) < alpha * share:
            return Shift(1, False, window, before, after)
        # With no failure in the latest run, "gone" is still open, and is the claim to wait for.
        if runs[-1].failures and p_lower(after, before) < alpha * share:
            return Shift(-1, False, window, before, after)
    return None


def is_suspect(runs: Sequence[Sample]) -> bool:
    """Tell whether the latest run is odd enough to be worth more attempts."""
    if len(runs) < 2:
        return False
    after, before = _split(runs, clean_streak(runs) or 1)
    return min(p_higher(after, before), p_lower(after, before)) < _SUSPICIOUS


def clean_streak(runs: Sequence[Sample]) -> int:
    """Count the runs since the last failure. It is zero if there never was one."""
    return next((index for index, run in enumerate(reversed(runs)) if run.failures), 0)


def attempts_to_show_gone(runs: Sequence[Sample], alpha: float) -> int | None:
    """Return how many more clean attempts would show that the failure is gone.

    It is None if the latest run had a failure, or no run had one.
    """
    clean = clean_streak(runs)
    if not clean:
        return None
    after, before = _split(runs, clean)
    too_few, enough = after.attempts - 1, 10**9
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if p_lower(Sample(0, middle), before) < alpha / 2:
            enough = middle
        else:
            too_few = middle
    return enough - after.attempts


def total(runs: Sequence[Sample]) -> Sample:
    return Sample(sum(run.failures for run in runs), sum(run.attempts for run in runs))


def _windows(runs: Sequence[Sample]) -> Iterator[tuple[int, float, Sample, Sample]]:
    for window, share in _WINDOWS:
        if window < len(runs):
            yield window, share, *_split(runs, window)


def _split(runs: Sequence[Sample], latest: int) -> tuple[Sample, Sample]:
    return total(runs[-latest:]), total(runs[:-latest])


def _passes(sample: Sample) -> Sample:
    return Sample(sample.attempts - sample.failures, sample.attempts)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def likelihood_ratio(sample: Sample, rate: float, against: float) -> float:
    """Return how much likelier the sample is at `rate` than at the rate `against`."""
    misses = sample.attempts - sample.failures
    log = sample.failures * math.log(rate / against) + misses * math.log((1 - rate) / (1 - against))
    return math.exp(min(log, 50))
