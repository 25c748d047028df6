"""`recrash bisect`: finds the commit or release at which a failure came or went."""

import os
from contextlib import closing
from dataclasses import asdict
from functools import partial

from recrash.api.open_store import open_store
from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.jobs.bisect.bisector import Bisector
from recrash.jobs.bisect.bisector import Span as Span
from recrash.jobs.bisect.upgrades import environment_in
from recrash.model.bisection import Bisection, CutShort
from recrash.model.config import Config, Options, Targets
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.report.asked import Asked
from recrash.store import Reader
from recrash.workspace.stages import Stages


def bisect_repro(
    targets: Targets,
    options: Options,
    span: Span,
    max_attempts: int | None = None,
    progress: Progress | None = None,
) -> tuple[Bisection, Asked]:
    """Bisect a repro, and return the answer and what was asked. Ctrl-C gives the best so far."""
    with Session(options, progress) as session, closing(Stages()) as checkouts:
        repro = session.load_one(targets)
        bisector = Bisector(repro, span, checkouts, partial(_environment, session.config, repro))
        campaign = session.begin("bisect", Request(targets, options, folder=os.getcwd()))
        found = bisector.run(campaign, max_attempts, partial(_with_test_order, session))
        session.interrupted = found.cut_short is CutShort.INTERRUPTED
    flags = (*asdict(span).items(), ("max-attempts", max_attempts))
    return found, session.asked(targets, flags)


def _environment(config: Config, repro: Repro, run: str) -> Environment:
    with open_store(config) as database:
        return environment_in(Reader(database), run, repro)


def _with_test_order(session: Session, repro: Repro) -> Repro:
    from recrash.jobs.explain.command import with_explained_order, with_failing_order
    from recrash.jobs.explain.investigation import has_open_order

    campaign = session.campaign
    if not (repro.test and has_open_order(repro)):
        return repro
    return with_explained_order(campaign, repro) or with_failing_order(campaign, repro)
