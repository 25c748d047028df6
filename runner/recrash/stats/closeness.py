"""How far apart two results are."""

import math
from collections.abc import Iterator

from recrash.model.outputs import Result


def agree(one: Result, other: Result, tolerance: float) -> bool:
    if one.digest == other.digest:
        return True
    return bool(tolerance) and all(gap <= tolerance for gap in _gaps(one, other))


def largest_difference(one: Result, other: Result) -> float | None:
    """Return the largest relative difference between the numbers of two results.

    It is None if they differ in more than the size of their numbers.
    """
    largest = max(_gaps(one, other), default=0.0)
    return largest if largest < math.inf else None


def _gaps(one: Result, other: Result) -> Iterator[float]:
    if one.layout != other.layout or not one.numbers or not other.numbers:
        yield 0.0 if one.digest == other.digest else math.inf
        return
    ours, theirs = memoryview(one.numbers).cast("d"), memoryview(other.numbers).cast("d")
    if len(ours) != len(theirs):
        yield math.inf
    for a, b in zip(ours, theirs, strict=False):
        if a != b and not (math.isnan(a) and math.isnan(b)):
            yield abs(a - b) / max(abs(a), abs(b)) if math.isfinite(a - b) else math.inf
