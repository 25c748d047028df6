"""Whether a repro's peak memory has clearly risen."""

from collections.abc import Sequence
from dataclasses import replace

from recrash.model.stored import Change, Comparison, Series
from recrash.model.text import size_text
from recrash.store import Reader

_TIMES = 1.5
_LEAST_RISE = 32 * 2**20
_MOST_RUNS = 60


def with_memory(
    comparison: Comparison, reader: Reader, earlier: Sequence[Series], series: Series
) -> Comparison:
    """Add the peak memory to the comparison, and a change if it has clearly risen.

    For a rise, three quarters of the attempts must be above the median of each earlier run.
    """
    peaks = reader.peak_memories(series.id)
    if not peaks:
        return comparison
    now, before = _median(peaks), _baseline(reader, earlier, series)
    comparison = replace(comparison, peak_memory=now)
    usual = _median(before or [now])
    if max(now, usual) < max(_TIMES * min(now, usual), min(now, usual) + _LEAST_RISE):
        return comparison
    if now < usual:  # lower the baseline, or a return to the old size would go unnoticed
        return replace(comparison, new_memory_baseline=now < min(before) / _TIMES)
    if peaks[len(peaks) // 4] <= max(before):
        return comparison
    news = f"peak memory is {size_text(now)}, against {size_text(usual)} before"
    summary = "; ".join(filter(None, (comparison.summary, news)))
    change = comparison.change or Change.LARGER
    return replace(comparison, change=change, summary=summary, new_memory_baseline=True)


def _baseline(reader: Reader, earlier: Sequence[Series], series: Series) -> list[int]:
    """Return the median peak memory of each run since it last changed."""
    medians = []
    for other in [other for other in earlier if other.warm == series.warm][: -_MOST_RUNS - 1 : -1]:
        said = other.comparison or Comparison()
        peaks = [said.peak_memory] if said.peak_memory else reader.peak_memories(other.id)
        medians += [_median(peaks)] if peaks else []
        if said.new_memory_baseline:
            break
    return medians


def _median(sizes: Sequence[int]) -> int:
    return sorted(sizes)[(len(sizes) - 1) // 2]
