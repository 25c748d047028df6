"""`recrash explain`: finds what a failure depends on, and writes the recipe."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.jobs.explain.changes import changes_since
from recrash.jobs.explain.command import checked_factors, investigate
from recrash.jobs.explain.investigation import Brief, has_open_order
from recrash.jobs.explain.recipe import check_output, with_recipe_written
from recrash.jobs.explain.sources import sources_of
from recrash.model.attempt import Excerpt
from recrash.model.ci_job import CiJob
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.stored import Request


@dataclass(frozen=True)
class Answer:
    explanation: Explanation
    sources: Mapping[tuple[str, int | None], Excerpt]  # around its places, by file and line


def explain(
    targets: Targets,
    options: Options,
    like: str | None = None,
    output: str | None = None,
    progress: Progress | None = None,
    factors: Sequence[str] = (),
    changed: str | None = None,
) -> Answer:
    """Explains a repro. Ctrl-C ends the attempts, and what was confirmed until then is returned."""
    began, factors = time.monotonic(), checked_factors(factors)
    if changed is not None and (like or options.test):
        raise BadInput("--changed chooses the tests itself", "Leave out --like and --test.")
    with Session(options, progress) as session:
        repro = session.load_one(targets)
        job = _read_job(like) if like else None
        if changed is not None and not (
            repro.cwd and (has_open_order(repro) or repro.may_wrap_tests)
        ):
            cure = "Give one after --, such as -- pytest."
            raise BadInput("--changed needs a command that runs tests", cure, repro.label)
        changes = None if changed is None else changes_since(changed, repro.cwd or os.curdir)
        outputs = session.outputs(repro, like)
        if output:
            check_output(output, outputs)
        campaign = session.begin("explain", Request(targets, options, folder=os.getcwd()))
        report = session.signer.sign(job.crash).crash if job and job.crash else None
        brief = Brief(report, options.attempts, factors, job=job, changes=changes)
        investigation = investigate(campaign, repro, brief, may_widen=not session.config.jobs)
        session.interrupted = investigation.was_interrupted
        found, report = investigation.conclusion(), investigation.report
        found = replace(
            found,
            attempts=campaign.attempts,
            seconds=round(time.monotonic() - began, 1),
            like=session.signer.sign(report).signature if report else None,
            interrupted=session.interrupted,
            notes=(*found.notes, *campaign.notes),
        )
        if output:
            found = with_recipe_written(found, repro, output, outputs, session.redactor)
        return Answer(found, sources_of(found, investigation.repro, session.redactor))


def _read_job(path: str) -> CiJob:
    from recrash.parse.ci_job import read_job

    return read_job(path)
