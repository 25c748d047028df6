"""`recrash run`: measures repros, and compares each with its history."""

import contextlib
from dataclasses import dataclass

from recrash.api.session import Session
from recrash.api.settings import redactor_for, settings
from recrash.campaign import Progress
from recrash.jobs.measure.measurement import Measurement, stopping_plan
from recrash.model.config import Config
from recrash.model.errors import RecrashError
from recrash.model.results import RunResult
from recrash.model.stored import Request
from recrash.triage.results import run_result


@dataclass(frozen=True)
class Finished:
    result: RunResult
    config: Config
    warnings: tuple[str, ...] = ()  # about what came after the run, such as a notification


def run_repros(
    request: Request,
    progress: Progress | None = None,
    *,
    resuming: bool = False,
    reads_input: bool = False,
) -> Finished:
    """Measure, notify and prune. After Ctrl-C, return the result so far, marked as interrupted."""
    run = 0
    if resuming:
        from recrash.jobs.measure.resume import find_interrupted

        config = settings(request.options)
        run, request = find_interrupted(request, config, redactor_for(config)) or (0, request)
    with contextlib.chdir(request.folder or ".") if run else contextlib.nullcontext():
        session = Session(request.options, progress, reads_input=reads_input)
        config = session.config
        try:
            result = _measure(session, request, run)
        except RecrashError as error:
            _notify(error, config)  # or a broken job would pass for a quiet night
            raise
    warnings = _notify(result, config)
    if config.keep_evidence:
        from recrash.jobs.nightly.prune import apply_retention

        warnings += apply_retention(config.results, config.keep_evidence)
    return Finished(result, config, warnings)


def trial_run(request: Request) -> RunResult:
    """Measure repros for another command, with no input, unshared server or notification."""
    session = Session(request.options, None, reads_input=False)
    session.investigates = True
    return _measure(session, request)


def _measure(session: Session, request: Request, run: int = 0) -> RunResult:
    """Make a new run, or go on with the one that has this number."""
    with session:
        repros, config = session.load(request.targets), session.config
        if run:
            from recrash.jobs.measure.resume import check_unchanged

            is_local = not request.options.scheduler
            check_unchanged(config.results, run, repros, session.redactor, is_local)
            campaign = session.resume(run)
        else:
            plans = [(repro, *stopping_plan(repro, request)) for repro in repros]
            campaign = session.begin("run", request, plans)
        session.interrupted = not Measurement(campaign, request, config).run(repros, session.input)
        session.end()
        return run_result(campaign.reader, campaign.recorder.run)


def _notify(news: RunResult | RecrashError, config: Config) -> tuple[str, ...]:
    if not config.notify:
        return ()
    from recrash.jobs.nightly.notify import notify

    return notify(news, config.notify, config.results)
