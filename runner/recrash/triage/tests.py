"""Each test of a suite: its own rate, and what has changed against its own history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.attempt import Outcome
from recrash.model.rate import Rate
from recrash.model.repro import Verdict
from recrash.model.results import SignatureResult, TestRate
from recrash.model.stored import Change, Count, Series, TestChange, TestTotals
from recrash.model.text import counted
from recrash.stats import shift
from recrash.stats.shift import Sample
from recrash.store.reader import Reader
from recrash.triage.verdict import rate_of

_MOST_RUNS = 90
_BAD_NEWS_FIRST = (Change.NEW, Change.REGRESSED, Change.WORSE, Change.FIXED, Change.BETTER)


def rates_of_tests(reader: Reader, series: Series) -> tuple[TestRate, ...]:
    """Return the rates of the tests that failed: flaky ones first, and by rate within those."""
    totals = reader.suites.totals(series.id)
    if not totals:
        return ()
    rates = (_rate_of_test(reader, series, totals, test) for test in totals.failures)
    return tuple(
        sorted(rates, key=lambda t: (t.verdict != Verdict.FLAKY, -t.failures / t.attempts, t.id))
    )


def _rate_of_test(reader: Reader, series: Series, totals: TestTotals, test: str) -> TestRate:
    failures, attempts = totals.counts(test)
    signatures = tuple(
        SignatureResult(
            id=each.signature,
            title=reader.signature(each.signature).title,
            count=each.count,
            rate=rate_in(series, each.count, attempts),
            crash=reader.suites.crash(each),
            attempt=each.attempt,
            expected=False,
            seen_fresh=None,
            acknowledgement=reader.acknowledgement(each.signature),
            phase=each.phase,
        )
        for each in totals.failures[test]
    )
    follows_server = series.comparison and series.comparison.follows_server
    always = series.failures if follows_server else attempts
    verdict = Verdict.FAILING if failures >= always else Verdict.FLAKY
    news = change_of(series, test)
    rate = rate_in(series, failures, attempts)
    return TestRate(
        test, verdict, attempts, failures, rate, signatures, news.change if news else None
    )


def rate_in(series: Series, failures: int, attempts: int) -> Rate:
    """Return a test's rate by the series' stopping rule. The test may have missed attempts."""
    planned = attempts if series.attempts == series.planned else None
    counts = (Count(Outcome.PASSED, None, "", attempts, 0, 0, 0),)
    return rate_of(replace(series, planned=planned, counts=counts), failures)


def change_of(series: Series, test: str) -> TestChange | None:
    changes = series.comparison.tests if series.comparison else ()
    return next((change for change in changes if change.test == test), None)


def changes_of_tests(
    reader: Reader, past: Sequence[Series], series: Series, alpha: float
) -> tuple[TestChange, ...] | None:
    """Return each test's change, bad news first.

    Return None unless this run and an earlier one both have results for their tests.
    """
    now = reader.suites.totals(series.id)
    runs = [
        (s, totals) for s in past[-_MOST_RUNS:] if now and (totals := reader.suites.totals(s.id))
    ]
    if not (now and runs):
        return None
    tests = sorted({*now.failures, *(test for _, totals in runs for test in totals.failures)})
    found = (c for test in tests for c in _change(test, runs, now, alpha / len(tests)))
    return tuple(sorted(found, key=lambda each: _BAD_NEWS_FIRST.index(each.change)))


def _change(
    test: str, runs: Sequence[tuple[Series, TestTotals]], now: TestTotals, alpha: float
) -> Iterator[TestChange]:
    latest = Sample(*now.counts(test))
    earlier = [Sample(*totals.counts(test)) for _, totals in runs]
    tonight = f"{test} failed {latest.failures}/{latest.attempts}"
    if latest.failures and not shift.total(earlier).failures:
        before = counted(shift.total(earlier).attempts, "earlier attempt")
        yield TestChange(test, Change.NEW, f"{tonight}, and never in {before}")
        return
    told = [(n, news.change) for n, (s, _) in enumerate(runs) if (news := change_of(s, test))]
    since, last_news = told[-1] if told else (0, None)
    samples = [sample for sample in (*earlier[since:], latest) if sample.attempts]
    if latest.failures and last_news == Change.FIXED:
        yield TestChange(test, Change.REGRESSED, f"{tonight}, after it had been fixed")
    elif latest.attempts and (moved := shift.find_shift(samples, alpha)):
        change = (
            Change.FIXED if moved.gone else Change.WORSE if moved.direction > 0 else Change.BETTER
        )
        after, before = (f"{s.failures}/{s.attempts}" for s in (moved.after, moved.before))
        yield TestChange(test, change, f"{test} failed {after}, against {before} before")
    elif latest.failures and not _has_a_known_signature(test, runs, now):
        yield TestChange(test, Change.NEW, f"{tonight}, in another way than before")


def _has_a_known_signature(
    test: str, runs: Sequence[tuple[Series, TestTotals]], now: TestTotals
) -> bool:
    """Return whether the test failed in a way that it has before.

    If it has had several signatures, any counts as known, or each rare form would make news.
    """
    known = {each.signature for _, totals in runs for each in totals.failures.get(test, ())}
    return len(known) > 1 or any(each.signature in known for each in now.failures[test])
