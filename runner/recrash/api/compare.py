"""`recrash compare`: says whether one repro fails less often than another."""

import os
import shlex
from dataclasses import replace

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.envs.support import runnable
from recrash.jobs.measure.compare import compare_rates
from recrash.model.compared import Compared
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.triage.next_step import after_comparing


def compare(targets: Targets, options: Options, progress: Progress | None = None) -> Compared:
    with Session(options, progress) as session:
        (first, a), (second, b) = _load_pair(session, targets)
        campaign = session.begin("compare", Request(targets, options, folder=os.getcwd()))
        result = compare_rates(campaign, (a, b), (first, second), options.attempts, session.config)
        session.interrupted = result.interrupted
    hidden = replace(targets, command=session.redactor.hide_in_command(targets.command))
    repros = [session.redactor.hide_in_repro(repro) for repro in (a, b)]
    return replace(result, next_step=after_comparing(result, repros, hidden, options))


def _load_pair(session: Session, targets: Targets) -> list[tuple[str, Repro]]:
    """Load two targets, or one that holds two repros or variants, each with a name to show."""
    typed = [*targets.paths]
    arguments = targets.command if targets.are_scripts else ()
    each = {path: replace(targets, paths=(path,), command=arguments) for path in typed}
    if targets.command and not arguments:
        typed.append(shlex.join(targets.command))
        each[typed[-1]] = replace(targets, paths=())
    if len(typed) == 2:
        loaded = [(name, session.load_one(each[name])) for name in typed]
        return [(name if repro.path else repro.name, repro) for name, repro in loaded]
    repros = session.load(targets) if len(typed) == 1 else []
    if len(repros) != 2:
        cure = "Give the repro before the change and the one after it: recrash compare A B"
        raise BadInput("compare takes two repros", cure)
    return [(repro.label, runnable(repro)) for repro in repros]
