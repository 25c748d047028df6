"""`recrash bisect`: finds the commit or release at which a failure came or went."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from recrash.api.session import Session
from recrash.api.suite import has_open_order, with_explained_order, with_failing_order
from recrash.campaign import Progress
from recrash.investigate.bisect import Commits, History, Releases, Search
from recrash.model.bisection import Bisection, CutShort
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.workspace.stages import Stages


def bisect_repro(
    targets: Targets,
    options: Options,
    *,
    good: str,
    bad: str,
    package: str | None = None,
    build: str | None = None,
    progress: Progress | None = None,
) -> Bisection:
    """Ctrl-C ends the search, and its best answer is returned."""
    if package and build:
        raise BadInput("--build is for commits, and not for --package", "Use the repro's `setup`.")
    with Session(options, progress) as session, closing(Stages()) as checkouts:
        repro = session.load_one(targets)
        session.require_protection(repro, "bisect runs other versions of your program")

        def history_of(repro: Repro) -> History:
            if package:
                return Releases(repro, package, good, bad)
            return Commits(repro, good, bad, build, Path(checkouts.add({})).resolve())

        history = history_of(repro)
        campaign = session.begin("bisect", Request(targets, options, folder=os.getcwd()))
        if repro.test and has_open_order(repro):
            repro = with_explained_order(session, repro) or with_failing_order(session, repro)
            history = history_of(repro)
        found = campaign.undisturbed(
            lambda: Search(campaign, history, repro, options.attempts).run()
        )
        found = session.redactor.hide(replace(found, notes=(*found.notes, *campaign.notes)))
        session.interrupted = found.cut_short is CutShort.INTERRUPTED
        if found.signature and found.range:
            campaign.recorder.found(repro, found.signature.id, found)
    return found
