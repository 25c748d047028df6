"""Finds a test that uses the same file or port as this one, on another of pytest's workers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.factors import PARALLEL_TEST, TEST_ORDER
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.model.attempt import Sighting
from recrash.model.explanation import Cause

_MOST_TESTS, _TRIES = 4, 4


def why_not(case: Case) -> str | None:
    has_workers = case.suite and case.suite.has_workers and case.base.order
    return None if has_workers else "no tests run on several workers"


def shared_resource_inquiries(case: Case) -> Iterator[Hypothesis]:
    cost = case.experiment.limits.usual[None]
    yield Inquiry("listing the files and ports of each test", cost, partial(_search, case))


def _search(case: Case) -> Iterator[Lead]:
    assert case.suite
    experiment, test = case.experiment, case.base.test or ""
    others = case.suite.without_fatal([each for each in case.suite.listing.tests if each != test])
    whole = case.guess(TEST_ORDER, (*experiment.imports, test, *others)).watching(touches=True)
    touches = experiment.run([replace(whole, test=None)], fresh=True)[0].seen("touch")
    ours = {each.value: each for each in reversed(touches) if each.who == test}
    theirs = {e.who: e for e in reversed(touches) if e.who != test and e.value in ours}
    for other, touch in list(theirs.items())[:_MOST_TESTS]:
        beside = case.guess(PARALLEL_TEST, other)
        experiment.at_least(beside, _TRIES)
        symptoms = frozenset(leads.brought_on(case, beside)[:1])
        if case.tally(beside, symptoms).failures > 1:
            details = partial(_with_lines, ours[touch.value], touch)
            yield Lead(beside, symptoms, provokes=True, opposite=case.base, with_details=details)


def _with_lines(ours: Sighting, theirs: Sighting, cause: Cause) -> Cause:
    places = replace(ours.place, role="change"), replace(theirs.place, role="neighbour")
    evidence = f"{cause.evidence}. Both use {ours.value}"
    return replace(cause, places=places, shared=ours.value, evidence=evidence)
