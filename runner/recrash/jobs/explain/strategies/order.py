"""Finds the fewest earlier tests that change the outcome of one test of a suite."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from functools import partial
from random import Random

from recrash.factors import TEST_ORDER
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding, Lead, Standing
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.survey import TIMING
from recrash.jobs.explain.engine.treatment import Order, Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.strategies.leaked_state import with_leaked_state
from recrash.jobs.explain.strategies.new_orders import orders_for_one
from recrash.jobs.explain.strategies.plain_command import run_plainly
from recrash.model.attempt import Outcome, TestOutcome
from recrash.model.explanation import Cause
from recrash.model.order import IMPORT_ENTRY, file_of
from recrash.model.text import counted

MOST_NAMED = 6  # earlier tests. Where more are needed, the search for the fewest ends.
_PARTS = 32  # of an order, after each of which the test is run
_TRIES = 4  # of an order, which is mostly enough for a polluter that acts half of the time
_ORDERS_FOLLOWED, _NEW_ORDERS = 3, 8


class Kind(StrEnum):
    VICTIM = "victim"
    BRITTLE = "brittle"
    TWICE = "twice"


_MEANING = {
    Kind.VICTIM: "it is a victim: what ran before it left something behind",
    Kind.BRITTLE: "it is brittle: it needs something that another test sets up",
    Kind.TWICE: "it fails when run twice: it leaves behind something that breaks it",
}
_ADVICE = {
    Kind.VICTIM: "Undo the change where it is made, with a fixture or with monkeypatch.",
    Kind.BRITTLE: "Move that set-up into a fixture that both use.",
    Kind.TWICE: "Have it undo the change when it ends, or start from new state.",
}


def has_changed(case: Case) -> bool:
    """Tell whether other tests have changed this test's outcome, and none is blamed yet."""
    is_blamed = any(f.cause.kind in (Kind.VICTIM, Kind.BRITTLE) for f in case.findings.values())
    orders = case.suite.before(_test(case), _other_outcome(case)) if case.suite else []
    return any(orders) and not is_blamed


def twice(case: Case) -> Iterator[Hypothesis]:
    if case.suite:
        yield Inquiry("running the test twice in one process", 0, partial(_run_twice, case, ()))


def may_break_itself(case: Case) -> bool:
    """Tell whether a test has failed on its second run, or no timing could be to blame."""
    made = case.experiment.trials_of(_after(case, (_test(case),))) if case.suite else []
    has_failed = any(_outcomes(case, each) == [Outcome.PASSED, Outcome.FAILED] for each in made)
    return has_failed or not (case.survey.may(*TIMING) or case.standing)


def each_other_test(case: Case) -> Iterator[Hypothesis]:
    """Yield inquiries into the orders that changed its outcome, then one after every test."""
    yield from _seen_orders(case)
    if others := _others(case):
        cost = case.experiment.limits.usual[None]
        yield Inquiry(
            "running the test after each other test", cost, partial(_after_each_test, case, others)
        )


def other_orders(case: Case) -> Iterator[Hypothesis]:
    """Yield new orders of the whole suite, for a test that needs several others to fail."""
    test, others, experiment = _test(case), _others(case), case.experiment
    if not others:
        return
    cost = experiment.limits.usual[None]
    orders = itertools.islice(orders_for_one(test, others, Random(0)), _NEW_ORDERS)
    for number, order in enumerate(orders, 1):
        # The suite's own order may be a random one, so that gets as many tries.
        whole = Treatment().setting(TEST_ORDER, (*experiment.imports, *order))

        def run(whole: Treatment = whole) -> None:
            experiment.run([whole, Treatment()], fresh=True)

        yield Inquiry(f"trying order {number} of the suite", 2 * cost, run)
        yield from _seen_orders(case)


def _others(case: Case) -> Order:
    """Return the tests that may be put before the case's test."""
    assert case.suite
    tests = case.suite.listing.tests if case.suite.may_hunt else ()
    return tuple(case.suite.without_fatal([each for each in tests if each != _test(case)]))


def _seen_orders(case: Case) -> Iterator[Inquiry]:
    assert case.suite
    for earlier in case.suite.before(_test(case), _other_outcome(case))[:_ORDERS_FOLLOWED]:
        name = f"following an order in which {counted(len(earlier), 'test')} ran before it"
        cost = case.experiment.cost(_after(case, earlier))
        yield Inquiry(name, cost, partial(_follow_order, case, earlier), (name, earlier))


def _test(case: Case) -> str:
    return case.base.test or ""


def _after(case: Case, earlier: Order) -> Treatment:
    return case.guess(TEST_ORDER, (*earlier, _test(case)))


def _other_outcome(case: Case) -> Outcome:
    """Return the outcome that the test does not usually have alone."""
    alone = [trial.passed for trial in case.baseline if not trial.error]
    return Outcome.PASSED if 2 * sum(alone) < len(alone) else Outcome.FAILED


def _outcomes(case: Case, trial: Trial) -> list[Outcome]:
    ran = (
        t for t in trial.attempt.tests if t.id == _test(case) and t.outcome != TestOutcome.SKIPPED
    )
    return [Outcome(result.outcome) for result in ran]


def _lead(case: Case, treatment: Treatment, tries: int = _TRIES) -> Iterator[Lead]:
    """Try an order, and yield a lead if it changes the test's outcome.

    Any failure counts, because it may differ from the one in the whole suite.
    """
    experiment, wanted = case.experiment, _other_outcome(case)

    def has_differed() -> bool:
        return any(trial.attempt.outcome is wanted for trial in experiment.trials_of(treatment))

    while len(experiment.trials_of(treatment)) < tries and not has_differed():
        experiment.run([treatment] * min(2, experiment.jobs))
    if has_differed() and (
        lead := leads.lead_from(case, treatment) or _intermittent_lead(case, treatment)
    ):
        is_wanted = not case.report or not case.followed.isdisjoint(lead.symptoms)
        yield from [replace(lead, opposite=case.base)] * is_wanted


def _intermittent_lead(case: Case, treatment: Treatment) -> Lead | None:
    """Return a lead for an order that fails the test now and then, if it never failed alone.

    The test has too few attempts alone for such an order to stand out in the usual way.
    """
    symptoms = frozenset([t.failure for t in case.experiment.trials_of(treatment) if t.failure][:1])
    if not symptoms or case.tally(case.base, symptoms).failures:
        return None
    case.experiment.at_least(treatment, 3 * _TRIES)
    is_often = case.tally(treatment, symptoms).failures >= _TRIES
    return Lead(treatment, symptoms, provokes=True) if is_often else None


def _run_twice(case: Case, setup: Order) -> Iterator[Lead]:
    once, again = _after(case, setup), _after(case, (*setup, _test(case)))
    case.dead_ends.add(again)
    made = (case.experiment.at_least(again, times) for times in (1, 2))
    if all(
        _outcomes(case, t) == [Outcome.PASSED, Outcome.FAILED] for trials in made for t in trials
    ):
        symptoms = frozenset(
            filter(None, (trial.failure for trial in case.experiment.trials_of(again)))
        )
        assert case.suite
        # Failing on a second run does not explain a failure where the test ran once.
        has_failed = case.report or any(map(bool, [case.suite.before(_test(case), Outcome.FAILED)]))
        standing = (
            Standing.ASIDE if has_failed or case.tally(case.base).failures else Standing.VAGUE
        )
        yield Lead(again, symptoms, True, once, standing)


def _after_each_test(case: Case, others: Order) -> Iterator[Lead]:
    """Yield a lead for one test that changes the outcome, even if the next would undo that."""
    if single := _located(case, others, len(others)):
        yield from _lead(case, _after(case, single))


def _follow_order(case: Case, earlier: Order) -> Iterator[Lead]:
    assert case.suite
    for known in [each for each in case.suite.polluters if set(each) <= set(earlier)][-2:]:
        yield from _lead(case, _after(case, known), 1)  # one polluter often has many victims
    suspects = _located(case, earlier, _PARTS)
    if len(suspects) == 1:
        yield from _lead(case, _after(case, suspects))
    yield from _lead(case, _after(case, (*case.experiment.imports, *earlier)))


def _located(case: Case, tests: Order, parts: int) -> Order:
    """Guess which of these tests changes the outcome, by running the test after each part.

    The part after which it first changes is split again, down to one test if that works.
    """
    experiment, test, wanted = case.experiment, _test(case), _other_outcome(case)
    repeated = experiment.at_least(_after(case, (test,)), 1)
    if len(tests) > 1 and any(len(set(_outcomes(case, trial))) > 1 for trial in repeated):
        return ()  # it changes its own outcome
    located: Order = ()
    while len(tests) > 1:
        size = math.ceil(len(tests) / parts)
        split = [tests[start : start + size] for start in range(0, len(tests), size)]
        order = (*experiment.imports, *(each for part in split for each in (*part, test)))
        treatment = replace(case.guess(TEST_ORDER, order), ends_on=wanted)
        made = (_outcomes(case, t) for _ in range(2) for t in experiment.run([treatment]))
        place = next((seen.index(wanted) for seen in made if wanted in seen), len(split))
        if place >= len(split):
            return located
        tests = located = split[place]
    return tests


def fewest_tests(case: Case, lead: Lead) -> Lead | None:
    """Return the lead with only the earlier tests and imports that it needs, and their kind."""
    entries, test = lead.treatment.order[:-1], _test(case)
    kind = Kind.VICTIM if lead.provokes else Kind.BRITTLE
    if entries[-1:] == (test,):
        kind, entries = Kind.TWICE, (test,)
    else:
        entries = _as_imports(case, lead, _fewest(case, lead, entries))
        lead = replace(lead, treatment=_after(case, entries), opposite=case.base)
    return replace(lead, with_details=partial(_with_kind, kind, entries)) if entries else None


def _fewest(case: Case, lead: Lead, entries: Order) -> Order:
    """Return the fewest of these entries that still give the lead's outcome.

    The search is repeated until nothing more goes, because a miss by chance keeps an entry in.
    """
    experiment, before = case.experiment, len(entries) + 1
    question, usual = leads.question_of(case, lead), leads.usual_rate(case, lead)
    while 1 < len(entries) < before:
        # The latest entry is the likeliest culprit.
        before, places = len(entries), range(len(entries) - 1, -1, -1)
        imports = [n for n in places if entries[n].startswith(IMPORT_ENTRY)]
        tests = sorted(set(places).difference(imports), reverse=True)
        tried = [entries]

        def only(
            kept: frozenset[int], entries: Order = entries, tried: list[Order] = tried
        ) -> Treatment:
            tried.append(tuple(entries[n] for n in sorted(kept)))
            case.dead_ends.add(treatment := _after(case, tried[-1]))
            return treatment

        # With the same imports, all are forks of one parent. Otherwise fewer are quicker.
        groups = [tests, imports] if experiment.forks(lead.treatment) else [imports, tests]
        if not (kept := leads.needed_items(experiment, groups, only, question, usual, MOST_NAMED)):
            # Many tests may each add a little, as to a cache. Chance would not do so every time.
            steady = (e for e in set(tried) if leads.hits(case, lead, _after(case, e)).is_steady)
            shortest = min(steady, key=len, default=())
            return (
                shortest if shortest and leads.is_steady(case, lead, _after(case, shortest)) else ()
            )
        entries = tuple(entries[n] for n in sorted(kept))
    return entries


def _as_imports(case: Case, lead: Lead, entries: Order) -> Order:
    """Replace each earlier test by the import of its file, where the import is enough."""
    for entry in entries if len(entries) <= MOST_NAMED else ():
        if not entry.startswith(IMPORT_ENTRY) and file_of(entry) != file_of(_test(case)):
            rest = (other for other in entries if other != entry)
            fewer = tuple(dict.fromkeys((IMPORT_ENTRY + file_of(entry), *rest)))
            case.dead_ends.add(_after(case, fewer))
            question, first = (
                leads.question_of(case, lead),
                case.experiment.at_least(_after(case, fewer), 1),
            )
            is_enough = all(map(question, first)) and leads.is_steady(
                case, lead, _after(case, fewer)
            )
            entries = fewer if is_enough else entries
    return entries


def _with_kind(kind: Kind, earlier: Order, cause: Cause) -> Cause:
    if cause.factor != TEST_ORDER.name or not (cause.provoking and cause.calming):
        return cause
    needs_many = len(earlier) > MOST_NAMED
    named = [re.sub(f"^{IMPORT_ENTRY}", "the import of ", entry) for entry in earlier]
    tests = sum(not entry.startswith(IMPORT_ENTRY) for entry in earlier)
    after = f"after {counted(tests, 'other test') if needs_many else ' and '.join(named)}"
    high, low = {
        Kind.VICTIM: (after, "alone"),
        Kind.BRITTLE: ("alone", after),
        Kind.TWICE: ("the second time in one process", "the first time"),
    }[kind]
    counts = [f"{side.failures}/{side.attempts}" for side in (cause.provoking, cause.calming)]
    builds_up = f". No {MOST_NAMED} of those tests were found to be enough"
    return replace(
        cause,
        evidence=f"fails {counts[0]} {high}, {counts[1]} {low}",
        meaning=_MEANING[kind] + builds_up * needs_many,
        advice=_ADVICE[kind],
        kind=kind.value,
        tests=tuple(entry.removeprefix(IMPORT_ENTRY) for entry in earlier),
    )


def with_state_and_command(case: Case, finding: Finding) -> Cause | None:
    """Return the cause with what leaked, and with a plain command that shows the failure.

    It is None if the test fails when recrash runs it twice, but not when pytest does.
    """
    cause, failing, passing = finding.cause, finding.provoking, finding.calming
    assert case.suite and failing and passing and cause.provoking
    is_brittle, needs_many = cause.kind == Kind.BRITTLE, len(cause.tests) > MOST_NAMED
    deciding = passing if is_brittle else failing
    if cause.kind != Kind.TWICE:
        case.suite.polluters.append(deciding.order[:-1])
    if not case.suite.is_described:
        return cause
    plain = None if needs_many else run_plainly(case, failing.order)
    # recrash runs one item twice, where pytest would collect a second.
    if plain and plain.only_passes and finding.is_steady and cause.kind == Kind.TWICE:
        case.note(
            f"{_test(case)} fails when recrash runs it twice, but not when pytest does."
            " That was not counted."
        )
        case.disown(TEST_ORDER, finding.symptoms)
        case.is_only_failed_by_recrash = True
        return None
    cause = replace(cause, command=plain.command if plain else None)
    case.add_finding(replace(finding, cause=cause))
    return with_leaked_state(case, cause, deciding, finding.symptoms, fails=not is_brittle)
