"""The edges of the calendar, and the condition under which a moment fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from random import Random
from typing import TypeVar
from zoneinfo import ZoneInfo

from recrash.factors import CLOCK
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.jobs.explain.strategies.date_conditions import (
    FIRST_DAY,
    conditions_on_days,
    conditions_on_times,
)
from recrash.jobs.explain.strategies.settings import listed
from recrash.jobs.explain.strategies.sites import with_place
from recrash.model.explanation import Cause

T = TypeVar("T", bound=date | time)

_NOON, _LAST_INSTANT = "12:20:30.4", "23:59:59.998"
_DAYS = (
    *("2027-01-29", "2027-01-31", "2027-03-31", "2027-04-30", "2027-05-31", "2027-12-31"),
    *("2027-02-28", "2027-03-01", "2028-02-28", "2028-02-29", "2028-03-01", "2028-12-31"),
    *("2029-02-28", "2029-03-01", "2027-01-01", "2026-12-28", "2025-12-29", "2027-08-08"),
    *("2027-06-05", "2038-06-15"),
)
_MOMENTS = (
    *(f"{day}T{_NOON}" for day in _DAYS),
    *(f"{day}T{_LAST_INSTANT}" for day in ("2026-06-17", "2026-06-30", "2026-12-31")),
    *(
        "2026-06-17T00:00:00",
        "2026-06-17T00:20:30.4",
        "2026-06-17T23:20:30.4",
        "2027-02-28T21:20:30.4",
    ),
)
# Around each change of the clocks.
_IN_NEW_YORK = (
    *(f"{day}T{_NOON}" for day in ("2026-03-07", "2026-03-08", "2026-10-31", "2026-11-01")),
    *("2026-03-08T01:59:59.998", "2026-11-01T01:30:00.4"),
)
_EDGES: tuple[Settings, ...] = (
    *({"clock": moment} for moment in _MOMENTS),
    *({"clock": moment, "timezone": "America/New_York"} for moment in _IN_NEW_YORK),
)
_DAYS_TRIED = 16 * 365
_CHECKS = 4  # on each side of a condition
_ON_AN_EDGE = 900_000  # microseconds


def edges(case: Case) -> Iterator[Hypothesis]:
    yield from (Guess(case.guess(CLOCK, moment)) for moment in CLOCK.tries)
    yield from (Guess(case.base.plus(e)) for e in _EDGES if e.keys() <= case.open_factors.keys())
    yield from listed(CLOCK)(case)


def with_condition(case: Case, finding: Finding) -> Cause:
    """Return the cause with the dates and times that fail, and the clock reading that matters."""
    failing = finding.provoking
    if not failing or failing.get(CLOCK) is None:
        return finding.cause
    case.experiment.say("finding out on which dates it fails")
    moment = datetime.fromisoformat(str(failing.get(CLOCK)))
    noon = failing.setting(CLOCK, CLOCK.read(f"{moment.date()}T{_NOON}"))
    # A slow attempt may cross an edge before it reads the clock, so prefer noon if that fails too.
    if not 0 < moment.microsecond < _ON_AN_EDGE:
        case.experiment.at_least(noon, 2)
        failing = noon if case.tally(noon, finding.symptoms).is_steady else failing
    cause = replace(finding.cause, condition=_condition(case, failing, finding.symptoms))
    case.add_finding(replace(finding, cause=cause))
    return with_place(case, replace(finding, cause=cause, provoking=failing))


def _condition(case: Case, treatment: Treatment, symptoms: frozenset[str]) -> str | None:
    """Find the dates and times on which a treatment fails, in words that follow "fails".

    First the date is varied, and then the time of day.
    """
    failing, tried = datetime.fromisoformat(str(treatment.get(CLOCK))), list[datetime]()

    def fails(moments: Sequence[datetime]) -> list[bool]:
        treatments = [treatment.setting(CLOCK, CLOCK.read(each.isoformat())) for each in moments]
        case.dead_ends.update(treatments)
        case.experiment.run(treatments)
        tried.extend(moments)
        return [bool(case.tally(each, symptoms).failures) for each in treatments]

    days = [FIRST_DAY + timedelta(days=number) for number in range(_DAYS_TRIED)]
    zone = treatment.settings.get("timezone")
    on = _fitted(
        dict(conditions_on_days(failing.date(), ZoneInfo(str(zone)) if zone else None)),
        failing.date(),
        days,
        lambda some: fails([datetime.combine(day, failing.time()) for day in some]),
    )
    if on is None:
        return None
    ends = ("00:00:00", "10:20:30", "10:20:30.998", "10:20:59.998", "10:59:59.998", _LAST_INSTANT)
    # An instant before an edge may be over it by the time that it is read.
    is_on_an_edge = not 0 < failing.microsecond < _ON_AN_EDGE
    at = _fitted(
        dict(conditions_on_times()),
        failing.time(),
        [
            *(time(hour, 20, 30, 400_000) for hour in range(24)),
            *map(time.fromisoformat, ends * is_on_an_edge),
        ],
        lambda some: fails([datetime.combine(failing.date(), each) for each in some]),
    )
    words = ", ".join(filter(None, (on, f"at {failing.time():%H:%M:%S}" if at is None else at)))
    return f"{words} ({len(tried)} moments tried)" if words else None


def _fitted(
    conditions: Mapping[str, Callable[[T], bool]],
    failing: T,
    values: Sequence[T],
    fails: Callable[[Sequence[T]], list[bool]],
) -> str | None:
    """Return the first condition that fits every value tried, or None if none does.

    Values are tried until they tell the conditions apart, and a few more then check the one that is
    left.
    """
    left = {
        words: set(filter(holds, values)) for words, holds in conditions.items() if holds(failing)
    }
    untried = Random(0).sample(
        [value for value in values if value != failing], len(values) - (failing in values)
    )

    def attempt(tried: Sequence[T]) -> None:
        for value, failed in zip(tried, fails(tried), strict=True):
            untried.remove(value)
            for words in [words for words, members in left.items() if (value in members) != failed]:
                del left[words]

    def balance(value: T) -> int:
        holding = sum(value in members for members in left.values())
        return min(holding, len(left) - holding)

    while untried and balance(best := max(untried, key=balance)):
        attempt([best])
    if left:
        members = next(iter(left.values()))
        inside: list[T] = [value for value in untried if value in members]
        outside: list[T] = [value for value in untried if value not in members]
        attempt([*inside[:_CHECKS], *outside[:_CHECKS]])
    return next(iter(left), None)
