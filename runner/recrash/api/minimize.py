"""`recrash minimize`: shrinks a script, a project or an input, and writes the result."""

import os
from contextlib import closing
from functools import partial

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.executors import check_platform
from recrash.model.bisection import CutShort
from recrash.model.config import Options, Targets
from recrash.model.minimization import Minimization
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.workspace.stages import Stages


def minimize_repro(
    targets: Targets,
    options: Options,
    output: str,
    data: str | None = None,
    max_attempts: int | None = None,
    progress: Progress | None = None,
) -> Minimization:
    """Shrink a repro's code, or its input `data`. After Ctrl-C, write the smallest so far."""
    check_platform()
    from recrash.jobs.minimize.case import Bench
    from recrash.jobs.minimize.driver import case_for, minimize

    with Session(options, progress) as session, closing(Stages()) as drafts:
        repro = session.load_one(targets)
        case = case_for(repro, output, data)
        outputs = session.outputs(repro, case.source)
        case.check(outputs)
        campaign = session.begin("minimize", Request(targets, options, folder=os.getcwd()))
        ordered, explain = partial(_with_test_order, session), partial(_explain, session)
        bench = Bench(campaign, drafts, max_attempts, ordered, explain)
        result = minimize(case, bench, outputs)
        session.interrupted = result.cut_short is CutShort.INTERRUPTED
    return result


def _with_test_order(session: Session, repro: Repro) -> Repro:
    from recrash.jobs.explain.command import with_failing_order
    from recrash.jobs.explain.investigation import has_open_order

    if not (repro.test and has_open_order(repro)):
        return repro
    return with_failing_order(session.campaign, repro)


def _explain(session: Session, repro: Repro) -> None:
    from recrash.jobs.explain.command import investigate
    from recrash.jobs.explain.investigation import Brief

    if investigate(session.campaign, repro, Brief(), may_widen=False).was_interrupted:
        raise KeyboardInterrupt
