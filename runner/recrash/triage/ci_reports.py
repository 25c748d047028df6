"""Each test's rate, signatures and trend across the JUnit reports of many runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice, takewhile

from recrash.model.crash import Crash
from recrash.model.logs import (
    Classification,
    JUnitFile,
    ReportedTest,
    SignatureCount,
    TestGroup,
    TestTrend,
)
from recrash.parse.junit import JUnitReport
from recrash.signature import Signer
from recrash.stats import shift
from recrash.stats.intervals import exact_interval

_MOST_FAILURES = 50  # that are listed for one file, as for any log


@dataclass(slots=True)
class _Totals:
    """One test's totals. A run is a bit, so that thousands of runs of a test take little room."""

    attempts: int = 0
    failures: int = 0
    passed_in: int = 0
    failed_in: int = 0
    signatures: Counter[str] = field(default_factory=Counter)


class CiReports:
    """Adds up reports, each of which is taken for one run."""

    def __init__(self, signer: Signer) -> None:
        self._sign = lru_cache(maxsize=256)(signer.sign)
        self._files: dict[str, JUnitFile] = {}
        self._tests: defaultdict[str, _Totals] = defaultdict(_Totals)
        self._scopes: dict[str, str] = {}
        self._titles: dict[str, str] = {}

    def add(self, path: str, report: JUnitReport) -> tuple[Crash, ...]:
        """Count a report, and return its first crash of each signature."""
        run, failed = 1 << len(self._files), 0
        crashes: dict[str, Crash] = {}
        for test, tries in report.tries.items():
            totals = self._tests[test]
            totals.attempts += len(tries)
            for each in tries:
                if not each.failed:
                    totals.passed_in |= run
                    continue
                failed += not totals.failed_in & run
                totals.failures += 1
                totals.failed_in |= run
                if each.crash:
                    signature = self._sign(each.crash).signature
                    totals.signatures[signature.id] += 1
                    self._titles.setdefault(signature.id, signature.title)
                    crashes.setdefault(signature.id, each.crash)
        self._scopes |= report.scopes
        self._files[path] = JUnitFile(len(report.tries), failed, report.started, report.problem)
        return tuple(islice(crashes.values(), _MOST_FAILURES))

    def added_to(self, result: Classification) -> Classification:
        """Return the classification with what the reports say of each test."""
        runs = list(enumerate(self._files))
        if all(file.started for file in self._files.values()):
            runs.sort(key=lambda run: self._files[run[1]].started or 0)
        failing = [test for test, totals in self._tests.items() if totals.failures]
        alpha = shift.error_rate(len(failing))
        tests = sorted(
            (self._reported(test, runs, alpha) for test in failing),
            key=lambda test: (-test.failures, test.id),
        )
        logs = tuple(replace(log, junit=self._files.get(log.path)) for log in result.logs)
        return replace(result, logs=logs, tests=tuple(tests), test_groups=_groups(tests))

    def _reported(self, test: str, runs: Sequence[tuple[int, str]], alpha: float) -> ReportedTest:
        totals = self._with_unlisted_passes(test)
        outcomes = [
            _Outcome(path, bool(totals.passed_in >> run & 1), bool(totals.failed_in >> run & 1))
            for run, path in runs
            if (totals.passed_in | totals.failed_in) >> run & 1
        ]
        signatures = totals.signatures.most_common()
        return ReportedTest(
            test,
            totals.attempts,
            totals.failures,
            exact_interval(totals.failures, totals.attempts),
            tuple(SignatureCount(id, self._titles[id], count) for id, count in signatures),
            *_trend(outcomes, alpha),
        )

    def _with_unlisted_passes(self, test: str) -> _Totals:
        """Return a test's totals, with the passes that reports leave out.

        An import or a fixture is listed only when it fails, so it passed wherever its tests ran.
        """
        totals, ran_in = self._tests[test], 0
        if scope := self._scopes.get(test):
            for other, theirs in self._tests.items():
                if other.startswith((f"{scope}.", f"{scope}::")):
                    ran_in |= theirs.passed_in | theirs.failed_in
        unlisted = ran_in & ~(totals.passed_in | totals.failed_in)
        attempts = totals.attempts + unlisted.bit_count()
        return replace(totals, attempts=attempts, passed_in=totals.passed_in | unlisted)


@dataclass(frozen=True)
class _Outcome:
    """How a test did in one run. With a rerun it may have both passed and failed."""

    path: str
    passed: bool
    failed: bool


def _trend(runs: Sequence[_Outcome], alpha: float) -> tuple[TestTrend, str | None]:
    """Return a test's trend, and the run in which it began. `runs` has the oldest first."""
    failed = [number for number, run in enumerate(runs) if run.failed]
    streak = len(list(takewhile(lambda run: not run.passed, reversed(runs))))
    if streak == len(runs):
        return TestTrend.FAILING, None
    before = shift.Sample(len(failed) - streak, len(runs) - streak)
    if streak and shift.p_higher(shift.Sample(streak, streak), before) < alpha:
        return TestTrend.BROKEN, runs[-streak].path
    if any(run.passed for run in runs[failed[0] : failed[-1] + 1]):
        return TestTrend.FLAKY, None
    if streak:
        return TestTrend.UNDECIDED, runs[-streak].path
    # The chance that so many failures of a flaky test all come in a row.
    if (len(runs) - len(failed) + 1) / math.comb(len(runs), len(failed)) < alpha:
        return TestTrend.FIXED, runs[failed[-1] + 1].path
    return TestTrend.FLAKY, None


def _groups(tests: Iterable[ReportedTest]) -> tuple[TestGroup, ...]:
    members = defaultdict(list)
    for test in tests:
        for signature in test.signatures:
            members[signature.id, signature.title].append(test.id)
    groups = (TestGroup(id, title, tuple(ids)) for (id, title), ids in members.items())
    return tuple(sorted(groups, key=lambda group: -len(group.tests)))
