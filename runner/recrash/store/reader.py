"""Reads records from the store. Lists of series come oldest first."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from recrash.model.attempt import Attempt, Outcome
from recrash.model.codec import from_plain
from recrash.model.commands import store_command
from recrash.model.crash import Crash, Signature, Site
from recrash.model.errors import BadInput
from recrash.model.job import Environment
from recrash.model.repro import RECIPE_SUFFIX, Repro, Verdict
from recrash.model.stored import (
    Acknowledgement,
    Comparison,
    Context,
    Count,
    Example,
    Provenance,
    Request,
    Role,
    RunStatus,
    Series,
    SiteCount,
    Stopping,
    StoredAttempt,
    StoredRun,
)
from recrash.store import liveness
from recrash.store.database import Database, loads
from recrash.store.recorder import COLUMNS
from recrash.store.suites import Suites

T = TypeVar("T")

_LONGEST_ID = 18
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}


class Reader:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.suites = Suites(database, self.current_id)

    def run(self, run: int | None = None) -> StoredRun:
        """Return a run. With no id, return the latest that `recrash run` or `watch` made."""
        where = "id = ?1" if run is not None else "command IN ('run', 'watch') AND ?1 IS NULL"
        rows = self._db.rows(
            "SELECT id, command, status, started, finished, host, version, request"
            f" FROM runs WHERE {where} ORDER BY id DESC LIMIT 1",
            run,
        )
        if not rows:
            if run is None and (other := self.investigation()):
                command = self.run(other[0].run).command
                problem = f"holds the attempts of `{command}`, but no run of `run` or `watch`"
                cure = f"`{store_command('show')}` prints what it saw."
                raise BadInput(problem, cure, str(self._db.folder))
            problem = "there is no run here yet" if run is None else f"there is no run {run}"
            raise BadInput(problem, where_listed(), str(self._db.folder))
        number, command, status, started, finished, host, version, request = rows[0]
        if status == RunStatus.RUNNING and not liveness.is_live(self._db.folder, number):
            status = RunStatus.INTERRUPTED
        asked = loads(Request, request)
        return StoredRun(
            number, command, RunStatus(status), started, finished, host, version, asked
        )

    def investigation(self, name: str | None = None) -> list[Series]:
        """Return the latest command's series, if the store holds no run of `run` or `watch`.

        Given a name, return that repro's latest series, if neither command has measured it.
        """
        named = "(?1 IS NULL OR ?1 IN (name, history_name))"
        is_measured = self._db.value(
            "SELECT 1 FROM runs LEFT JOIN series ON run = runs.id"
            f" WHERE command IN ('run', 'watch') AND {named} LIMIT 1",
            name,
        )
        latest = f"SELECT max(run) FROM series JOIN counts ON series = series.id WHERE {named}"
        found = [] if is_measured else self._series(f"run = ({latest}) AND {named}", name)
        return [series for series in found if series.counts and series.role.has_a_result]

    def followed_failure(self, investigation: list[Series]) -> str | None:
        """Return the signature that an investigation drew a conclusion about, or else its first."""
        met = [signature for series in investigation for signature in series.by_signature]
        sql = "SELECT signature FROM findings WHERE run = ? AND signature NOT NULL ORDER BY rowid"
        concluded = [self.current_id(id) for (id,) in self._db.rows(sql, investigation[0].run)]
        return next((id for id in (*concluded, *met) if id in met), None)

    def series(self, series: int) -> Series:
        return self._series("series.id = ?", series)[0]

    def series_among(self, ids: list[int]) -> list[Series]:
        return self._series("series.id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def series_of_run(self, run: int) -> list[Series]:
        return self._series("run = ?", run)

    def measurements(self, name: str | None = None) -> list[Series]:
        """Return the series that count in the history, of all repros or of one, oldest first."""
        if name is None:
            return self._series("role = 'measurement'")
        return self._series("role = 'measurement' AND (history_name = ?1 OR name = ?1)", name)

    def earlier(self, series: Series) -> list[Series]:
        """Return earlier runs' measurements and confirmations of the same name and variant."""
        where = "history_name = ? AND variant IS ? AND run < ? AND role IN (?, ?)"
        roles = (Role.MEASUREMENT, Role.CONFIRMATION)
        return self._series(where, series.history_name, series.variant, series.run, *roles)

    def experiments(self, series: Series) -> list[Series]:
        """Return the series in which earlier runs of `explain` tried this repro in any way."""
        where = (
            "history_name = ? AND run < ? AND role = 'experiment'"
            " AND run IN (SELECT id FROM runs WHERE command = 'explain')"
        )
        return [
            each for each in self._series(where, series.history_name, series.run) if each.attempts
        ]

    def last_announced(self, run: int) -> list[Series]:
        """Return the measurements of the last run with these targets that announced changes."""
        same = " AND ".join(
            f"json_extract(runs.request, '$.{key}') IS json_extract(ours.request, '$.{key}')"
            for key in ("targets", "folder")
        )
        earlier = self._db.value(
            "SELECT runs.id FROM runs, runs ours WHERE ours.id = ? AND runs.id < ours.id"
            f" AND runs.status = 'finished' AND runs.command = 'run' AND {same}"
            " AND EXISTS (SELECT 1 FROM series WHERE run = runs.id AND comparison IS NOT NULL"
            " AND json_extract(comparison, '$.announces') IS NOT 0) ORDER BY runs.id DESC LIMIT 1",
            run,
        )
        return self._series("run = ? AND role = 'measurement'", earlier)

    def series_with(self, signature: str) -> list[Series]:
        where = "series.id IN (SELECT series FROM counts WHERE signature = ?) AND role != ?"
        return self._series(where, signature, Role.CONTROL)

    def context(self, series: int) -> Context:
        sql = "SELECT repro, environment, provenance FROM series WHERE id = ?"
        repro, environment, provenance = self._db.rows(sql, series)[0]
        return Context(
            self._db.get(Repro, repro),
            self._db.get(Environment, environment) if environment else None,
            self._db.get(Provenance, provenance) if provenance else Provenance(),
        )

    def notes(self, series: int) -> list[tuple[str, int]]:
        sql = "SELECT text, count FROM notes WHERE series = ? ORDER BY count DESC, text"
        return self._db.rows(sql, series)

    def attempt(self, attempt: int) -> StoredAttempt:
        rows = self._db.rows(
            "SELECT series, number, outcome, signature, host, warm, crash, output, evidence,"
            f" {', '.join(COLUMNS)} FROM attempts WHERE id = ?",
            attempt,
        )
        if not rows:
            show = store_command("show")
            cure = f"It may have been pruned. `{show}` lists the latest run's attempts."
            raise BadInput(f"there is no attempt {attempt}", cure, str(self._db.folder))
        series, number, outcome, signature, host, warm, crash, output, evidence, *rest = rows[0]
        plain = json.loads(self._db.get_text(evidence)) if evidence else {}
        plain |= dict(zip(COLUMNS, rest, strict=True), outcome=outcome)
        whole = replace(
            from_plain(Attempt, plain),
            host=host or None,
            warm=bool(warm),
            signature=self.signature(signature) if signature else None,
            crash=self._db.get(Crash, crash) if crash else None,
            output=self._db.get_text(output) if output else "",
        )
        return StoredAttempt(attempt, series, number, whole)

    def find_attempt(self, text: str) -> int | None:
        """Return the id of the stored attempt that a text names, or None.

        Other digits are no error: they may be a repro's name, or start a signature's id.
        """
        if not text.isdecimal() or len(text) > _LONGEST_ID:
            return None
        found: int | None = self._db.value("SELECT id FROM attempts WHERE id = ?", int(text))
        return found

    def attempt_ids(self, series: int, signature: str | None = None, limit: int = 10) -> list[int]:
        """Return the first attempts that failed with a signature, or, for None, did not fail."""
        sql = "SELECT id FROM attempts WHERE series = ? AND signature = ? ORDER BY id LIMIT ?"
        return [row[0] for row in self._db.rows(sql, series, signature or "", limit)]

    def peak_memories(self, series: int) -> list[int]:
        """Return the peak memory of each attempt that passed, the lowest first."""
        sql = (
            "SELECT peak_memory FROM attempts WHERE series = ? AND signature = ''"
            " AND outcome = 'passed' AND peak_memory ORDER BY 1"
        )
        return [row[0] for row in self._db.rows(sql, series)]

    def durations(self, series: int) -> list[float]:
        """Return the seconds that each passing attempt took, in the order of the attempts."""
        sql = (
            "SELECT seconds FROM attempts WHERE series = ? AND signature = ''"
            " AND outcome = 'passed' ORDER BY number"
        )
        return [row[0] for row in self._db.rows(sql, series)]

    def attempt_numbers(self, series: int) -> set[int]:
        sql = "SELECT number FROM attempts WHERE series = ?"
        return {row[0] for row in self._db.rows(sql, series)}

    def signature(self, signature: str) -> Signature:
        title = self._db.value("SELECT title FROM signatures WHERE id = ?", signature)
        return Signature(signature, title or signature)

    def current_id(self, signature: str) -> str:
        """Return the id that a signature has today, so that one in an old ticket still works."""
        seen = set()
        while signature not in seen:
            seen.add(signature)
            if self._db.value("SELECT 1 FROM counts WHERE signature = ? LIMIT 1", signature):
                break
            renamed = self._db.value("SELECT new FROM aliases WHERE old = ?", signature)
            signature = renamed or signature
        return signature

    def find_signature(self, prefix: str) -> Signature | None:
        rows = self._db.rows(
            "SELECT id FROM (SELECT id FROM signatures UNION SELECT old FROM aliases)"
            " WHERE substr(id, 1, length(?1)) = ?1",
            prefix.lower(),
        )
        found = sorted({self.current_id(row[0]) for row in rows}) if len(prefix) >= 4 else []
        if len(found) > 1:
            raise BadInput(f"several signatures start with {prefix}", f"Use one of: {found}.")
        return self.signature(found[0]) if found else None

    def example(self, signature: str, series: int | None = None) -> Example | None:
        """Return an example of a signature from `series`, or else from the latest with evidence."""
        rows = self._db.rows(
            "SELECT crash, (SELECT min(id) FROM attempts"
            " WHERE attempts.series = counts.series AND attempts.signature = ?1) AS attempt"
            f" FROM counts WHERE signature = ?1 AND {'series = ?2' if series else '?2 IS NULL'}"
            " ORDER BY attempt IS NULL, series DESC LIMIT 1",
            *(signature, series),
        )
        if not rows:
            return self._example_in_a_test(signature, series)
        crash, attempt = rows[0]
        crash = self._db.value("SELECT crash FROM attempts WHERE id = ?", attempt) or crash
        return Example(self.signature(signature), self._db.get(Crash, crash), attempt)

    def _example_in_a_test(self, signature: str, series: int | None) -> Example | None:
        rows = self._db.rows(
            "SELECT crash, (SELECT id FROM attempts WHERE id = attempt) FROM test_failures"
            " WHERE signature = ? AND series = coalesce(?, series) ORDER BY series DESC LIMIT 1",
            *(signature, series),
        )
        return next(
            (Example(self.signature(signature), self._db.get(Crash, c), a) for c, a in rows), None
        )

    def sites(self, series: int) -> tuple[SiteCount, ...]:
        """Return the statements at which a series' attempts failed, the commonest first."""
        counts: Counter[tuple[str, Site]] = Counter()
        for signature, crash, count in self._db.rows(
            "SELECT signature, crash, count(*) FROM attempts WHERE series = ? AND signature != ''"
            " GROUP BY signature, crash",
            series,
        ):
            if site := json.loads(self._db.get_text(crash)).get("site"):
                counts[signature, from_plain(Site, site)] += count
        return tuple(SiteCount(*key, count) for key, count in counts.most_common())

    def acknowledgement(self, signature: str) -> Acknowledgement | None:
        sql = "SELECT note, link, time FROM acknowledgements WHERE signature = ?"
        rows = self._db.rows(sql, signature)
        return Acknowledgement(*rows[0]) if rows else None

    def finding(self, record: type[T], command: str, series: Series, signature: str) -> T | None:
        """Return the latest conclusion that a command drew about this failure of a repro."""
        found = self.findings(record, command, series.history_name)
        return next((finding for id, finding in found if id == signature), None)

    def findings(self, record: type[T], command: str, name: str | None) -> Iterator[tuple[str, T]]:
        """Yield what a command concluded about a repro or its recipe, the latest first.

        Each finding comes with its signature. Another repro's findings do not count, because a
        signature such as a bare exit code fits many bugs.
        """
        for theirs, signed, finding in self._db.rows(
            "SELECT history_name, signature, finding FROM findings JOIN runs ON runs.id = run"
            " WHERE coalesce(on_behalf_of, command) = ? AND signature IS NOT NULL"
            " ORDER BY run DESC, findings.rowid DESC",
            command,
        ):
            if name is None or _without_recipe_suffix(theirs) == _without_recipe_suffix(name):
                yield self.current_id(signed), loads(record, finding)

    def _series(self, where: str, *values: Any) -> list[Series]:
        counts = defaultdict(list)
        for series, outcome, signature, *rest in self._db.rows(
            "SELECT series, outcome, signature, host, count, unmatched, warm, seconds"
            f" FROM series JOIN counts ON series = series.id WHERE {where}",
            *values,
        ):
            counts[series].append(Count(_OUTCOMES[outcome], signature or None, *rest))
        rows = self._db.rows(
            "SELECT series.id, run, started, host, role, name, history_name, variant, path,"
            " stopping, planned, unknown, not_run, reason, comparison"
            f" FROM series JOIN runs ON runs.id = run WHERE {where} ORDER BY run, series.id",
            *values,
        )
        return [_series(row, tuple(counts[row[0]])) for row in rows]


def _without_recipe_suffix(name: str) -> str:
    while name.endswith(RECIPE_SUFFIX):
        name = name.removesuffix(RECIPE_SUFFIX)
    return name


def where_listed() -> str:
    """Return a sentence, for an error's cure, that names the command to list what is stored."""
    return f"`{store_command('history')}` lists what is stored."


def nothing_called(subject: str) -> BadInput:
    pruned = "An old attempt may have been pruned. " if subject.isdecimal() else ""
    cure = pruned + where_listed()
    return BadInput(f"no attempt, signature or repro is called {subject!r}", cure)


def _series(row: Any, counts: tuple[Count, ...]) -> Series:
    number, run, started, host, role, name, history_name, variant, path = row[:9]
    stopping, planned, unknown, not_run, reason, comparison = row[9:]
    return Series(
        *(number, run, started, host, Role(role), name, history_name, variant, path),
        stopping=Stopping(stopping),
        planned=planned,
        unknown=unknown,
        not_run=Verdict(not_run) if not_run else None,
        reason=reason,
        comparison=_comparison(comparison) if comparison else None,
        counts=counts,
    )


@lru_cache(maxsize=1024)  # nearly all are alike: nothing changed
def _comparison(text: str) -> Comparison:
    return loads(Comparison, text)
