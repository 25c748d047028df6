"""Picks an interrupted run up where it stopped."""

import os
from dataclasses import replace

from recrash.envs.interpreters import active_environment
from recrash.model.config import Config
from recrash.model.errors import BadInput
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.model.stored import Context, Request, Role, RunStatus
from recrash.store import Database, Reader
from recrash.triage.differences import differences
from recrash.workspace.provenance import provenance_of

_START_ANEW = "Start a new run, without --resume."


def find_interrupted(
    asked: Request, config: Config, redactor: Redactor
) -> tuple[int, Request] | None:
    """Return the id and request of the latest run, which must have been interrupted.

    If targets were named and it is not an interrupted run of them, return None, so that a new run
    starts. Without targets, raise BadInput if there is nothing to resume.
    """
    results = config.results
    named = bool(asked.targets.paths or asked.targets.command)
    if named and not Database.exists(results):
        return None
    with Database(results) as database:
        run = Reader(database).run()
    stored = run.request
    words = redactor.hide_in_command(asked.targets.command)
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


def check_unchanged(
    results: str, run: int, repros: list[Repro], redactor: Redactor, is_local: bool
) -> None:
    """Raise BadInput if the repros are no longer the programs that the run attempted."""
    with Database(results) as database:
        reader = Reader(database)
        stored = [s for s in reader.series_of_run(run) if s.role == Role.MEASUREMENT]
        if [(s.name, s.variant) for s in stored] != [(r.name, r.variant) for r in repros]:
            raise BadInput(f"the repros are no longer those of run {run}", _START_ANEW)
        for series, repro in zip(stored, repros, strict=True):
            if not series.attempts:
                continue
            if changes := _changes(reader.context(series.id), repro, redactor, is_local):
                problem = f"has changed since run {run}: {'; '.join(changes[:5])}"
                raise BadInput(problem, _START_ANEW, repro.path or repro.name)


def _changes(then: Context, repro: Repro, redactor: Redactor, is_local: bool) -> tuple[str, ...]:
    now = provenance_of(repro, {}, then.provenance.modules)
    # A commit by itself changes no file.
    variables = redactor.hide_variables(now.variables)
    now = replace(now, commit=then.provenance.commit, variables=variables)
    is_inherited = not (repro.python or repro.packages or repro.requirements or repro.setup)
    environment = active_environment() if is_inherited and is_local else None
    hidden = redactor.hide_in_repro(repro)
    return differences(then, Context(hidden, environment, now), ("", ""))
