"""Builds the view model of a run from the store, so that it reads the same live and later."""

from collections.abc import Iterator
from dataclasses import replace

from recrash.model.attempt import Attempt, Outcome
from recrash.model.repro import Expect, Verdict
from recrash.model.results import Overlap, ReproResult, RunResult, SignatureResult
from recrash.model.stored import Comparison, Context, Count, Role, Series
from recrash.model.text import counted
from recrash.store import Reader
from recrash.triage.durations import slow_attempts
from recrash.triage.grid import grids
from recrash.triage.next_step import next_step
from recrash.triage.notes import (
    forgotten_files,
    needs_overlap,
    one_host_only,
    slow_note,
    steady_growth,
    text_like_a_pattern,
    unconfirmed,
)
from recrash.triage.past import Past
from recrash.triage.symptoms import Symptom, is_covered
from recrash.triage.tests import rates_of_tests
from recrash.triage.verdict import (
    doubtful_reproduction,
    expectation_text,
    is_as_expected,
    rate_of,
    reproduction_of,
    verdict_of,
)

_OUTPUTS_COMPARED = 4


def run_result(reader: Reader, run: int | None = None) -> RunResult:
    """Return the result of a stored run, by default the latest."""
    stored = reader.run(run)
    everything = reader.series_of_run(stored.id)
    shown = [series for series in everything if series.role.has_a_result]
    contexts = [reader.context(series.id) for series in shown]
    results = tuple(
        _repro_result(reader, series, context, _checks_of(series, everything))
        for series, context in zip(shown, contexts, strict=True)
    )
    repros = [context.repro for context in contexts]
    measured = stored.command in ("run", "watch")
    return RunResult(
        id=stored.id,
        status=stored.status,
        started=stored.started,
        finished=stored.finished,
        host=stored.host,
        repros=results,
        grids=grids(repros, results) if measured else (),
        next_step=next_step(stored, repros, results) if measured else None,
    )


def _checks_of(series: Series, everything: list[Series]) -> list[Series]:
    """Return the series that were made to check this one."""
    key = (False, series.name, series.variant)
    return [s for s in everything if (s.role.has_a_result, s.name, s.variant) == key]


def _repro_result(
    reader: Reader, series: Series, context: Context, beside: list[Series]
) -> ReproResult:
    confirmations = [other for other in beside if other.role == Role.CONFIRMATION]
    overlap = _overlap(reader, series, beside)
    repro, comparison = context.repro, series.comparison or Comparison()
    signatures = tuple(_signatures(reader, series, repro.expect, confirmations))
    stored = [(t, n) for t, n in reader.notes(series.id) if t != f"not counted: {series.reason}"]
    notes = [f"{text} ({counted(n, 'attempt')})" if n else text for text, n in stored]
    notes += needs_overlap(overlap)
    notes += _symptom_notes(reader, series)
    if series.planned and 0 < series.attempts < series.planned:
        notes.append(f"only {series.attempts} of {series.planned} attempts were made")
    notes += unconfirmed(signatures, confirmations)
    notes += one_host_only(series, signatures)
    notes += forgotten_files(repro, signatures)
    notes += text_like_a_pattern(repro, signatures)
    notes += doubtful_reproduction(repro.expect, signatures)
    is_measured = series.role is Role.MEASUREMENT
    wanted = 1 if series.failures or repro.result else _OUTPUTS_COMPARED
    first = reader.attempt_ids(series.id, limit=wanted) if is_measured else []
    passed = [reader.attempt(each).attempt for each in first]
    notes += steady_growth(passed[0]) if passed else ()
    slow = slow_attempts(reader, series) if is_measured else None
    notes += slow_note(slow)
    return ReproResult(
        name=series.name,
        variant=series.variant,
        verdict=verdict_of(series),
        as_expected=is_as_expected(series, repro.expect),
        change=comparison.change,
        attempts=series.attempts,
        failures=series.failures,
        rate=rate_of(series),
        signatures=signatures,
        expected=expectation_text(repro.expect),
        reproduction=reproduction_of(series, repro.expect),
        reason=series.reason or (None if series.attempts else "no attempt has finished"),
        change_summary=comparison.summary,
        differences=comparison.differences,
        attempts_to_settle=comparison.attempts_to_settle,
        notes=tuple(notes),
        warm=series.warm,
        seconds=sum(count.seconds for count in series.counts),
        path=series.path,
        description=repro.description,
        source=repro.source,
        environment=context.environment,
        overlap=overlap,
        good_commit=comparison.good_commit,
        tests=rates_of_tests(reader, series),
        results=comparison.results,
        peak_memory=comparison.peak_memory,
        usage=passed[0].usage if passed else (),
        varying_number=_varying_number(passed),
        slow=slow,
    )


def _varying_number(attempts: list[Attempt]) -> str | None:
    outputs = {each.output for each in attempts if each.outcome is Outcome.PASSED}
    if len(outputs) < 2 or attempts[0].tests:
        return None
    from recrash.parse.numbers import varying_number

    return varying_number(list(outputs), max(each.seconds for each in attempts))


def _overlap(reader: Reader, series: Series, beside: list[Series]) -> Overlap | None:
    apart = next((other for other in beside if other.role == Role.OVERLAP), None)
    if not apart:
        return None
    lone = [series, *(other for other in beside if other.role == Role.CONTROL)]
    seen_alone = {signature for other in lone for signature in other.by_signature}
    signatures = _signatures(reader, replace(apart, counts=_as_fresh(apart)), Expect(), [])
    needing = tuple(signature for signature in signatures if signature.id not in seen_alone)
    return Overlap(apart.attempts, sum(other.attempts for other in lone), needing)


def _as_fresh(series: Series) -> tuple[Count, ...]:
    """Return the counts marked as fresh, so that no fresh interpreter has to confirm them."""
    return tuple(replace(count, warm=0) for count in series.counts)


def _signatures(
    reader: Reader, series: Series, expect: Expect, confirmations: list[Series]
) -> Iterator[SignatureResult]:
    past = Past(reader, series) if series.warm and series.failures else None
    unmatched = {count.signature for count in series.counts if count.unmatched}
    for signature, count in series.by_signature.items():
        example = reader.example(signature, series.id)
        assert example
        confirmed = any(signature in other.by_signature for other in confirmations)
        yield SignatureResult(
            id=signature,
            title=example.signature.title,
            count=count,
            rate=rate_of(series, count),
            crash=example.crash,
            attempt=example.attempt,
            expected=expect.verdict != Verdict.PASSED and signature not in unmatched,
            seen_fresh=(confirmed or past.seen_fresh(signature)) if past else None,
            acknowledgement=None
            if _unacknowledged_sites(reader, series, signature)
            else reader.acknowledgement(signature),
        )


def _unacknowledged_sites(reader: Reader, series: Series, signature: str) -> list[Symptom]:
    """Return an acknowledged signature's sites that were first seen after the acknowledgement."""
    symptoms = [Symptom(signature, s.site) for s in series.sites_by_signature.get(signature, ())]
    if not (known := reader.acknowledgement(signature) if symptoms else None):
        return []
    history = [other for other in reader.series_with(signature) if other.comparison]
    return [symptom for symptom in symptoms if not is_covered(symptom, known, history)]


def _symptom_notes(reader: Reader, series: Series) -> Iterator[str]:
    for signature in series.by_signature:
        sites = [f"{s.site} ({s.count})" for s in series.sites_by_signature.get(signature, ())]
        if len(sites) > 1:
            yield f"{signature} comes from several lines: {', '.join(sites)}"
        if new := ", ".join(
            str(each.site) for each in _unacknowledged_sites(reader, series, signature)
        ):
            yield f"{signature} was acknowledged before it was seen at {new}"
    if listed := series.comparison.listed if series.comparison else ():
        ids = ", ".join(listed)
        yield f"seen for the first time, but too seldom to tell from the known failure: {ids}"
