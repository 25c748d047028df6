"""Stores what `watch` and `attach` saw, as a run of one attempt."""

import contextlib
from dataclasses import dataclass, replace

from recrash.api.notify import notify
from recrash.api.open_store import open_store
from recrash.api.settings import redactor_for
from recrash.campaign.known_bugs import KnownBugs
from recrash.campaign.outcomes import OutcomeRecorder
from recrash.model.attempt import Attempt
from recrash.model.config import Config
from recrash.model.details import AttemptDetails
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.stored import Context, Provenance, Request, Role, RunStatus
from recrash.signature import RULES_VERSION, Signer
from recrash.store import Reader, Recorder
from recrash.triage.past import Past
from recrash.triage.results import run_result
from recrash.workspace.credentials import teach
from recrash.workspace.provenance import provenance_of


@dataclass(frozen=True)
class Observation:
    command: str
    request: Request
    repro: Repro
    environment: Environment
    attempt: Attempt
    counts: bool  # in the history


class ObservationStore:
    def __init__(self, config: Config, seen: Observation) -> None:
        self._config, self._seen = config, seen
        self._redactor, self._signer = redactor_for(config), Signer(config.signatures)
        teach(self._redactor, seen.repro)
        (self._repro,) = self._redactor.with_safe_names([seen.repro])

    def unstored(self) -> AttemptDetails:
        """As it will be stored, for what must be said whether or not that works."""
        attempt = self._seen.attempt
        if attempt.crash:
            signed = self._signer.sign(self._redactor.for_signing(attempt.crash))
            attempt = replace(attempt, crash=signed.crash, signature=signed.signature)
        context = Context(self._redactor.hide_in_repro(self._repro), None, Provenance())
        return AttemptDetails(0, 0, 1, self._redactor.hide_in_attempt(attempt), context)

    def store(self) -> tuple[int, tuple[str, ...]]:
        """The attempt's id, and warnings. Raises CannotRun."""
        seen, config, redactor = self._seen, self._config, self._redactor
        words = redactor.hide_in_command(seen.request.targets.command)
        request = replace(seen.request, targets=replace(seen.request.targets, command=words))
        with open_store(config, write=True) as database:
            recorder, reader = Recorder(database, RULES_VERSION), Reader(database)
            recorder.begin(seen.command, request, [])
            role = Role.MEASUREMENT if seen.counts else Role.EXPERIMENT
            series = recorder.add_series(role, redactor.hide_in_repro(self._repro))
            with contextlib.suppress(CannotRun):
                provenance = provenance_of(self._repro, {}, seen.attempt.modules)
                variables = redactor.hide_variables(provenance.variables)
                recorder.describe(
                    series, seen.environment, replace(provenance, variables=variables)
                )
            bugs = KnownBugs(reader, self._signer)
            outcomes = OutcomeRecorder(recorder, reader, self._signer, redactor, bugs)
            outcomes.record(self._repro, series, 1, seen.attempt)
            recorder.add_up_tests(series)
            stored = reader.series(series)
            if seen.counts:
                recorder.compared({series: Past(reader, stored, announces=True).compare(stored, 1)})
            recorder.end(RunStatus.FINISHED)
            signature = next(iter(stored.by_signature), None)
            (attempt,), result = (
                reader.attempt_ids(series, signature),
                run_result(reader, recorder.run),
            )
        return attempt, notify(result, config.notify, config.results) if seen.counts else ()
