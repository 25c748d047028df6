"""`recrash watch`: runs a command once, and stores the evidence if it dies."""

import os
from functools import partial

from recrash.api.settings import redactor_for, settings
from recrash.jobs.live.watch import Reporter, Say, follow
from recrash.model.attempt import Attempt, Outcome
from recrash.model.commands import store_command
from recrash.model.config import Config, Options, Targets
from recrash.model.job import Job
from recrash.model.stored import Request
from recrash.supervise.live.job import Silence


def watch(words: tuple[str, ...], options: Options, silence: Silence | None, say: Say) -> int:
    def reporter() -> Reporter:
        config = settings(options)
        request = Request(Targets(command=words), options, folder=os.getcwd())
        return Reporter(request, config, partial(_report_outcome, request, config, say), say)

    return follow(words, reporter, silence, say)


def _report_outcome(
    request: Request,
    config: Config,
    say: Say,
    job: Job,
    attempt: Attempt,
    counts: bool,
    is_over: bool,
) -> None:
    """Print and store one outcome. The imports are late, so as not to delay the job's start."""
    from recrash.api.open_store import open_store
    from recrash.jobs.live.observed import Observation, ObservationRecorder
    from recrash.jobs.nightly.notify import notify
    from recrash.report.diagnosis import is_worth_saying, render_diagnosis
    from recrash.signature import Signer
    from recrash.triage.next_step import after_watching

    repro, environment = job.prepared.repro, job.prepared.environment
    seen = Observation("watch", request, repro, environment, attempt, counts)
    recorder = ObservationRecorder(seen, redactor_for(config), Signer(config.signatures))
    if attempt.outcome is Outcome.FAILED:
        say(render_diagnosis(recorder.unstored(), is_over))
    elif attempt.outcome is not Outcome.ERROR:
        for note in filter(is_worth_saying, recorder.unstored().notes):
            say(note)
    with open_store(config, write=True) as database:
        stored, result = recorder.store(database)
    for warning in notify(result, config.notify, config.results) if counts else ():
        say(warning)
    if attempt.outcome is Outcome.FAILED:
        say(f"In full: {store_command('show', stored)}")
        say(f"Next: {after_watching(stored, request.options)}")
