"""Tries the candidates for a case's best finding, and keeps the first that is proven."""

import contextlib
import difflib
import itertools
import os
from collections.abc import Iterator

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.treatment import Edit
from recrash.jobs.explain.patches import KINDS
from recrash.jobs.explain.patches.proof import Claim, Refused, check
from recrash.jobs.explain.patches.target import Candidate, Target
from recrash.jobs.explain.source.outline import Outline
from recrash.model.errors import OutOfTime
from recrash.model.explanation import Counts, Patch, RefusedPatch

OUT_OF_TIME = "the time to prove it ran out"
_MOST_CANDIDATES = 6


def find_patch(case: Case, finding: Finding) -> None:
    """Add the first proven patch to the case, and the reason why each earlier one was refused."""
    failing, experiment = finding.recipe, case.experiment
    pending = list(itertools.islice(_candidates(case, finding), _MOST_CANDIDATES))
    if not (failing and pending):
        return
    by_treatment = {failing.edited(each.edit): each for each in pending}
    # A cure of a program that always fails is the only way that it is known to pass.
    passing = finding.calming or case.base
    with contextlib.suppress(OutOfTime):
        while by_treatment:
            experiment.say("trying patches")
            best = experiment.first_that(list(by_treatment), lambda trial: trial.passed)
            for treatment in list(itertools.takewhile(lambda t: t != best, by_treatment)):  # noqa: B023
                refusal = RefusedPatch(by_treatment.pop(treatment).kind, "the recipe still fails")
                case.refused_patches.append(refusal)
            if best:
                each = by_treatment[best]
                claim = Claim(failing, passing, finding.symptoms, each.edit, finding.cause)
                if prove(case, claim, each.kind):
                    return
                del by_treatment[best]
    for each in list(by_treatment.values())[:1]:
        case.refused_patches.append(RefusedPatch(each.kind, OUT_OF_TIME))


def prove(case: Case, claim: Claim, kind: str) -> bool:
    """Check an edit, add it to the case as proven or refused, and tell whether it was proven.

    Raises OutOfTime.
    """
    try:
        after, checks = check(case, claim)
    except Refused as refusal:
        case.refused_patches.append(RefusedPatch(kind, str(refusal)))
        return False
    original = claim.failing.edited(claim.original)
    before = Counts(*case.rate(case.experiment.fresh_trials_of(original), claim.symptoms))
    case.diff = unified_diff(claim.edit)
    text = case.experiment.runner.redactor.hide_printed(case.diff.decode(errors="replace"))
    case.patch = Patch(text, kind, before, after, checks)
    return True


def _candidates(case: Case, finding: Finding) -> Iterator[Candidate]:
    outline, cause = Outline(case), finding.cause
    at = next((outline.statement_at(p.file, p.line) for p in cause.places[:1]), None)
    if not at or at.file.indent(at.node) is None:
        return
    is_own = outline.raises_the_failure(finding.symptoms)
    failing = next(iter(outline.failing(finding.symptoms)), None) if is_own else None
    target = Target(cause, outline, at.file, at.node, failing)
    seen: set[Edit] = set()
    for each in (each for kind in KINDS for each in kind(target)):
        if each.edit not in seen:
            seen.add(each.edit)
            yield each


def unified_diff(edit: Edit) -> bytes:
    """Return the edit as a diff that `git apply` and `patch -p1` take in the working folder."""
    lines: list[bytes] = []
    for file in edit:
        name = os.fsencode(os.path.relpath(file.path, os.path.realpath(os.curdir)))
        name += b"\t" * (b" " in name)
        old, new = (_lines(each) for each in (file.old, file.new))
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def _lines(content: bytes) -> list[bytes]:
    """Split a file into lines as git does: only at line feeds."""
    *whole, last = content.split(b"\n")
    return [*(line + b"\n" for line in whole), *filter(None, [last])]
