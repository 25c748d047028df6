"""Holds the program up once: at each line of its tests, each turn of a loop, each thread's end."""

from collections.abc import Iterator

from recrash.factors import PAUSE
from recrash.factors.pauses import Pause, Way
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.source.outline import Outline, Statement
from recrash.jobs.explain.source.syntax import limits_in, number_in, sleeps_in
from recrash.model.attempt import Sighting
from recrash.model.order import function_name
from recrash.model.patterns import regex
from recrash.model.text import counted

# Milliseconds. Each outlasts a sleep or a limit that people like: 0.1 s, 0.5 s, and 1 s.
SHORT, ORDINARY, LONG = 150, 600, 1300
_LONGEST_SLEEP, _TO_OUTLAST = 2.0, 300  # seconds, and milliseconds
_MOST_LINES = 60
_MAY_TAKE_TIME = regex(r"^(?!(async )?def |class |@).*(\(|\b(await|yield|with|for)\b)")


def short_stalls(case: Case) -> Iterator[Hypothesis]:
    """Yield stalls that any busy machine has."""
    return stalls_of(case, (SHORT, ORDINARY))


def stalls_around_waits(case: Case) -> Iterator[Hypothesis]:
    """Yield the short stalls, but only for a test or for a script with a sleep or a limit."""
    outline = Outline(case)
    is_likely = outline.is_of_tests or any(map(_is_timed, outline.statements()))
    return short_stalls(case) if is_likely else iter(())


def long_stalls(case: Case) -> Iterator[Hypothesis]:
    """Yield stalls that outlast a long sleep, or show how much margin a sound test has."""
    if any(each.cause.margin for each in case.findings.values()):
        return iter(())
    statements = Outline(case).statements()
    sleeps = [number_in(call.args[0]) or 0 for s in statements for call in sleeps_in(s.node)]
    longest = round(1000 * max([0, *(each for each in sleeps if each <= _LONGEST_SLEEP)]))
    return stalls_of(case, (max(LONG, longest + _TO_OUTLAST),))


def margin_in_words(case: Case) -> str | None:
    """Describe the longest stall that the program has passed at every line where it was tried."""
    passed: dict[int, dict[tuple[object, ...], bool]] = {}
    for trial in case.trials:
        if (pause := trial.treatment.pause) and pause.way.is_once:
            lines = passed.setdefault(pause.milliseconds, {})
            lines[pause.lines] = lines.get(pause.lines, True) and not trial.failure
    best = max((length for length, lines in passed.items() if all(lines.values())), default=0)
    if not best:
        return None
    where = counted(len(passed[best]), "line")
    return f"It has margin: it still passed when it was held up for {best} ms, at {where} in turn."


def stalls_of(case: Case, lengths: tuple[int, ...]) -> Iterator[Guess]:
    """Yield a stall at each point for each of these lengths, in milliseconds."""
    points = _points(case)
    has_others = case.survey.may(Use.THREADS, Use.PROCESSES)
    for length in lengths:
        for each in points:
            for way in (Way.STALL, Way.HOLD)[: 1 + (has_others and not each.depth)]:
                pause = Pause((each.site,), way, length, first_visit=each.amount)
                yield Guess(case.base.setting(PAUSE, pause.entries))
        for each in case.survey.of_kind("turn"):
            pause = Pause((each.site,), Way.STALL, length, first_visit=each.amount)
            yield Guess(case.base.setting(PAUSE, pause.entries))


def _points(case: Case) -> list[Sighting]:
    """Return the visits of lines that are worth a stall, the likeliest first.

    Those are a thread's first visit, each in another function than the last, and each after a line
    that can take time. A stall at any other would act like one at the visit before it.
    """
    outline = Outline(case)
    timed = {
        (statement.file.name, statement.node.lineno)
        for statement in outline.statements()
        if _is_timed(statement)
    }
    name = function_name(case.base.test or "")
    test_began = min((e.time for e in outline.visits if e.place.function == name), default=0)
    points: list[tuple[bool, bool, bool, int, Sighting]] = []
    latest: dict[str, Sighting] = {}
    for each in sorted(outline.visits, key=lambda each: each.time):
        before, latest[each.who] = latest.get(each.who), each
        if not before or before.place.function != each.place.function or _may_take_time(before):
            lines = [(one.place.file, one.place.line) for one in (each, before or each)]
            is_timed = not timed.isdisjoint(lines)
            is_set_up = each.time < test_began and not is_timed
            rank = each.amount > 1, is_set_up, not (each.depth or is_timed)
            points.append((*rank, len(points), each))
    return [point[-1] for point in sorted(points)[:_MOST_LINES]]


def _is_timed(statement: Statement) -> bool:
    return bool(sleeps_in(statement.node)) or any(limits_in(statement.node))


def _may_take_time(visit: Sighting) -> bool:
    return bool(_MAY_TAKE_TIME.search(visit.place.source or ""))
