"""Gives a fix that the user has made the same checks as one of recrash's patches."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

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
from recrash.model.order import file_of
from recrash.model.text import one_line
from recrash.workspace.paths import is_installed

_RECIPE_ATTEMPTS = 8
_LEAST_SECONDS, _ATTEMPTS = 60.0, 100  # for the default budget


def edits_since(ref: str, folder: str) -> Edit:
    """Return the edits since a commit, in which a new file was empty. Raise BadInput for none.

    Of the files that git does not track, only those count that act without being imported.
    """
    repository, flag = checkout_for("--check-fix", folder), f"--check-fix {one_line(ref)}"
    commit, files = repository.resolve(ref), []
    loaded = (str(name) for name in repository.untracked() if name.name == "conftest.py")
    for name in dict.fromkeys([*repository.changed_since(commit), *loaded]):
        path = repository.root / name
        if is_installed(f"/{name}") and not repository.has(commit, Path(name)):
            continue
        if path.is_file():
            old = repository.content(commit, name)
            files.append(EditedFile(os.path.realpath(path), old, path.read_bytes()))
        elif path.suffix == ".py":
            cure = "Put it back for the check, or name a commit that lacks it too."
            raise BadInput(f"cannot check a fix that removes {one_line(name)}", cure, flag)
    if edit := tuple(each for each in files if each.old != each.new):
        return edit
    cure = "Make the fix first, or name the commit before it. A new file needs `git add`."
    raise BadInput("no file differs from that commit", cure, flag)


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
    _check_the_commit_has_the_test(found.recipe.test, edit)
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


def _check_the_commit_has_the_test(test: str | None, edit: Edit) -> None:
    name = file_of(test or "")
    if any(not file.old and file.path.endswith(os.sep + name) for file in edit):
        cure = "Name a commit that has the test, but not the fix."
        raise BadInput(f"that commit has no {one_line(name)}", cure, "--check-fix")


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
