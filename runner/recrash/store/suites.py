"""The totals of each test of a series that ran pytest."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from recrash.model.attempt import TestOutcome
from recrash.model.codec import from_plain
from recrash.model.crash import Crash
from recrash.model.stored import TestFailures, TestTotals
from recrash.store.database import Database


def add_up_tests(db: Database, series: int, rules_version: int) -> None:
    """Add up each test's outcomes over a series' attempts, and store the totals.

    A test that ran twice in one attempt counts once, by its first failure.
    """
    ran: Counter[str] = Counter()
    failed: dict[tuple[str, str, str], list[Any]] = {}
    for evidence, times, first in db.rows(
        "SELECT evidence, count(*), min(id) FROM attempts WHERE series = ?"
        " AND outcome IN ('passed', 'failed') AND evidence NOT NULL GROUP BY evidence ORDER BY 3",
        series,
    ):
        tests = json.loads(db.get_text(evidence)).get("tests") or ()
        ran.update({t["id"]: times for t in tests if t["outcome"] != TestOutcome.SKIPPED})
        for test in {t["id"]: t for t in reversed(tests) if t.get("signature")}.values():
            key = test["id"], test.get("phase", "call"), test["signature"]["id"]
            failed.setdefault(key, [0, test, first])[0] += times
    if not ran:
        return
    # A file counts only when it could not be collected, but it was tried in every attempt.
    made = db.value(
        "SELECT sum(count) FROM counts WHERE series = ? AND outcome IN ('passed', 'failed')", series
    )
    totals = {**ran, **{test: made for test, phase, _ in failed if phase == "collection"}}
    with db.transaction():
        blob = db.put_text(json.dumps(totals, sort_keys=True))
        db.rows("INSERT OR REPLACE INTO suites VALUES (?, ?)", series, blob)
        db.rows("DELETE FROM test_failures WHERE series = ?", series)
        for key, (count, test, first) in failed.items():
            crash = db.put(from_plain(Crash, test["crash"]))
            sql = "INSERT INTO test_failures VALUES (?, ?, ?, ?, ?, ?, ?)"
            db.rows(sql, series, *key, count, crash, first)
            sql = "INSERT OR IGNORE INTO signatures VALUES (?, ?, ?)"
            db.rows(sql, key[2], test["signature"]["title"], rules_version)


class Suites:
    def __init__(self, database: Database, current_id: Callable[[str], str]) -> None:
        self._db, self._current_id = database, current_id
        self._attempts: dict[int, dict[str, int]] = {}  # by blob, which most nights share

    def totals(self, series: int) -> TestTotals | None:
        blob = self._db.value("SELECT attempts FROM suites WHERE series = ?", series)
        if not blob:
            return None
        if blob not in self._attempts:
            self._attempts[blob] = json.loads(self._db.get_text(blob))
        failures = defaultdict(list)
        for test, phase, signature, *rest in self._db.rows(
            "SELECT test, phase, signature, count, crash,"
            " (SELECT id FROM attempts WHERE id = attempt)"
            " FROM test_failures WHERE series = ? ORDER BY count DESC",
            series,
        ):
            failures[test].append(TestFailures(phase, self._current_id(signature), *rest))
        return TestTotals(self._attempts[blob], dict(failures))

    def crash(self, failures: TestFailures) -> Crash:
        return self._db.get(Crash, failures.crash)

    def series_where_failed(self, test: str) -> list[int]:
        sql = "SELECT DISTINCT series FROM test_failures WHERE test = ? ORDER BY series"
        return [series for (series,) in self._db.rows(sql, test)]
