"""Chooses which stored failure to export."""

import os
from dataclasses import dataclass, replace

from recrash.model.attempt import Attempt, Outcome
from recrash.model.commands import store_command
from recrash.model.config import Config
from recrash.model.crash import Crash, Signature
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.stored import Context, Count, Role, Series
from recrash.store import Reader
from recrash.store.reader import nothing_called, where_listed


@dataclass(frozen=True)
class Failure:
    series: Series
    context: Context
    signature: Signature
    crash: Crash
    attempt: Attempt  # empty, if its evidence has been pruned


def choose_failure(reader: Reader, subject: str | None) -> Failure:
    """Return the failure that `subject` names, or the latest run's if it is None.

    `subject` is an attempt's id, a repro's name or path, or a signature's id.
    """
    if subject is None:
        if investigation := reader.investigation():
            return _followed(reader, investigation)
        run = reader.run().id
        return _commonest(reader, reader.series_of_run(run), f"run {run}, the latest,")
    if attempt := reader.find_attempt(subject):
        return _of_attempt(reader, attempt)
    name, _, variant = subject.removesuffix("]").partition("[")
    named = reader.measurements(subject) or [
        series for series in reader.measurements(name) if series.variant == variant
    ]
    named = named or [s for s in reader.measurements() if s.path == os.path.abspath(subject)]
    if named:
        latest = max((series.run for series in named if series.failures), default=None)
        return _commonest(reader, [series for series in named if series.run == latest], subject)
    signature = reader.find_signature(subject)
    everywhere = reader.series_with(signature.id) if signature else []
    if not signature or not everywhere:
        if investigation := reader.investigation(subject):
            return _followed(reader, investigation)
        raise nothing_called(subject)
    # An investigation's first series is the one that it changed least.
    best = max(everywhere, key=lambda s: (s.role == Role.MEASUREMENT, s.run, -s.id))
    return _of_signature(reader, best, signature.id)


def choose_test_failure(reader: Reader, test: str, name: str | None) -> Failure:
    """Return a test's failure as `explain` last brought it on.

    If there is none, return its latest failure in a suite, or else in an investigation of it alone.
    """
    if explained := _as_explained(reader, test, name):
        return explained
    for series in reader.series_among(reader.suites.series_where_failed(test))[::-1]:
        if name in (None, series.name, series.history_name):
            return _in_a_suite(reader, series, test)
    for series in reader.investigation(name):
        if series.failures and reader.context(series.id).repro.test == test:
            return _of_signature(reader, series, next(iter(series.by_signature)))
    cure = f"`{store_command('show')}` lists the tests that failed."
    raise BadInput("has no stored failure", cure, test)


def _as_explained(reader: Reader, test: str, name: str | None) -> Failure | None:
    for signature, found in reader.findings(Explanation, "explain", name):
        if found.test == test and found.recipe:
            for series in reversed(reader.series_with(signature)):
                repro = reader.context(series.id).repro
                if (repro.test, repro.factors) == (test, found.recipe.factors):
                    failure = _of_signature(reader, series, signature)
                    # The stored timeout was chosen by `explain`, and fits only this machine.
                    repro = replace(repro, timeout=found.recipe.timeout or Config().timeout)
                    return replace(failure, context=replace(failure.context, repro=repro))
    return None


def _followed(reader: Reader, investigation: list[Series]) -> Failure:
    """Return the failure that an investigation followed, from the series that it changed least."""
    signature = reader.followed_failure(investigation)
    if not signature:
        problem = f"run {investigation[0].run}, the latest, has no failure to export"
        raise BadInput(problem, where_listed())
    series = next(each for each in investigation if signature in each.by_signature)
    test = reader.context(series.id).repro.test
    explained = _as_explained(reader, test, series.history_name) if test else None
    return explained or _of_signature(reader, series, signature)


def _in_a_suite(reader: Reader, series: Series, test: str) -> Failure:
    totals, context = reader.suites.totals(series.id), reader.context(series.id)
    assert totals
    failures, attempts = totals.counts(test)
    ways = totals.failures[test]
    counts = [Count(Outcome.FAILED, way.signature, "", way.count, 0, 0, 0) for way in ways]
    counts.append(Count(Outcome.PASSED, None, "", attempts - failures, 0, 0, 0))
    return Failure(
        replace(series, counts=tuple(counts)),
        replace(context, repro=replace(context.repro, test=test)),
        reader.signature(ways[0].signature),
        reader.suites.crash(ways[0]),
        reader.attempt(ways[0].attempt).attempt if ways[0].attempt else Attempt(Outcome.FAILED),
    )


def _commonest(reader: Reader, among: list[Series], named: str) -> Failure:
    failed = [series for series in among if series.failures and series.role == Role.MEASUREMENT]
    if not failed:
        raise BadInput(f"{named} has no failure to export", where_listed())
    # A failure that was not expected is the likelier one to be reported.
    series = max(failed, key=lambda each: any(count.unmatched for count in each.counts))
    return _of_signature(reader, series, next(iter(series.by_signature)))


def _of_signature(reader: Reader, series: Series, signature: str) -> Failure:
    example = reader.example(signature, series.id)
    if not example:
        raise BadInput(f"no crash with the signature {signature} is stored", where_listed())
    if example.attempt:
        return _of_attempt(reader, example.attempt)
    context = reader.context(series.id)
    return Failure(series, context, example.signature, example.crash, Attempt(Outcome.FAILED))


def _of_attempt(reader: Reader, number: int) -> Failure:
    stored = reader.attempt(number)
    attempt = stored.attempt
    if not (attempt.crash and attempt.signature):
        raise BadInput(
            f"attempt {number} did not fail", f"`{store_command('show')}` lists those that did."
        )
    series, context = reader.series(stored.series), reader.context(stored.series)
    return Failure(series, context, attempt.signature, attempt.crash, attempt)
