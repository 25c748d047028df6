"""Stores what `watch` and `attach` saw, as a run of one attempt."""

import contextlib
from dataclasses import dataclass, replace

from recrash.campaign.known_bugs import KnownBugs
from recrash.campaign.outcomes import OutcomeRecorder
from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.model.results import RunResult
from recrash.model.stored import Request, Role, RunStatus
from recrash.signature import RULES_VERSION, Signer
from recrash.store import Database, Reader, Recorder
from recrash.triage.past import Past
from recrash.triage.results import run_result
from recrash.workspace.credentials import learn_secrets
from recrash.workspace.provenance import provenance_of


@dataclass(frozen=True)
class Observation:
    command: str
    request: Request
    repro: Repro
    environment: Environment
    attempt: Attempt
    counts: bool  # whether it counts in the history


class ObservationRecorder:
    """Signs an observation, hides its secrets and stores it."""

    def __init__(self, seen: Observation, redactor: Redactor, signer: Signer) -> None:
        self._seen, self._redactor, self._signer = seen, redactor, signer
        learn_secrets(self._redactor, seen.repro)
        (self._repro,) = self._redactor.with_safe_names([seen.repro])

    def unstored(self) -> Attempt:
        """Return the signed and redacted attempt, so that it can be shown even if storing fails."""
        attempt = self._seen.attempt
        if attempt.crash:
            signed = self._signer.sign(self._redactor.for_signing(attempt.crash))
            attempt = replace(attempt, crash=signed.crash, signature=signed.signature)
        return self._redactor.hide_in_attempt(attempt)

    def store(self, database: Database) -> tuple[int, RunResult]:
        """Store the observation, and return its attempt's id and its run. Raises CannotRun."""
        seen, redactor = self._seen, self._redactor
        words = redactor.hide_in_command(seen.request.targets.command)
        request = replace(seen.request, targets=replace(seen.request.targets, command=words))
        recorder, reader = Recorder(database, RULES_VERSION), Reader(database)
        recorder.begin(seen.command, request, [])
        role = Role.MEASUREMENT if seen.counts else Role.EXPERIMENT
        series = recorder.add_series(role, redactor.hide_in_repro(self._repro))
        with contextlib.suppress(CannotRun):
            provenance = provenance_of(self._repro, {}, seen.attempt.modules)
            variables = redactor.hide_variables(provenance.variables)
            recorder.describe(series, seen.environment, replace(provenance, variables=variables))
        bugs = KnownBugs(reader, self._signer)
        outcomes = OutcomeRecorder(recorder, reader, self._signer, redactor, bugs)
        outcomes.record(self._repro, series, 1, seen.attempt)
        recorder.add_up_tests(series)
        stored = reader.series(series)
        if seen.counts:
            recorder.set_comparisons(
                {series: Past(reader, stored, announces=True).compare(stored, 1)}
            )
        recorder.end(RunStatus.FINISHED)
        signature = next(iter(stored.by_signature), None)
        (attempt,) = reader.attempt_ids(series, signature)
        return attempt, run_result(reader, recorder.run)
