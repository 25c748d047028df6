"""`recrash explain`: finds what a failure depends on, and writes the recipe."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.jobs.explain.command import checked_factors, investigate
from recrash.jobs.explain.investigation import Brief
from recrash.jobs.explain.recipe import check_output, with_recipe_written
from recrash.model.config import Options, Targets
from recrash.model.explanation import Explanation
from recrash.model.stored import Request


def explain(
    targets: Targets,
    options: Options,
    like: str | None = None,
    output: str | None = None,
    progress: Progress | None = None,
    factors: Sequence[str] = (),
) -> Explanation:
    """Explains a repro. Ctrl-C ends the attempts, and what was confirmed until then is returned."""
    began, factors = time.monotonic(), checked_factors(factors)
    with Session(options, progress) as session:
        repro = session.load_one(targets)
        log = session.read_log(like) if like else None
        outputs = session.outputs(repro, like)
        if output:
            check_output(output, outputs)
        campaign = session.begin("explain", Request(targets, options, folder=os.getcwd()))
        brief = Brief(log.crash if log else None, options.attempts, factors)
        investigation = investigate(campaign, repro, brief, may_widen=not session.config.jobs)
        session.interrupted = investigation.was_interrupted
        found = investigation.conclusion()
        found = replace(
            found,
            attempts=campaign.attempts,
            seconds=round(time.monotonic() - began, 1),
            like=log.signature if log else None,
            interrupted=session.interrupted,
            notes=(*found.notes, *campaign.notes),
        )
        return (
            with_recipe_written(found, repro, output, outputs, session.redactor)
            if output
            else found
        )
