"""The numbers behind the heat map and the charts, packed small for plots.js."""

from collections.abc import Sequence

from recrash.model.history import Trend
from recrash.model.rate import Rate
from recrash.model.text import one_line
from recrash.report.words import local_time


def plot_data(trends: Sequence[Trend | None]) -> dict[str, object]:
    """Return the trends as data for plots.js.

    A point is [run, reading] or [run, reading, change, summary]. Its run and its reading are
    indexes into the lists of those names.
    """
    started = {point.run: point.started for trend in trends if trend for point in trend.points}
    columns = {run: column for column, run in enumerate(sorted(started))}
    readings: dict[tuple[str, int, int, Rate], int] = {}
    rows = []
    for trend in trends:
        row = []
        for point in trend.points if trend else ():
            reading = (point.verdict, point.failures, point.attempts, point.rate)
            packed: list[object] = [columns[point.run], readings.setdefault(reading, len(readings))]
            if point.change:
                packed += [point.change, one_line(point.change_summary or "", 200)]
            row.append(packed)
        rows.append(row)
    return {
        "runs": [[run, local_time(started[run])] for run in columns],
        "readings": [_reading(*reading) for reading in readings],
        "rows": rows,
    }


def _reading(verdict: str, failures: int, attempts: int, rate: Rate) -> list[object]:
    return [verdict, failures, attempts, round(rate.low, 4), round(rate.high, 4), str(rate)]
