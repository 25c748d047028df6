"""Picks an interrupted run up where it stopped."""

import os
from dataclasses import replace

from recrash.api.session import Session
from recrash.api.settings import redactor_for, settings
from recrash.campaign import Arm
from recrash.envs.interpreters import active_environment
from recrash.model.errors import BadInput
from recrash.model.repro import Repro
from recrash.model.stored import Context, Request, Role, RunStatus
from recrash.store import Database, Reader
from recrash.triage.differences import differences
from recrash.workspace.provenance import provenance_of

_START_ANEW = "Start a new run, without --resume."


def find_interrupted(asked: Request) -> tuple[int, Request] | None:
    """The latest run, if it was interrupted. With targets, None asks for a new run of them."""
    config = settings(asked.options)
    results = config.results
    named = bool(asked.targets.paths or asked.targets.command)
    if named and not Database.exists(results):
        return None
    with Database(results) as database:
        run = Reader(database).run()
    stored = run.request
    words = redactor_for(config).hide_in_command(asked.targets.command)
    same = stored.targets == replace(asked.targets, command=words)
    if named and not (same and run.status == RunStatus.INTERRUPTED):
        return None
    if run.status != RunStatus.INTERRUPTED:
        state = "has finished" if run.status == RunStatus.FINISHED else "is still going"
        raise BadInput(f"there is nothing to resume: run {run.id} {state}", _START_ANEW, results)
    if not os.path.isdir(stored.folder or ""):
        raise BadInput(f"run {run.id} started in {stored.folder}, which is gone", _START_ANEW)
    now = asked.options
    options = replace(
        stored.options,
        results=results,
        jobs=now.jobs or stored.options.jobs,
        budget=now.budget or stored.options.budget,
        scheduler=now.scheduler or stored.options.scheduler,
        refresh=False,
    )
    return run.id, replace(
        stored, targets=asked.targets if named else stored.targets, options=options
    )


def check_unchanged(session: Session, run: int, repros: list[Repro]) -> None:
    """Attempts at another program would be counted as if they were at the same."""
    with Database(session.config.results) as database:
        reader = Reader(database)
        stored = [s for s in reader.series_of_run(run) if s.role == Role.MEASUREMENT]
        if [(s.name, s.variant) for s in stored] != [(r.name, r.variant) for r in repros]:
            raise BadInput(f"the repros are no longer those of run {run}", _START_ANEW)
        for series, repro in zip(stored, repros, strict=True):
            if series.attempts and (changes := _changes(session, reader.context(series.id), repro)):
                problem = f"has changed since run {run}: {'; '.join(changes[:5])}"
                raise BadInput(problem, _START_ANEW, repro.path or repro.name)


def _changes(session: Session, then: Context, repro: Repro) -> tuple[str, ...]:
    now = provenance_of(repro, {}, then.provenance.modules)
    # A commit by itself changes no file.
    variables = session.redactor.hide_variables(now.variables)
    now = replace(now, commit=then.provenance.commit, variables=variables)
    is_inherited = not (repro.python or repro.packages or repro.requirements or repro.setup)
    environment = active_environment() if is_inherited and not session.options.scheduler else None
    hidden = session.redactor.hide_in_repro(repro)
    return differences(then, Context(hidden, environment, now), ("", ""))


def restore(arm: Arm, reader: Reader) -> None:
    arm.restore(reader.series(arm.series))
    numbers = reader.attempt_numbers(arm.series)
    arm.highest_started = arm.highest_finished = max(numbers, default=0)
    arm.cut_short = set(range(1, arm.highest_started)) - numbers
