"""Builds the view model of one stored run, signature or attempt."""

from dataclasses import replace

from recrash.model.commands import store_command
from recrash.model.crash import Signature
from recrash.model.details import AttemptDetails, Details, RunDetails, SignatureDetails
from recrash.model.errors import BadInput
from recrash.model.stored import Role, Series
from recrash.store import Reader
from recrash.store.reader import nothing_called
from recrash.triage.results import run_result


def details_of(reader: Reader, subject: str | None, run: int | None) -> Details:
    """Return the details of the attempt, signature, investigation or run that `subject` names."""
    if subject and (attempt := reader.find_attempt(subject)):
        return _attempt(reader, attempt)
    may_be_a_signature = subject and not reader.measurements(subject)
    if subject and may_be_a_signature and (signature := reader.find_signature(subject)):
        return _signature(reader, signature, run)
    if run is None and (investigation := reader.investigation(subject)):
        return _investigated(reader, investigation)
    return _run(reader, run, subject)


def _investigated(reader: Reader, investigation: list[Series]) -> Details:
    """Return the details of the failure that an investigation followed, or its first attempt."""
    if followed := reader.followed_failure(investigation):
        return _signature(reader, reader.signature(followed), investigation[0].run)
    if first := reader.attempt_ids(investigation[0].id, limit=1):
        return _attempt(reader, first[0])
    return _run(reader, investigation[0].run, None)


def _attempt(reader: Reader, attempt: int, run: int | None = None) -> AttemptDetails:
    stored = reader.attempt(attempt)
    run = run or reader.series(stored.series).run
    return AttemptDetails(
        attempt, run, stored.number, stored.attempt, reader.context(stored.series)
    )


def _signature(reader: Reader, signature: Signature, run: int | None) -> SignatureDetails:
    everywhere = reader.series_with(signature.id)
    in_run = next((series.id for series in everywhere if series.run == run), None)
    example = reader.example(signature.id, in_run)
    if not example or (run and not in_run):
        cure = f"`{store_command('history', signature.id)}` says where it was seen."
        raise BadInput(f"no attempt there has the signature {signature.id}", cure)
    labels = (
        f"{s.name}[{s.variant}]" if s.variant else s.name
        for s in everywhere
        if s.role != Role.EXPERIMENT
    )
    return SignatureDetails(
        signature=signature,
        count=sum(series.by_signature[signature.id] for series in everywhere),
        repros=tuple(dict.fromkeys(labels)) or tuple(dict.fromkeys(s.name for s in everywhere)),
        first_seen=everywhere[0].started,
        last_seen=everywhere[-1].started,
        acknowledgement=reader.acknowledgement(signature.id),
        crash=example.crash,
        example=_attempt(reader, example.attempt) if example.attempt else None,
    )


def _run(reader: Reader, run: int | None, name: str | None) -> RunDetails:
    if name and run is None and (measured := reader.measurements(name.partition("[")[0])):
        run = measured[-1].run
    result = run_result(reader, run)
    series = [s for s in reader.series_of_run(result.id) if s.role.has_a_result]
    chosen = [
        (repro, one)
        for repro, one in zip(result.repros, series, strict=True)
        if name in (None, repro.name, repro.label)
    ]
    if name and not chosen:
        raise nothing_called(name)
    examples = []
    for repro, one in chosen:
        failed = [signature.attempt for signature in repro.signatures if signature.attempt]
        examples += failed or reader.attempt_ids(one.id, limit=1)
    if name:
        result = replace(result, repros=tuple(r for r, _ in chosen), grids=(), next_step=None)
    return RunDetails(result, tuple(_attempt(reader, attempt, result.id) for attempt in examples))
