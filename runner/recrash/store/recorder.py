"""Writes one run as it happens. Only the coordinator has one."""

import json
import socket
import time
from collections.abc import Collection, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any, BinaryIO

from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.repro import Repro, Verdict
from recrash.model.stored import Comparison, Provenance, Request, Role, RunStatus, Stopping
from recrash.model.version import __version__
from recrash.store import liveness
from recrash.store.database import Database, dumps
from recrash.store.renames import PendingRenames
from recrash.store.suites import add_up_tests

# The fields of an attempt that differ every time. The others are blobs, which are mostly shared.
COLUMNS = ("started", "seconds", "cpu_seconds", "peak_memory", "seed", "hash_seed")
_APART = {*COLUMNS, "outcome", "signature", "host", "warm", "crash", "output"}
_EVIDENCE = [field.name for field in fields(Attempt) if field.name not in _APART]
_MOST_NOTES = 10


class Recorder:
    def __init__(self, database: Database, rules_version: int) -> None:
        self._db = database
        self._rules_version = rules_version
        self._lock: BinaryIO | None = None
        self._crash_text = lru_cache(maxsize=32)(dumps)  # most crashes repeat exactly
        self.run = 0
        self.renames = PendingRenames(database, rules_version)

    @property
    def log_path(self) -> str:
        return str(liveness.log_path(self._db.folder, self.run))

    def begin(
        self, command: str, request: Request, plans: Sequence[tuple[Repro, Stopping, int | None]]
    ) -> list[int]:
        """Start a run, with a measured series for each plan, and return the series' ids."""
        with self._db.transaction():
            self.run = self._db.insert(
                "runs",
                command=command,
                status=RunStatus.RUNNING,
                started=time.time(),
                host=socket.gethostname(),
                version=__version__,
                request=dumps(request),
            )
            series = [self._add_series(Role.MEASUREMENT, *plan) for plan in plans]
            self._refuse_if_already_running()
            self._lock = liveness.hold(self._db.folder, self.run)
        return series

    def resume(self, run: int) -> None:
        self.run = run
        with self._db.transaction():
            self._refuse_if_already_running(itself=True)
            self._lock = liveness.hold(self._db.folder, run)
            self._set_status(RunStatus.RUNNING, None)
            self._db.rows(
                "UPDATE series SET not_run = NULL, reason = NULL, comparison = NULL WHERE run = ?",
                run,
            )

    def end(self, status: RunStatus) -> None:
        try:
            with self._db.transaction():
                self._set_status(status, time.time())
        finally:
            if self._lock:
                self._lock.close()

    def add_series(self, role: Role, repro: Repro) -> int:
        with self._db.transaction():
            return self._add_series(role, repro, Stopping.ADAPTIVE, None)

    def describe(self, series: int, environment: Environment, provenance: Provenance) -> None:
        with self._db.transaction():
            self._update(
                series, environment=self._db.put(environment), provenance=self._db.put(provenance)
            )

    def mark(self, series: int, not_run: Verdict, reason: str) -> None:
        with self._db.transaction():
            self._update(series, not_run=not_run, reason=reason)

    def mark_adaptive(self, series: int) -> None:
        """Mark a series as adaptive, because its results decided how many attempts to make."""
        with self._db.transaction():
            self._update(series, stopping=Stopping.ADAPTIVE)

    def set_comparisons(self, comparisons: dict[int, Comparison]) -> None:
        with self._db.transaction():
            for series, comparison in comparisons.items():
                self._update(series, comparison=dumps(comparison))

    def add_finding(
        self, repro: Repro, signature: str | None, finding: Any, on_behalf_of: str | None = None
    ) -> None:
        """Store an investigation's conclusion, which may be any record, for `Reader.finding`."""
        with self._db.transaction():
            name = repro.plain_name or repro.name
            self._db.insert(
                "findings",
                run=self.run,
                history_name=name,
                signature=signature,
                finding=dumps(finding),
                on_behalf_of=on_behalf_of,
            )

    def add_attempt(
        self, series: int, number: int, attempt: Attempt, *, unmatched: bool, unknown: int
    ) -> int:
        db = self._db
        signature = attempt.signature.id if attempt.signature else ""
        key = (series, attempt.outcome, signature, attempt.host or "")
        with db.transaction():
            crash = db.put_text(self._crash_text(attempt.crash)) if attempt.crash else None
            attempt_id = db.insert(
                "attempts",
                **dict(zip(("series", "outcome", "signature", "host"), key, strict=True)),
                **{name: getattr(attempt, name) for name in COLUMNS},
                number=number,
                rules_version=self._rules_version,
                warm=attempt.warm,
                unmatched=unmatched,
                crash=crash,
                output=db.put_text(attempt.output) if attempt.output else None,
                evidence=db.put({name: getattr(attempt, name) for name in _EVIDENCE}),
            )
            db.rows(
                "INSERT INTO counts VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?)"
                " ON CONFLICT (series, outcome, signature, host) DO UPDATE SET"
                " count = count + 1, unmatched = unmatched + excluded.unmatched,"
                " warm = warm + excluded.warm, seconds = seconds + excluded.seconds",
                *(*key, unmatched, attempt.warm, attempt.seconds, crash),
            )
            db.rows(
                "UPDATE series SET unknown = ?2 WHERE id = ?1 AND unknown != ?2", series, unknown
            )
            if attempt.signature:
                db.rows(
                    "INSERT INTO signatures VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
                    " SET title = excluded.title WHERE title != excluded.title",
                    *(signature, attempt.signature.title, self._rules_version),
                )
            lost = (f"not counted: {attempt.reason}",) if attempt.reason else ()
            for note in {*attempt.notes, *lost}:
                self._note(series, note)
        return attempt_id

    def add_up_tests(self, series: int) -> None:
        add_up_tests(self._db, series, self._rules_version)

    def remark(self, series: int, text: str) -> None:
        """Store a note on the series as a whole, which has no count."""
        with self._db.transaction():
            self._db.rows("INSERT OR IGNORE INTO notes VALUES (?, ?, 0)", series, text)

    def move_attempts(
        self,
        source: int,
        target: int,
        only_overlapped: bool = False,
        numbers: Collection[int] | None = None,
    ) -> list[int]:
        """Move attempts from one series of this run to another, and return their ids.

        All are moved, or only those that overlapped, or those with these numbers.
        """
        db = self._db
        with db.transaction():
            rows = db.rows("SELECT id, evidence, number FROM attempts WHERE series = ?", source)
            rows = [row for row in rows if numbers is None or row[2] in numbers]
            overlapped = cache(lambda blob: json.loads(db.get_text(blob)).get("overlapped"))
            moved = [id for id, evidence, _ in rows if not only_overlapped or overlapped(evidence)]
            among = "id IN (SELECT value FROM json_each(?))"
            db.rows(f"UPDATE attempts SET series = ? WHERE {among}", target, json.dumps(moved))
            self._count_again(source)
            self._count_again(target)
            self._update(source, unknown=0)
        return moved

    def relabel(self, series: int, numbers: Sequence[int], like: Attempt, unmatched: bool) -> None:
        """Give some attempts of this run the outcome, crash and signature of `like`."""
        db, signature = self._db, like.signature
        with db.transaction():
            db.rows(
                "UPDATE attempts SET outcome = ?, signature = ?, crash = ?, unmatched = ?"
                " WHERE series = ? AND number IN (SELECT value FROM json_each(?))",
                *(like.outcome, signature.id if signature else ""),
                *(db.put(like.crash) if like.crash else None, unmatched),
                *(series, json.dumps(numbers)),
            )
            if signature:
                sql = "INSERT OR IGNORE INTO signatures VALUES (?, ?, ?)"
                db.rows(sql, signature.id, signature.title, self._rules_version)
            self._count_again(series)

    def _count_again(self, series: int) -> None:
        self._db.rows("DELETE FROM counts WHERE series = ?", series)
        self._db.rows(
            "INSERT INTO counts SELECT series, outcome, signature, host, count(*),"
            " sum(unmatched), sum(warm), sum(seconds), min(crash) FROM attempts"
            " WHERE series = ? GROUP BY series, outcome, signature, host",
            series,
        )

    def _note(self, series: int, text: str) -> None:
        self._db.rows(
            "INSERT INTO notes SELECT ?1, ?2, 1"
            " WHERE (SELECT count(*) FROM notes WHERE series = ?1 AND text != ?2) < ?3"
            " ON CONFLICT (series, text) DO UPDATE SET count = count + 1",
            *(series, text, _MOST_NOTES),
        )

    def _add_series(self, role: Role, repro: Repro, stopping: Stopping, planned: int | None) -> int:
        return self._db.insert(
            "series",
            run=self.run,
            role=role,
            name=repro.name,
            history_name=repro.plain_name or repro.name,
            variant=repro.variant,
            path=repro.path,
            stopping=stopping,
            planned=planned,
            repro=self._db.put(repro),
        )

    def _update(self, series: int, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._db.rows(f"UPDATE series SET {assignments} WHERE id = ?", *columns.values(), series)

    def _set_status(self, status: RunStatus, finished: float | None) -> None:
        sql = "UPDATE runs SET status = ?, finished = ? WHERE id = ?"
        self._db.rows(sql, status, finished, self.run)

    def _refuse_if_already_running(self, itself: bool = False) -> None:
        for run, name, started in self._db.rows(
            "SELECT runs.id, min(theirs.name), runs.started FROM runs"
            " CROSS JOIN series theirs ON theirs.run = runs.id"
            " JOIN series ours ON ours.run = ?1 AND ours.name = theirs.name"
            " AND ours.variant IS theirs.variant AND ours.path IS theirs.path"
            " WHERE runs.status = 'running' AND theirs.role = 'measurement' GROUP BY runs.id",
            self.run,
        ):
            if (itself or run != self.run) and liveness.is_live(self._db.folder, run):
                since = time.strftime("%Y-%m-%d %H:%M", time.localtime(started))
                raise CannotRun(
                    f"run {run} has been running {name} since {since}, so this one did not start",
                    "Wait for it, or give this run a store of its own with --results.",
                    str(self._db.folder),
                )
