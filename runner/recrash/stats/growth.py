"""Whether a quantity that was measured over time is still growing at the end."""

from collections.abc import Sequence
from typing import NamedTuple

from recrash.model.attempt import Resource, Usage

Points = Sequence[tuple[float, float]]  # seconds and amount, in order of time

SHUTDOWN = 0.4  # the share of an attempt that may pass after its work is done
_FEWEST_POINTS = 6
_LEAP = 3  # fewer may be a file that is being saved
_LATE = 0.6  # the share of the time that is looked at: most programs grow while they start
_LAST = 0.12  # in which it must reach a new height
_LEAST_STEP = 0.2  # of an even share of the rise


class Rise(NamedTuple):
    amount: float
    seconds: float


def outside_imports(usage: Sequence[Usage], resource: Resource) -> Points:
    """Return a resource's growth from zero, without the stretches in which modules were loaded."""
    held = until_released([(moment.seconds, moment.of(resource)) for moment in usage])
    points = [(0.0, 0.0)] if held else []
    for before, after, moment in zip(held, held[1:], usage[1:], strict=False):
        if not moment.is_importing:
            seconds, amount = points[-1]
            points.append((seconds + after[0] - before[0], amount + after[1] - before[1]))
    return points


def curve_at_work(usage: Sequence[Usage], resource: Resource) -> Points:
    """Return the growth after start-up and outside imports, until the program shuts down.

    Start-up lasts while threads or descriptors leap to new heights. A GPU's driver, for one, takes
    hundreds of megabytes then.
    """
    start = threads = descriptors = 0
    for number, each in enumerate(usage):
        if max(each.threads - threads, each.descriptors - descriptors) >= _LEAP:
            start = number
        threads, descriptors = max(threads, each.threads), max(descriptors, each.descriptors)
    return until_peak(outside_imports(usage[start:], resource), SHUTDOWN)


def until_released(points: Points) -> Points:
    """Return the points without the end, where a program gives back what it held."""
    peak = max((amount for _, amount in points), default=0)
    last = max((n for n, (_, amount) in enumerate(points) if amount >= 0.9 * peak), default=-1)
    return points[: last + 1]


def until_peak(points: Points, longest_rest: float) -> Points:
    """Return the points up to their peak, if the rest takes at most this share of the time."""
    if not points:
        return points
    low, peak = (extreme(amount for _, amount in points) for extreme in (min, max))
    top = next(n for n, (_, amount) in enumerate(points) if peak - amount <= 0.02 * (peak - low))
    rest, whole = (points[-1][0] - points[start][0] for start in (top, 0))
    return points[: top + 1] if rest <= longest_rest * whole else points


def late_rise(points: Points) -> Rise:
    late = _tail(points, _LATE)
    return Rise(late[-1][1] - late[0][1], late[-1][0] - late[0][0]) if late else Rise(0, 0)


def is_growing(points: Points, least: float) -> bool:
    """Tell whether the amount is still growing steadily at the end, by at least `least`.

    After a fall, as from a collection that gave back only a part, it must grow steadily to well
    above the earlier peak.
    """
    if _is_steady(points, least):
        return True
    fall = max(range(1, len(points)), key=lambda n: points[n - 1][1] - points[n][1], default=0)
    if not fall or points[fall][1] >= points[fall - 1][1]:
        return False
    peak, after = max(amount for _, amount in points[:fall]), points[fall:]
    is_higher = after[-1][1] - peak >= max(least, peak - after[0][1])
    return is_higher and _is_steady(after, least)


def _is_steady(points: Points, least: float) -> bool:
    """Tell whether the floor rises in each third of the late stretch, and it ends on a new high."""
    late, rise = _tail(points, _LATE), late_rise(points)
    if len(points) < _FEWEST_POINTS or len(late) < 3 or rise.amount < least:
        return False
    thirds = (late[len(late) * n // 3 : len(late) * (n + 1) // 3] for n in range(3))
    first, second, third = (min(amount for _, amount in part) for part in thirds)
    last = _tail(points, _LAST)[1:] or points[-1:]
    before, after = (max(a for _, a in part) for part in (points[: -len(last)], last))
    least_step = _LEAST_STEP * rise.amount
    is_steady = min(second - first, third - second) >= least_step / 3
    return is_steady and after - before >= least_step * _LAST / _LATE


def _tail(points: Points, share: float) -> Points:
    """Return the points in the last `share` of the time, with the point just before them."""
    if not points:
        return points
    start = points[-1][0] - share * (points[-1][0] - points[0][0])
    return points[max((n for n, (time, _) in enumerate(points) if time <= start), default=0) :]
