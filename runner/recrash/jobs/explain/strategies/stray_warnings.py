"""Finds out whether a test's check of warnings also takes in one that is not its own.

In a whole suite, a file that any earlier test left open can be collected at any line.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.factors import GC
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding, Standing
from recrash.jobs.explain.engine.follow import cause_of
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.source.syntax import is_assertion
from recrash.jobs.explain.strategies import garbage
from recrash.model.attempt import Sighting
from recrash.model.explanation import CauseKind

STRAY = "stray at "  # how such a setting of `gc` begins


def inquiries(case: Case) -> Iterator[Hypothesis]:
    """Yield the search, for a test that mentions warnings and has no other answer about garbage.

    The garbage is recrash's own, so the gate does not use it against a changed test.
    """
    is_found = any(each.cause.kind == CauseKind.GARBAGE for each in case.findings.values())
    if case.suite and garbage.warns(case) and not (case.is_presumed_sound or is_found):
        guesses = at_each_line(case, case.base)
        cost = sum(map(case.experiment.cost, guesses))
        yield Inquiry("a stray warning at each line", cost, partial(_search, case, guesses))


def at_each_line(case: Case, base: Treatment) -> dict[Treatment, Sighting]:
    """Return, for each line of the test, a treatment that collects an unclosed file there."""
    return {base.setting(GC, STRAY + each.site): each for each in garbage.first_visits(case)}


def _search(case: Case, guesses: dict[Treatment, Sighting]) -> None:
    experiment, outline, passing = case.experiment, Outline(case), case.guess(GC, "off")
    case.dead_ends.update(guesses)
    made = experiment.run(list(guesses), until=_has_raised_a_warning)
    experiment.cancel(guesses.__contains__)
    # Where warnings are errors, the planted file would fail any test at all.
    is_usable = not _has_raised_a_warning(made)
    for failing, line in guesses.items():
        symptoms = frozenset(filter(None, (t.failure for t in experiment.trials_of(failing))))
        checks = [each for each in outline.failing(symptoms)[:1] if is_assertion(each.node)]
        if not (checks and is_usable):
            case.disown(GC, (id for id in symptoms if not case.comes_by_itself(id)))
            continue
        if case.is_known and not symptoms <= case.followed:
            continue
        if counts := compare(experiment, failing, passing, case.shows(symptoms)):
            cause = replace(
                cause_of(case, GC, (failing, passing), counts),
                kind=CauseKind.STRAY_WARNING,
                meaning="it checks every warning, so one about another test's garbage fails it",
                advice="Check only the warnings that it is about, or ignore ResourceWarning.",
                places=(checks[0].place("change"), replace(line.place, role="collected")),
            )
            standing = Standing.FINAL if case.is_known else Standing.VAGUE
            case.add_finding(Finding(cause, symptoms, failing, passing, standing, failing))
        return


def _has_raised_a_warning(made: list[Trial]) -> bool:
    crashes = (trial.attempt.crash for trial in made)
    errors = (e for crash in crashes if crash for e in crash.with_related())
    return any("Warning" in (each.type or "") for each in errors)
