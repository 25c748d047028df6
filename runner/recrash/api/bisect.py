"""`recrash bisect`: finds the commit or release at which a failure came or went."""

import os
from contextlib import closing
from functools import partial

from recrash.api.open_store import open_store
from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.jobs.bisect.bisector import Bisector, Span
from recrash.jobs.bisect.upgrades import environment_in
from recrash.model.bisection import Bisection, CutShort
from recrash.model.config import Config, Options, Targets
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.store import Reader
from recrash.workspace.stages import Stages


def bisect_repro(
    targets: Targets,
    options: Options,
    *,
    good: str | None,
    bad: str,
    package: str | None = None,
    build: str | None = None,
    progress: Progress | None = None,
) -> Bisection:
    """Bisect a repro. Ctrl-C ends the search, and its best answer is returned."""
    span = Span(good, bad, package, build)
    with Session(options, progress) as session, closing(Stages()) as checkouts:
        repro = session.load_one(targets)
        bisector = Bisector(repro, span, checkouts, partial(_environment, session.config, repro))
        campaign = session.begin("bisect", Request(targets, options, folder=os.getcwd()))
        found = bisector.run(campaign, options.attempts, partial(_ordered, session))
        session.interrupted = found.cut_short is CutShort.INTERRUPTED
    return found


def _environment(config: Config, repro: Repro, run: str) -> Environment:
    with open_store(config) as database:
        return environment_in(Reader(database), run, repro)


def _ordered(session: Session, repro: Repro) -> Repro:
    from recrash.jobs.explain.command import with_explained_order, with_failing_order
    from recrash.jobs.explain.investigation import has_open_order

    campaign, attempts = session.campaign, session.options.attempts
    if not (repro.test and has_open_order(repro)):
        return repro
    return with_explained_order(campaign, repro) or with_failing_order(campaign, repro, attempts)
