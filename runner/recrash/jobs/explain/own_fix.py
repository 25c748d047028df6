"""Gives a fix that the user has made the same checks as one of recrash's patches."""

import contextlib
import os
from dataclasses import replace

from recrash.envs.git import Repository
from recrash.factors import BY_NAME, TEST_ORDER
from recrash.jobs.explain.changes import checkout_for
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.survey import survey_of, surveyed
from recrash.jobs.explain.engine.treatment import Edit, EditedFile, Treatment
from recrash.jobs.explain.investigation import has_open_order
from recrash.jobs.explain.patches.proof import Claim
from recrash.jobs.explain.patches.search import OUT_OF_TIME, prove
from recrash.jobs.explain.suite import Suite, alone
from recrash.model.errors import BadInput, CannotRun, OutOfTime
from recrash.model.explanation import OWN_FIX, Explanation, RefusedPatch
from recrash.model.text import one_line

_RECIPE_ATTEMPTS = 8
_LEAST_SECONDS, _ATTEMPTS = 60.0, 100  # for the default budget


def edits_since(ref: str, folder: str) -> Edit:
    """Return the edits of tracked files since a commit, or raise BadInput if there are none."""
    repository = checkout_for("--check-fix", folder)
    commit, files = repository.resolve(ref), []
    for name in repository.changed_since(commit):
        path = repository.root / name
        if path.is_file() and (old := repository.content(commit, name)):
            files.append(EditedFile(os.path.realpath(path), old, path.read_bytes()))
    if edit := tuple(each for each in files if each.old != each.new):
        return edit
    cure = "Make the fix first, or name the commit before it."
    raise BadInput("no file differs from that commit", cure, f"--check-fix {one_line(ref)}")


def is_committed(folder: str, name: str) -> bool:
    """Tell whether a file is the same as in git's HEAD, so that a later edit will show."""
    with contextlib.suppress(BadInput, CannotRun, OSError):
        repository, path = Repository(folder), os.path.realpath(os.path.join(folder, name))
        inside = os.path.relpath(path, os.path.realpath(repository.root))
        with open(path, "rb") as file:
            return repository.content("HEAD", inside) == file.read()
    return False


def check_fix(experiment: Experiment, found: Explanation, edit: Edit) -> Explanation:
    """Check the user's edit, and return the explanation with it as a patch or a refused one."""
    assert found.recipe and found.signature
    original = tuple(replace(file, new=file.old) for file in edit)
    case = _opened(experiment, found, original)
    own = experiment.repro.factors
    failing = case.base.plus({n: s for n, s in found.recipe.factors.items() if n not in own})
    symptoms = frozenset(each.id for each in (found.signature, *found.other_symptoms))
    passing = failing
    for cause in (c for c in found.causes if c.calming and c.factor in failing.settings):
        assert cause.calming
        passing = passing.setting(BY_NAME[cause.factor], cause.calming.setting)
    experiment.budget.renew(max(_LEAST_SECONDS, _ATTEMPTS * experiment.limits.seconds(failing)))
    try:
        experiment.say("running the recipe without the fix")
        experiment.at_least(failing.edited(original), _RECIPE_ATTEMPTS, fresh=True)
        prove(case, Claim(failing, passing, symptoms, edit, found.causes[0], original), OWN_FIX)
    except OutOfTime:
        case.refused_patches.append(RefusedPatch(OWN_FIX, OUT_OF_TIME))
    refused = tuple(case.refused_patches)
    return replace(found, patch=case.patch, refused_patches=refused, notes=(), resumed_attempts=0)


def _opened(experiment: Experiment, found: Explanation, original: Edit) -> Case:
    """Reopen the case that was explained, with a survey of the program before the edit."""
    assert found.recipe
    suite, base = Suite(experiment), Treatment(test=experiment.repro.test)
    if has_open_order(experiment.repro):
        suite.run_first()
    if suite.seen and found.recipe.test and TEST_ORDER.name in found.recipe.factors:
        base = alone(found.recipe.test)
    elif suite.seen and len(suite.seen.listing.tests) == 1:
        base = Treatment(test=suite.seen.listing.tests[0])
    case = Case(experiment, base)
    case.suite = suite.seen if base.test else None
    experiment.first_attempts([base])
    case.survey = survey_of(experiment.run([surveyed(base.edited(original))], fresh=True))
    return case
