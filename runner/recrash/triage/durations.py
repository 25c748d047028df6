"""Whether some attempts took far longer than the rest, and whether a repro has slowed down."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from recrash.model.attempt import Outcome
from recrash.model.results import SlowAttempts
from recrash.model.stored import Change, Comparison, Series
from recrash.model.text import duration_text
from recrash.store import Reader

# A busy machine can double any time, and add a second or two to the shortest.
_TIMES, _LEAST_GAP, _LEAST_SLOWDOWN = 3.0, 2.0, 5.0
_FEWEST_ATTEMPTS = 5
_MOST_RUNS = 60


def slow_attempts(reader: Reader, series: Series) -> SlowAttempts | None:
    """Return the attempts that took far longer than the rest, if any did.

    The first attempt is left out, since it may have filled a cache.
    """
    seconds = reader.durations(series.id)[1:]
    if len(seconds) < _FEWEST_ATTEMPTS:
        return None
    usual = sorted(seconds)[len(seconds) // 4]
    slow = [each for each in seconds if each > max(_TIMES * usual, usual + _LEAST_GAP)]
    return SlowAttempts(len(slow), median(slow), usual) if slow else None


def with_slowdown(
    comparison: Comparison, reader: Reader, earlier: Sequence[Series], series: Series
) -> Comparison:
    """Add a slowdown to the comparison, if three quarters of the attempts took far longer."""
    seconds, before = sorted(reader.durations(series.id)), _baseline(earlier, series)
    if not (seconds and before):
        return comparison
    quickest, usual = seconds[len(seconds) // 4], median(before)
    if quickest < max(_TIMES * usual, usual + _LEAST_SLOWDOWN, *before):
        return comparison
    news = (
        f"an attempt takes {duration_text(median(seconds))}, against {duration_text(usual)} before"
    )
    summary = "; ".join(filter(None, (comparison.summary, news)))
    return replace(comparison, change=comparison.change or Change.SLOWER, summary=summary)


def _baseline(earlier: Sequence[Series], series: Series) -> list[float]:
    """Return the mean time of a pass in each run since the last slowdown."""
    means = []
    for other in [other for other in earlier if other.warm == series.warm][: -_MOST_RUNS - 1 : -1]:
        if passes := other.total(Outcome.PASSED):
            means.append(
                sum(c.seconds for c in other.counts if c.outcome is Outcome.PASSED) / passes
            )
        if other.comparison and other.comparison.change is Change.SLOWER:
            break
    return means
