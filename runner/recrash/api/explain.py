"""`recrash explain`: finds what a failure depends on, and writes the recipe and the patch."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.jobs.explain.changes import Changes, changes_since
from recrash.jobs.explain.command import check_own_fix, checked_factors, investigate
from recrash.jobs.explain.investigation import Brief, has_open_order
from recrash.jobs.explain.own_fix import edits_since, is_committed
from recrash.jobs.explain.recipe import check_output, with_recipe_written
from recrash.jobs.explain.sources import sources_of
from recrash.model.attempt import Excerpt
from recrash.model.ci_job import CiJob
from recrash.model.commands import present, to_attempt, words_of
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.report.asked import Asked


@dataclass(frozen=True)
class Answer:
    explanation: Explanation
    sources: Mapping[tuple[str, int | None], Excerpt]  # around its places, by file and line
    asked: Asked


@dataclass(frozen=True)
class Wishes:
    """What `explain` is asked, beside its target and the options that all commands have."""

    like: str | None = None
    output: str | None = None
    factors: Sequence[str] = ()
    changed: str | None = None
    patch: str | bool = True  # a file to write it to, or whether to look for one
    check_fix: str | None = None


def explain(
    targets: Targets, options: Options, wishes: Wishes, progress: Progress | None = None
) -> Answer:
    """Explain a repro. After Ctrl-C, return what was confirmed until then."""
    began, factors = time.monotonic(), checked_factors(wishes.factors)
    _check_together(wishes, options)
    with Session(options, progress) as session:
        repro = session.load_one(targets)
        folder, may_widen = repro.cwd or os.curdir, not session.config.jobs
        job = _read_job(wishes.like) if wishes.like else None
        changes = _changes(wishes.changed, repro)
        fix = () if wishes.check_fix is None else edits_since(wishes.check_fix, folder)
        outputs = session.outputs(repro, wishes.like)
        if wishes.output:
            check_output(wishes.output, outputs)
        if isinstance(wishes.patch, str):
            outputs.check(wishes.patch)
        campaign = session.begin("explain", Request(targets, options, folder=os.getcwd()))
        if fix:
            found, attempted, diff = check_own_fix(campaign, repro, fix, may_widen), repro, b""
        else:
            report = session.signer.sign(job.crash).crash if job and job.crash else None
            brief = Brief(report, options.attempts, factors, True, bool(wishes.patch), job, changes)
            investigation = investigate(campaign, repro, brief, may_widen)
            session.interrupted, report = investigation.was_interrupted, investigation.report
            like = session.signer.sign(report).signature if report else None
            found = replace(investigation.conclusion(), like=like)
            attempted, diff = investigation.repro, investigation.diff
        command = None if fix else _check_command(found, repro, targets)
        found = replace(
            found,
            attempts=campaign.attempts,
            seconds=round(time.monotonic() - began, 1),
            interrupted=session.interrupted,
            notes=(*found.notes, *campaign.notes),
            check_command=command and session.redactor.hide_printed(command),
        )
        if wishes.output:
            found = with_recipe_written(found, repro, wishes.output, outputs, session.redactor)
        if found.patch and isinstance(wishes.patch, str):
            outputs.write({wishes.patch: diff})
            found = replace(found, patch=replace(found.patch, path=wishes.patch))
        asked = session.asked(targets, _flags_of(wishes))
        return Answer(found, sources_of(found, attempted, session.redactor), asked)


def _flags_of(wishes: Wishes) -> list[tuple[str, object]]:
    return [
        ("like", wishes.like),
        ("changed", wishes.changed),
        ("check-fix", wishes.check_fix),
        ("output", wishes.output),
        ("patch", isinstance(wishes.patch, str) and wishes.patch),
        *(("factor", name) for name in wishes.factors),
    ]


def _check_together(wishes: Wishes, options: Options) -> None:
    if wishes.changed is not None and (wishes.like or options.test):
        raise BadInput("--changed chooses the tests itself", "Leave out --like and --test.")
    if wishes.check_fix is not None and wishes != Wishes(check_fix=wishes.check_fix):
        cure = "Give it only the target, and --test if there are several."
        raise BadInput("--check-fix makes no search", cure)


def _changes(ref: str | None, repro: Repro) -> Changes | None:
    if ref is None:
        return None
    if not (repro.cwd and (has_open_order(repro) or repro.may_wrap_tests)):
        cure = "Give one after --, such as -- pytest."
        raise BadInput("--changed needs a command that runs tests", cure, repro.label)
    return changes_since(ref, repro.cwd)


def _check_command(found: Explanation, repro: Repro, targets: Targets) -> str | None:
    """Return the command that checks a fix of the first cause, if its file is committed."""
    first = next((place for cause in found.causes[:1] for place in cause.places[:1]), None)
    if not (first and found.recipe and repro.cwd and is_committed(repro.cwd, first.file)):
        return None
    test = ["--test", found.recipe.test] if found.recipe.test else []
    return to_attempt(["explain", "--check-fix", "HEAD", *test], words_of(targets), present())


def _read_job(path: str) -> CiJob:
    from recrash.parse.ci_job import read_job

    return read_job(path)
