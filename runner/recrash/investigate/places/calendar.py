"""The edges of the calendar, and the condition under which a moment fails."""

from calendar import day_name, isleap, month_name, monthrange
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from random import Random
from typing import TypeVar
from zoneinfo import ZoneInfo

from recrash.factors import CLOCK
from recrash.investigate.explain.confirm import Finding
from recrash.investigate.explain.observations import Observations, Settings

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
EDGES: tuple[Settings, ...] = (
    *({"clock": moment} for moment in _MOMENTS),
    *({"clock": moment, "timezone": "America/New_York"} for moment in _IN_NEW_YORK),
)
_FIRST_DAY, _DAYS_TRIED = date(2024, 1, 1), 16 * 365
_CHECKS = 4  # on each side of a condition
_ON_AN_EDGE = 900_000  # microseconds
_ANY = ""


def away_from_edges(observed: Observations, finding: Finding) -> Finding:
    """With noon as its moment, if that fails too. A slow attempt may be over an edge too soon."""
    failing = datetime.fromisoformat(str(finding.provoking.setting))
    if failing.microsecond < _ON_AN_EDGE:
        return finding
    noon = replace(finding.provoking, setting=CLOCK.read(f"{failing.date()}T{_NOON}"))
    observed.attempt([finding.settings(noon)] * 2)
    return (
        replace(finding, provoking=noon)
        if observed.tally(finding.settings(noon)).failures > 1
        else finding
    )


def condition_of(observed: Observations, finding: Finding) -> str | None:
    """In words that follow "fails". First the date is varied, and then the time of day."""
    failing = datetime.fromisoformat(str(finding.provoking.setting))
    before = len(observed.entries)

    def fails(moments: Sequence[datetime]) -> list[bool]:
        orders = [{**finding.beside, CLOCK.name: CLOCK.read(m.isoformat()) or ""} for m in moments]
        observed.attempt(orders)
        return [bool(observed.tally(settings).failures) for settings in orders]

    days = [_FIRST_DAY + timedelta(days=number) for number in range(_DAYS_TRIED)]
    zone = finding.beside.get("timezone")
    on = _fitted(
        dict(_conditions_on_days(failing.date(), ZoneInfo(str(zone)) if zone else None)),
        failing.date(),
        days,
        lambda tried: fails([datetime.combine(day, failing.time()) for day in tried]),
    )
    if on is None:
        return None
    edges = ("00:00:00", "10:20:30", "10:20:30.998", "10:20:59.998", "10:59:59.998", _LAST_INSTANT)
    # An instant before an edge may be over it by the time that it is read.
    is_on_an_edge = not 0 < failing.microsecond < _ON_AN_EDGE
    at = _fitted(
        dict(_conditions_on_times()),
        failing.time(),
        [
            *(time(hour, 20, 30, 400_000) for hour in range(24)),
            *map(time.fromisoformat, edges * is_on_an_edge),
        ],
        lambda tried: fails([datetime.combine(failing.date(), each) for each in tried]),
    )
    words = ", ".join(filter(None, (on, f"at {failing.time():%H:%M:%S}" if at is None else at)))
    return f"{words} ({len(observed.entries) - before} moments tried)" if words else None


def _fitted(
    conditions: Mapping[str, Callable[[T], bool]],
    failing: T,
    values: Sequence[T],
    fails: Callable[[Sequence[T]], list[bool]],
) -> str | None:
    """The first condition that agrees with all that was tried, and then with some more."""
    left = {
        words: set(filter(holds, values)) for words, holds in conditions.items() if holds(failing)
    }
    untried = Random().sample(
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


def _conditions_on_days(
    day: date, zone: ZoneInfo | None
) -> Iterator[tuple[str, Callable[[date], bool]]]:
    def days_in(d: date, later: int = 0) -> int:
        year, month = divmod(12 * d.year + d.month - 1 + later, 12)
        return monthrange(year, month + 1)[1]

    def changes_clocks(d: date, later: int) -> bool:
        start = datetime.combine(d + timedelta(days=later), time(), zone)
        return start.utcoffset() != (start + timedelta(days=1)).utcoffset()

    def between(first: int, last: int) -> Callable[[date], bool]:
        return lambda d: first <= d.day <= last

    yield _ANY, lambda _: True
    for first, last in ((1, 9), (1, 12), (10, 31), (13, 31), (28, 31), (29, 31), (30, 31)):
        yield f"on the {_nth(first)} to {_nth(last)}", between(first, last)
    yield f"on the {_nth(day.day)}", between(day.day, day.day)
    yield "on the last day of a month", lambda d: d.day == days_in(d)
    yield "on a 29th to 31st that the next month lacks", lambda d: d.day > days_in(d, 1)
    yield "on a 29th to 31st that the month before lacks", lambda d: d.day > days_in(d, -1)
    yield f"in {month_name[day.month]}", lambda d: d.month == day.month
    yield "in August and September", lambda d: d.month in (8, 9)
    yield "from January to September", lambda d: d.month < 10
    yield "from October to December", lambda d: d.month >= 10
    named, date_is = f"on {day.day} {month_name[day.month]}", (day.month, day.day)
    yield named, lambda d: (d.month, d.day) == date_is
    kinds = {0: "a leap year", 1: "the year after a leap year", 3: "the year before a leap year"}
    if kind := kinds.get(day.year % 4):
        yield (
            f"{named} of {kind}",
            lambda d: (d.month, d.day) == date_is and (d.year - day.year) % 4 == 0,
        )
    yield (
        f"{named}, except in a leap year",
        lambda d: (d.month, d.day) == date_is and not isleap(d.year),
    )
    yield (
        "on 28 and 29 February of a leap year",
        lambda d: d.month == 2 and d.day >= 28 and isleap(d.year),
    )
    yield "in a leap year", lambda d: isleap(d.year)
    yield (
        "when the next 365 days hold a 29 February",
        lambda d: isleap(d.year + (d.month > 2)) and (d.month, d.day) != (2, 29),
    )
    yield f"on a {day_name[day.weekday()]}", lambda d: d.weekday() == day.weekday()
    yield "on Saturdays and Sundays", lambda d: d.weekday() >= 5
    yield "on Fridays and Saturdays", lambda d: d.weekday() in (4, 5)
    yield "in ISO week 53", lambda d: d.isocalendar().week == 53
    yield "when the ISO year is not the calendar year", lambda d: d.isocalendar().year != d.year
    for year in range(_FIRST_DAY.year + 1, _FIRST_DAY.year + 16):
        yield f"from {year} on", date(year, 1, 1).__le__
    yield "from 19 January 2038 on", date(2038, 1, 19).__le__
    if zone:
        yield "on the day that the clocks change", lambda d: changes_clocks(d, 0)
        yield "on the day before the clocks change", lambda d: changes_clocks(d, 1)
        yield "on the day after the clocks change", lambda d: changes_clocks(d, -1)
        yield "in daylight-saving time", lambda d: bool(datetime.combine(d, time(12), zone).dst())


def _conditions_on_times() -> Iterator[tuple[str, Callable[[time], bool]]]:
    def within(first: int, hours: int) -> Callable[[time], bool]:
        return lambda t: (t.hour - first) % 24 < hours

    yield _ANY, lambda _: True
    yield "unless midnight passes", lambda t: t < time(23, 59, 59, 900_000)
    yield "as midnight passes", lambda t: t >= time(23, 59, 59, 900_000)
    yield "as an hour ends", lambda t: (t.minute, t.second) == (59, 59) and t.microsecond > 900_000
    yield "as a minute ends", lambda t: t.second == 59 and t.microsecond > 900_000
    yield "as a second ends", lambda t: t.microsecond > 900_000
    yield "at a whole second", lambda t: not t.microsecond
    yield "at midnight", lambda t: t == time()
    for hours in range(1, 24):
        for first in range(24):
            yield (
                f"from about {first}:00 to {(first + hours - 1) % 24 + 1}:00",
                within(first, hours),
            )


def _nth(day: int) -> str:
    return f"{day}{'th' if 3 < day < 21 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
