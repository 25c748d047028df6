"""Reads across all runs at once. SQLite does the adding up, so a year's history stays quick."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from recrash.model.history import RunSummary, Sighting
from recrash.store.database import Database
from recrash.store.reader import Reader

_HAS_CHANGE = "json_extract(comparison, '$.change') IS NOT NULL"


class Entry(NamedTuple):
    """Just enough of a measured series to choose it by, since a store has tens of thousands."""

    series: int
    run: int
    name: str
    history_name: str
    variant: str | None
    path: str | None
    warm: bool | None  # None where no attempt was made
    changed: bool


class Seen(NamedTuple):
    signature: str
    failures: int
    first: Sighting
    last: Sighting


class Timeline:
    def __init__(self, database: Database) -> None:
        self._db = database

    def entries(self, up_to: int | None = None, names: Sequence[str] = ()) -> list[Entry]:
        """Return an entry for each measured series, oldest first.

        With `names`, return only those that share a history with one of the names.
        """
        chosen = (
            "history_name IN (SELECT history_name FROM series"
            " WHERE name IN (SELECT value FROM json_each(?2))"
            " OR history_name IN (SELECT value FROM json_each(?2)))"
        )
        rows = self._db.rows(
            "SELECT id, run, name, history_name, variant, path,"
            f" (SELECT max(warm) > 0 FROM counts WHERE series = id), {_HAS_CHANGE}"
            " FROM series WHERE role = 'measurement' AND run <= coalesce(?1, run)"
            f" AND {chosen if names else '?2 NOT NULL'} ORDER BY id",
            *(up_to, json.dumps(list(names))),
        )
        return list(map(Entry._make, rows))

    def names_with(self, signature: str) -> list[str]:
        sql = "SELECT DISTINCT history_name FROM counts JOIN series ON id = series"
        return [row[0] for row in self._db.rows(f"{sql} WHERE signature = ?", signature)]

    def seen_in(self, series: Sequence[int]) -> list[Seen]:
        rows = self._db.rows(
            "SELECT signature, failures, early.id, early.started, late.id, late.started FROM ("
            " SELECT signature, sum(count) AS failures, min(series) AS low, max(series) AS high"
            " FROM json_each(?) CROSS JOIN counts ON series = value"
            " WHERE outcome = 'failed' AND signature != '' GROUP BY signature)"
            " JOIN runs early ON early.id = (SELECT run FROM series WHERE id = low)"
            " JOIN runs late ON late.id = (SELECT run FROM series WHERE id = high)",
            json.dumps(list(series)),
        )
        return [Seen(row[0], row[1], Sighting(*row[2:4]), Sighting(*row[4:])) for row in rows]

    def latest_runs(self, count: int) -> list[RunSummary]:
        reader = Reader(self._db)
        total = (
            "SELECT coalesce(sum(count), 0) FROM series JOIN counts ON series = series.id"
            " WHERE run = runs.id AND role IN ('measurement', 'experiment') AND outcome IN"
        )
        rows = self._db.rows(
            f"SELECT id, ({total} ('passed', 'failed')), ({total} ('failed')),"
            f" (SELECT count(*) FROM series WHERE run = runs.id AND {_HAS_CHANGE})"
            " FROM runs ORDER BY id DESC LIMIT ?",
            count,
        )
        runs = [(reader.run(run), totals) for run, *totals in reversed(rows)]
        return [RunSummary(r.id, r.command, r.status, r.started, *totals) for r, totals in runs]
