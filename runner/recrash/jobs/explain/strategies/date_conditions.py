"""The conditions on a date or a time of day that a failure can be found to follow."""

from calendar import day_name, isleap, month_name, monthrange
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

FIRST_DAY = date(2024, 1, 1)
_ANY = ""


def conditions_on_days(
    day: date, zone: ZoneInfo | None
) -> Iterator[tuple[str, Callable[[date], bool]]]:
    """Yield conditions that may hold on this day, each with its words, the simplest first."""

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
    for year in range(FIRST_DAY.year + 1, FIRST_DAY.year + 16):
        yield f"from {year} on", date(year, 1, 1).__le__
    yield "from 19 January 2038 on", date(2038, 1, 19).__le__
    if zone:
        yield "on the day that the clocks change", lambda d: changes_clocks(d, 0)
        yield "on the day before the clocks change", lambda d: changes_clocks(d, 1)
        yield "on the day after the clocks change", lambda d: changes_clocks(d, -1)
        yield "in daylight-saving time", lambda d: bool(datetime.combine(d, time(12), zone).dst())


def conditions_on_times() -> Iterator[tuple[str, Callable[[time], bool]]]:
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
