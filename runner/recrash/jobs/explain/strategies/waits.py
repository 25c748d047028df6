"""Finds the sleep, limit or check to change, for a failure that a delay brings on.

The line at which a delay works is only evidence. The line to change is the one whose edit takes the
failure away under the same delay: a longer sleep, a higher limit, or a wait before a check.
"""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import replace

from recrash.factors import PAUSE
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding, Lead, Remedy, Standing
from recrash.jobs.explain.engine.limits import delay_of
from recrash.jobs.explain.engine.survey import CONCURRENCY
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.source.outline import Outline, Statement
from recrash.jobs.explain.source.syntax import (
    calls_in,
    is_assertion,
    limits_in,
    name_of,
    number_in,
    readings_before,
    sleeps_in,
)
from recrash.model.attempt import Place
from recrash.model.explanation import Cause, CauseKind
from recrash.model.patterns import regex

WORDS = {
    CauseKind.MISSING_WAIT: (
        "a missing wait: it goes on before other work has finished",
        "Wait for the thing itself: join, await, or poll the condition up to a generous limit.",
    ),
    CauseKind.DEADLINE: (
        "a deadline: it counts on the machine being quick",
        "Give it a far wider limit, or a clock that the test controls.",
    ),
}
_IF_NO_LIMIT_HELPS = (
    "No limit was found whose raising takes the failure away. Wait for the event itself, or use a"
    " clock that the test controls."
)
_OF_A_LIMIT = regex(
    r"(?i)timeout|deadline|(?<!a)wait|join|_after|_later|alarm|ttl|expir|limit|elapsed|[<>]"
)
_MOST_LIMITS = 6
_EARLIER_CHECKS = 2  # statements before the failing one, which may have read what it asserts
_LEAST_EXTRA, _MOST_EXTRA = 0.5, 4.0  # seconds
COUNTS_MILLISECONDS = 20  # a whole-number limit of at least this is taken for milliseconds
_TRIES_IF_UNSTEADY = 3
_SHARE_FOR_THE_MARGIN = 0.3  # of the time that is left
_SHORTER = (5, 15, 30, 60, 120, 250, 500, 1000)  # milliseconds


def with_guessed_remedy(case: Case, lead: Lead) -> Lead:
    """Return the lead with the first edit that is seen to take its failure away, if any."""
    remedy = guessed_remedy(case, lead)
    if not remedy or remedy.may_only_stagger:
        return lead
    return replace(lead, remedy=remedy, standing=Standing.FINAL)


def with_remedy_in_a_test(case: Case, lead: Lead) -> Lead:
    """Return the lead with a guessed remedy, but only if the program is a test.

    In a script, a stress of the whole program more likely opens a race.
    """
    return with_guessed_remedy(case, lead) if Outline(case).is_of_tests else lead


def deadline_words(case: Case, symptoms: frozenset[str]) -> tuple[str, str]:
    """Return a deadline's meaning and advice. A wider limit is not advised if that did not help."""
    meaning, advice = WORDS[CauseKind.DEADLINE]
    return meaning, _IF_NO_LIMIT_HELPS if _remedy_key(symptoms) in case.dead_ends else advice


def _remedy_key(symptoms: frozenset[str]) -> object:
    """Return the entry of `dead_ends` which says that no edit took these failures away."""
    return "remedy", symptoms


def guessed_remedy(case: Case, lead: Lead) -> Remedy | None:
    """Find an edit that passes under the failing treatment, trying the likeliest first."""
    experiment, failing = case.experiment, lead.treatment if lead.provokes else case.base
    if (key := _remedy_key(lead.symptoms)) in case.dead_ends:
        return None
    experiment.say("looking for the line whose change takes the failure away")
    outline = Outline(case)
    extra = min(max(_LEAST_EXTRA, 1.5 * _held_up_for(failing) + 0.1), _MOST_EXTRA)
    limits = list(itertools.islice(_longer_waits(outline, lead.symptoms, extra), _MOST_LIMITS))
    checks = list(_waits_before_checks(case, outline, lead.symptoms, extra))
    is_steady = case.tally(failing, lead.symptoms).share > 0.9
    remedy = _first_cure(case, failing, [*limits, *checks], is_steady)
    if not remedy:
        case.dead_ends.update([key] * is_steady)
        return None
    on_the_way = [each.place("").function for each in outline.failing(lead.symptoms)]
    is_a_limit = remedy.kind is CauseKind.DEADLINE and _OF_A_LIMIT.search(remedy.place.source or "")
    if is_a_limit or remedy.place.function in on_the_way:
        return remedy
    # If waiting before the check works too, it is the check that comes too soon.
    is_awaited = _first_cure(case, failing, checks[:1], is_steady)
    return is_awaited or replace(remedy, kind=CauseKind.MISSING_WAIT, may_only_stagger=True)


def with_remedy(case: Case, finding: Finding) -> Cause:
    """Return the cause with the line to change first, if fresh attempts confirm its remedy."""
    cause, remedy, failing = finding.cause, finding.remedy, finding.provoking
    assert failing
    if cause.kind == CauseKind.RACE:
        return cause
    outline = Outline(case)
    checks = [each.place("assertion") for each in outline.failing(finding.symptoms)[:1]]
    counts = None
    if remedy:
        case.experiment.say("confirming the line to change on fresh attempts")
        shows = case.shows(finding.symptoms)
        cured = failing.edited(remedy.edit)
        counts = compare(case.experiment, failing, cured, lambda t: shows(t) or not t.passed)
    with case.experiment.budget.share(_SHARE_FOR_THE_MARGIN):
        cause = replace(cause, margin=_margin(case, finding))
    if not (remedy and counts):
        is_placed = not outline.is_of_tests or any(p.role == "change" for p in cause.places)
        return cause if is_placed else replace(cause, places=_distinct(*checks, *cause.places))
    others = (replace(p, role="paused") if p.role == "change" else p for p in cause.places)
    is_a_deadline = remedy.kind is CauseKind.DEADLINE
    statement = (
        outline.statement_at(remedy.place.file, remedy.place.line) if is_a_deadline else None
    )
    waits = statement and isinstance(statement.node, ast.Expr | ast.Assign | ast.Assert)
    waits = waits and statement and any(_is_a_wait(call) for call in calls_in(statement.node))
    change = "a higher limit" if is_a_deadline else "a longer wait"
    return replace(
        cause,
        kind=remedy.kind,
        places=_distinct(remedy.place, *checks, *others),
        evidence=f"{cause.evidence}, and {counts.low.failures}/{counts.low.attempts} with"
        f" {change} at line {remedy.place.line}",
        meaning=WORDS[remedy.kind][0],
        advice=WORDS[remedy.kind][1],
        limit=remedy.limit,
        took=outline.seconds_of(statement) if statement and waits else None,
    )


def _is_a_wait(call: ast.Call) -> bool:
    return name_of(call).startswith(("wait", "join", "get", "result", "communicate", "acquire"))


def _distinct(*places: Place) -> tuple[Place, ...]:
    first: dict[object, Place] = {}
    for place in places:
        first.setdefault((place.file, place.line), place)
    return tuple(first.values())


def _held_up_for(treatment: Treatment) -> float:
    """Estimate for how many seconds a treatment's settings hold the program up."""
    if (pause := treatment.pause) and not pause.way.is_once:
        return min(delay_of(treatment), 4 * pause.milliseconds / 1000)
    return delay_of(treatment)


def _first_cure(
    case: Case, failing: Treatment, remedies: list[Remedy], is_steady: bool
) -> Remedy | None:
    experiment, by_treatment = case.experiment, {failing.edited(e.edit): e for e in remedies}
    while cured := experiment.first_that(list(by_treatment), lambda trial: trial.passed):
        trials = experiment.at_least(cured, 1 if is_steady else _TRIES_IF_UNSTEADY, fresh=True)
        if all(trial.passed for trial in trials):
            return by_treatment[cured]
    return None


def _longer_waits(outline: Outline, symptoms: frozenset[str], extra: float) -> Iterator[Remedy]:
    """Yield an edit for each sleep and limit that ran, the last before the failure first."""
    began = {statement: visit.time for statement, visit in outline.statements().items()}
    failing = outline.failing(symptoms)
    failed_at = began.get(failing[0]) if failing else None
    end = max(began.values(), default=0) if failed_at is None else failed_at
    ranked = sorted(began, key=lambda each: (began[each] > end, abs(end - began[each])))
    for statement in dict.fromkeys([*failing, *ranked]):
        file, loop = statement.file, _loop_around(statement)
        for value in dict.fromkeys(limits_in(statement.node)):
            yield from _remedy(statement, value, _higher(file.text(value), value, extra))
        for call in sleeps_in(statement.node):
            length = file.text(call.args[0])
            if isinstance(loop, ast.For) and name_of(loop.iter) == "range":
                tries = loop.iter.args[-1]  # type: ignore[attr-defined]
                yield from _remedy(statement, tries, f"({file.text(tries)}) * 30")
            if not isinstance(loop, ast.While):
                longer = f"({length}) + {extra:g}"
                yield from _remedy(statement, call.args[0], longer, CauseKind.MISSING_WAIT)


def _loop_around(statement: Statement) -> ast.AST | None:
    within = itertools.takewhile(
        lambda node: node is not statement.file.function_of(statement.node),
        statement.file.around(statement.node),
    )
    return next((node for node in within if isinstance(node, ast.For | ast.While)), None)


def _higher(text: str, value: ast.expr, extra: float) -> str:
    number = number_in(value)
    if isinstance(number, int):
        return str(number + round(1000 * extra if number >= COUNTS_MILLISECONDS else extra + 0.5))
    return f"(({text}) + {extra:g})"


def _remedy(
    statement: Statement, value: ast.expr, new: str, kind: CauseKind = CauseKind.DEADLINE
) -> Iterator[Remedy]:
    file = statement.file
    if edit := file.edited([file.replacing(value, new)]):
        yield Remedy(edit, file.place(value, "change"), kind, file.text(value))


def _waits_before_checks(
    case: Case, outline: Outline, symptoms: frozenset[str], extra: float
) -> Iterator[Remedy]:
    """Yield edits that wait before the failed check, or before an assignment that it uses.

    A wait before a call that fails inside would only keep it out of a race's window.
    """
    failing = outline.failing(symptoms)
    if not (failing and outline.raises_the_failure(symptoms) and case.survey.may(*CONCURRENCY)):
        return
    if not (outline.is_of_tests or is_assertion(failing[0].node)):
        return
    file, node = failing[0].file, failing[0].node
    earlier = itertools.islice(readings_before(node, file.block_of(node)), _EARLIER_CHECKS)
    checks = [failing[0], *(Statement(file, each) for each in earlier)]
    for each in (*checks, *failing[1:2]):
        wait = f"__import__('time').sleep({extra:g})"
        if isinstance(each.file.function_of(each.node), ast.AsyncFunctionDef):
            wait = f"await __import__('{loop_library(each)}').sleep({extra:g})"
        if edit := each.file.edited([each.file.lines_before(each.node, [wait])]):
            yield Remedy(edit, each.place("change"), CauseKind.MISSING_WAIT)


def loop_library(statement: Statement) -> str:
    """Return the module whose `sleep` suits an async function of the statement's file."""
    imports = (
        n for n in ast.walk(statement.file.tree) if isinstance(n, ast.Import | ast.ImportFrom)
    )
    named = {
        name.partition(".")[0]
        for node in imports
        for name in (getattr(node, "module", None) or "", *(each.name for each in node.names))
    }
    return next((name for name in ("anyio", "trio") if name in named), "asyncio")


def _margin(case: Case, finding: Finding) -> float | None:
    """Find the shortest stall at the same line that brings the failure on, in seconds."""
    failing = finding.provoking
    if not (failing and (pause := failing.pause) and pause.way.is_once):
        return None
    if case.usual(finding.symptoms, without=failing).share > leads.RARELY:
        return None
    lengths = [n for n in _SHORTER if n < pause.milliseconds][-4:]
    shorter = {n: failing.setting(PAUSE, replace(pause, milliseconds=n).entries) for n in lengths}
    case.dead_ends.update(shorter.values())
    case.experiment.run([each for each in shorter.values() if not case.experiment.trials_of(each)])
    failed = (n for n, each in shorter.items() if case.tally(each, finding.symptoms).failures)
    return next(failed, pause.milliseconds) / 1000
