"""Finds an earlier test whose garbage warns or raises when it is collected during this one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.factors import GC, TEST_ORDER
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding, Standing
from recrash.jobs.explain.engine.follow import cause_of
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Sighting
from recrash.model.explanation import CauseKind

_MOST_TESTS, _MOST_LINES = 3, 30


def warns(case: Case) -> bool:
    """Tell whether a failure mentions warnings, or the test does and has no answer yet."""
    ids = case.followed.union(*(each.symptoms for each in case.findings.values()))
    crashes = (case.crash, *(case.examples[id].crash for id in ids))
    words = [f"{crash.type} {crash.message}" for crash in crashes if crash]
    if case.standing is not Standing.FINAL:
        words += [each.place.source or "" for each in case.survey.of_kind("ran")]
    return any(re.search(r"(?i)warn|unraisable", each) for each in words)


def first_visits(case: Case) -> list[Sighting]:
    """Return the main thread's first visit to each line of the test, up to a limit."""
    visits = [each for each in case.survey.of_kind("ran") if each.amount == 1 and not each.depth]
    return visits[:_MOST_LINES]


def garbage_inquiries(case: Case) -> Iterator[Hypothesis]:
    if case.suite and case.base.order and len(case.suite.listing.tests) > 1:
        cost = 2 * case.experiment.limits.usual[None]
        yield Inquiry("collecting the garbage of each test", cost, partial(_search, case))


def _search(case: Case) -> None:
    assert case.suite
    experiment, test = case.experiment, case.base.test or ""
    others = case.suite.without_fatal([each for each in case.suite.listing.tests if each != test])
    whole = case.guess(TEST_ORDER, (*experiment.imports, *others, test)).watching(garbage=False)
    seen = experiment.run([whole], fresh=True)[0].seen("garbage")
    for leaver in list(dict.fromkeys(e.who for e in seen if e.who != test))[:_MOST_TESTS]:
        after = case.guess(TEST_ORDER, (leaver, test))
        lines = {after.setting(GC, f"at {each.site}"): each for each in first_visits(case)}
        case.dead_ends.update([*lines, after.setting(GC, "off")])
        made = experiment.run(list(lines), until=lambda made: any(t.failure for t in made))
        for trial in (trial for trial in made if trial.failure):
            symptoms = frozenset([trial.failure or ""])
            is_wanted = not case.report or symptoms <= case.followed
            if is_wanted and _confirm(case, trial.treatment, lines[trial.treatment], symptoms):
                return


def _confirm(case: Case, failing: Treatment, line: Sighting, symptoms: frozenset[str]) -> bool:
    experiment, passing, leaver = case.experiment, failing.setting(GC, "off"), failing.order[0]
    alone = failing.setting(TEST_ORDER, case.base.order)
    case.dead_ends.add(alone)
    if any(map(case.shows(symptoms), experiment.at_least(alone, 1))):
        return False  # the collection is enough, and the factor's own search names that
    counts = compare(experiment, failing, passing, case.shows(symptoms))
    if not counts:
        return False
    traced = experiment.run([passing.watching(garbage=True)], fresh=True)[0].seen("garbage")
    made = [each for each in traced if each.who == leaver and each.place.line][:1]
    cause = replace(
        cause_of(case, GC, (failing, passing), counts),
        kind=CauseKind.GARBAGE,
        tests=(leaver,),
        meaning=f"{leaver} leaves garbage that complains when it is collected during this test",
        advice="Close the object in the test that makes it, with `with` or in a fixture.",
        places=(
            *(replace(e.place, role="change") for e in made),
            replace(line.place, role="collected"),
        ),
    )
    # An order can only have moved the collection into this test, which is the vaguer answer.
    for each in list(case.findings.values()):
        if each.cause.factor == TEST_ORDER.name and each.symptoms & symptoms:
            case.add_finding(replace(each, standing=min(each.standing, Standing.VAGUE)))
    case.add_finding(Finding(cause, symptoms, failing, passing, recipe=failing))
    return True
