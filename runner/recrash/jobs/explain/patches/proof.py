"""The four checks that an edit must pass to be offered as a patch."""

import ast
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.limits import delay_of, is_timeout
from recrash.jobs.explain.engine.treatment import Edit, Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.patches.mutants import broken_at, lines_to_break
from recrash.jobs.explain.patches.second_search import stronger_guesses
from recrash.jobs.explain.patches.target import GENEROUS
from recrash.jobs.explain.source.syntax import is_assertion, name_of
from recrash.model.attempt import Suite, TestOutcome
from recrash.model.explanation import Cause, Checks, Counts
from recrash.model.order import file_of
from recrash.model.patterns import regex
from recrash.model.repro import Step
from recrash.model.text import one_line
from recrash.stats.shift import Sample, p_lower

_FEWEST_PASSES, _MOST_PASSES, _BY_CHANCE = 6, 40, 0.01
_FEWEST_GUESSES = 8
_MUTANTS, _CAUGHT = 4, 2
_ROUNDS = 5  # in which another test must be worse, since it may be flaky too
_A_MOMENT = 2.0  # seconds, in which an edited file is compiled and a failure is put into words
# Of the time that is left.
_SHARE_FOR_THE_SEARCH, _SHARE_FOR_OTHER_TESTS = 0.6, 0.5
_EVADES = regex(r"(?i)skip|xfail|flaky|retry|rerun|expectedFailure|suppress")


class Refused(Exception):
    """Raised when an edit fails a check. The text says how, in words that follow "but"."""


@dataclass(frozen=True)
class Claim:
    """The claim that an edit takes a failure away, with what is needed to check it."""

    failing: Treatment  # the recipe
    passing: Treatment  # under which the original passes
    symptoms: frozenset[str]
    edit: Edit
    cause: Cause | None = None
    original: Edit = ()  # what gives the program as it was, if its files are edited already


def check(case: Case, claim: Claim) -> tuple[Counts, Checks]:
    """Run the four checks, and return the recipe's counts with the edit and the other results.

    Raises Refused or OutOfTime.
    """
    say = case.experiment.say
    _check_the_text(claim.edit)
    say("proving a patch: the recipe")
    after = _check_the_recipe(case, claim)
    say("proving a patch: whether the test still catches bugs")
    mutants = _check_mutants(case, claim)
    say("proving a patch: the other tests")
    others = _check_other_tests(case, claim)
    say("proving a patch: a new search")
    return after, Checks(_search_again(case, claim), others, mutants)


def _check_the_text(edit: Edit) -> None:
    """Refuse an edit that drops an assertion, or that skips, retries or catches a failure."""
    for file in edit:
        try:
            old, new = (_counts(ast.parse(each)) for each in (file.old, file.new))
        except (SyntaxError, ValueError):
            continue  # the attempts will tell
        if new["assertions"] < old["assertions"]:
            raise Refused("it drops an assertion")
        if new["evasions"] > old["evasions"]:
            raise Refused("it skips or retries the test, or catches its failure")


def _counts(tree: ast.Module) -> Counter[str]:
    counts: Counter[str] = Counter()
    for node in ast.walk(tree):
        counts["assertions"] += isinstance(node, ast.stmt) and is_assertion(node)
        is_a_name = isinstance(node, ast.Name | ast.Attribute)
        catches = isinstance(node, ast.ExceptHandler) and name_of(node.type) == "AssertionError"
        counts["evasions"] += catches or bool(is_a_name and _EVADES.search(name_of(node)))
    return counts


def _check_the_recipe(case: Case, claim: Claim) -> Counts:
    """Check that the edited program passes the recipe more times in a row than chance explains."""
    experiment, patched = case.experiment, claim.failing.edited(claim.edit)
    before = case.rate(
        experiment.fresh_trials_of(claim.failing.edited(claim.original)), claim.symptoms
    )
    counts = range(_FEWEST_PASSES, _MOST_PASSES + 1)
    enough = next((n for n in counts if p_lower(Sample(0, n), before) < _BY_CHANCE), None)
    if not enough:
        raise Refused(f"the recipe fails too seldom to tell ({before.failures}/{before.attempts})")
    longest = experiment.limits.seconds(claim.failing) + delay_of(claim.failing) + 0.8 * GENEROUS
    # A second attempt tells a wait from a busy moment.
    first_two = (trial for count in (1, 2) for trial in experiment.at_least(patched, count, True))
    if all(trial.passed and trial.attempt.seconds > longest for trial in first_two):
        raise Refused("it waits until its limit runs out")
    lacking = [patched] * (enough - len(experiment.fresh_trials_of(patched)))
    experiment.run(lacking, fresh=True, until=lambda made: not all(t.passed for t in made))
    trials = experiment.fresh_trials_of(patched)
    for trial in (trial for trial in trials if not trial.passed):
        raise Refused(f"the recipe {_ending(trial)}")
    return Counts(0, len(trials))


def _ending(trial: Trial) -> str:
    signature = trial.attempt.signature
    return f"fails with {signature.title}" if signature else f"cannot be run: {trial.error}"


def _check_mutants(case: Case, claim: Claim) -> int:
    """Check that the edited test still catches broken code, and return how many it caught."""
    experiment, pairs = case.experiment, {}
    for place in lines_to_break(case, claim.cause):
        edits = [broken_at(case, place, edit) for edit in (claim.original, claim.edit)]
        if all(edits):
            before, after = (claim.passing.edited(each) for each in edits)
            pairs[before] = after, place
        if len(pairs) == _MUTANTS:
            break
    # Broken code often hangs, and waiting that out would take the time of the other checks.
    limit = _A_MOMENT + 2 * experiment.limits.seconds(claim.passing) + delay_of(claim.passing)
    originals = experiment.run_each_within(list(pairs), limit)
    caught = [trial.treatment for trial in originals if _fails_in_time(trial)][:_CAUGHT]
    made = experiment.run_each_within([pairs[each][0] for each in caught], limit + GENEROUS)
    for before, trial in zip(caught, made, strict=True):
        # The original is flaky, and may have failed by chance.
        if trial.passed and all(t.failure for t in experiment.at_least(before, 4, fresh=True)):
            place = pairs[before][1]
            raise Refused(f"the test no longer notices when {place.file}:{place.line} is broken")
    return sum(map(_fails_in_time, made))


def _fails_in_time(trial: Trial) -> bool:
    return bool(trial.failure) and not is_timeout(trial.attempt)


def _check_other_tests(case: Case, claim: Claim) -> int:
    """Check that the edit breaks no other test, and return how many tests were compared."""
    experiment, suite, test = case.experiment, case.suite, case.base.test
    if not (suite and test):
        return 0
    step = _step_for(experiment.repro.steps[-1], suite.listing, _test_files(case, claim))
    sides = [Treatment(last_step=step, edit=edit) for edit in (claim.original, claim.edit)]
    changed: set[str] | None = None
    for _ in range(_ROUNDS):
        seconds = _SHARE_FOR_OTHER_TESTS * experiment.runner.time_left
        before, after = (_results(trial) for trial in experiment.run_each_within(sides, seconds))
        # What is cut short by the time limit has no result on one side.
        both = (before.keys() & after.keys()) - {test}
        worse = {id for id in both if before[id] is TestOutcome.PASSED is not after[id]}
        if before and not after:
            raise Refused("the file's tests no longer run")
        if not (changed := worse if changed is None else changed - (both - worse)):
            return len(both)
    raise Refused(f"{one_line(min(changed or ()), 200)} no longer passes")


def _step_for(step: Step, suite: Suite, files: list[str]) -> Step:
    """Return the step with these files in the place of the tests that it names, if it can be."""
    if step.wrapped or not (step.runs_pytest and set(suite.arguments) <= set(step.words)):
        return step
    words = [word for word in (*step.command, *step.args) if word not in suite.arguments]
    words += (os.path.join(suite.root, file) for file in files)
    if step.command:
        return replace(step, command=tuple(words), args=())
    return replace(step, args=tuple(words))


def _test_files(case: Case, claim: Claim) -> list[str]:
    """Return the test's own file, and those of the suite that the edit touches."""
    assert case.suite
    paths = [os.sep + each.path for each in claim.edit]
    touched = (f for f in case.suite.listing.files if any(p.endswith(os.sep + f) for p in paths))
    return list(dict.fromkeys([*touched, file_of(case.base.test or "")]))


def _results(trial: Trial) -> dict[str, TestOutcome]:
    return {each.id: each.outcome for each in trial.attempt.tests if each.stuck_for is None}


def _search_again(case: Case, claim: Claim) -> int:
    """Check the edit under stronger settings, and return how many guesses it passed."""
    experiment = case.experiment
    guesses = stronger_guesses(case, claim.failing, claim.edit)

    def tried() -> Iterator[Trial]:
        return (trial for each in guesses for trial in experiment.trials_of(each)[:1])

    def has_failed(made: list[Trial]) -> bool:
        return any(trial.failure for trial in made)

    experiment.run(guesses[:_FEWEST_GUESSES], until=has_failed)
    with experiment.budget.share(_SHARE_FOR_THE_SEARCH):
        rest = guesses[_FEWEST_GUESSES:] * (not has_failed(list(tried())))
        experiment.run(rest, until=has_failed)
    for trial in (trial for trial in tried() if trial.failure):
        settings = replace(trial.treatment, edit=())
        words = (
            f.phrase(settings.get(f)) for f in settings.factors if f.name in case.changes(settings)
        )
        raise Refused(f"with {' and '.join(words)}, it still {_ending(trial)}")
    return sum(trial.passed for trial in tried())
