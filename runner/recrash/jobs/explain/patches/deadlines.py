"""Patches for a deadline."""

import ast
from collections.abc import Iterator

from recrash.factors import CLOCK_DELAY, PAUSE
from recrash.jobs.explain.patches.idioms import (
    can_clean_up,
    first_statement,
    imported,
    is_of_unittest,
    mock_patch,
    with_fixture,
)
from recrash.jobs.explain.patches.target import GENEROUS, Candidate, Target, candidate
from recrash.jobs.explain.source.syntax import (
    calls_in,
    checks_closeness,
    is_assertion,
    limits_in,
    name_of,
    number_in,
    sleeps_in,
)
from recrash.jobs.explain.strategies.waits import COUNTS_MILLISECONDS
from recrash.model.explanation import CauseKind
from recrash.model.patterns import regex

_FOR_A_MEASUREMENT = 2  # seconds, for a bound on how long something took
_CLOCKS = ("monotonic", "time", "perf_counter")  # the first is that of event loops
_GIVES_A_READING = regex(r"(?i)time|monotonic|counter|clock|now|today")
_READS_A_CLOCK = regex(r"\btime\.(time|monotonic|perf_counter)\(")


def raise_the_limit(target: Target) -> Iterator[Candidate]:
    """Yield edits that make the limit generous: alone, then with its equals in the function."""
    file, node, limit = target.file, target.node, target.cause.limit
    if target.cause.kind != CauseKind.DEADLINE or not limit:
        return
    scope = [each for each in ast.walk(target.function or file.tree) if isinstance(each, ast.stmt)]
    loops = [each.iter for each in file.around(node) if isinstance(each, ast.For)]
    loops += [node.iter] if isinstance(node, ast.For) else []
    for tries in (each.args[-1] for each in loops[:1] if isinstance(each, ast.Call) and each.args):
        if file.text(tries) == limit and (count := number_in(tries)):
            yield from candidate("poll for longer", file, [file.replacing(tries, f"{50 * count}")])
            return
    own = [value for value in dict.fromkeys(limits_in(node)) if file.text(value) == limit]
    alike = [v for each in scope for v in dict.fromkeys(limits_in(each)) if file.text(v) == limit]
    # A bound on a measurement may be there to tell a quick path from one that waits.
    is_a_bound = is_assertion(node) and not any(c.args or c.keywords for c in _waits_in(node))
    times = [call.args[0] for each in scope for call in sleeps_in(each)]
    times += [value for each in scope for value in limits_in(each)]
    longest = max([0, *(number_in(each) or 0 for each in times)])
    if not own or (is_a_bound and longest > (number_in(own[0]) or 0)):
        return
    new = _generous(limit, number_in(own[0]), _FOR_A_MEASUREMENT if is_a_bound else GENEROUS)
    for values in dict.fromkeys([(own[0],), tuple(alike)]):
        yield from candidate("raise the limit", file, [file.replacing(v, new) for v in values])


def stop_the_clock(target: Target) -> Iterator[Candidate]:
    """Yield an edit for each clock of `time`, which freezes it until the test ends.

    There is none for a test that reads a clock twice itself, or that bounds a duration, as it
    would always measure zero.
    """
    file, test, outline, cause = target.file, target.function, target.outline, target.cause
    is_for_it = cause.factor in (PAUSE.name, CLOCK_DELAY.name)
    is_for_it = is_for_it and cause.kind in (CauseKind.DEADLINE, None)
    if not (is_for_it and test and can_clean_up(file, test) and outline.is_of_tests):
        return
    readings = outline.clock_readings()
    names = {name for each in readings for name in _READS_A_CLOCK.findall(each.source or "")}
    # Running an event loop reads a clock too, but gives the test no reading.
    readings = [each for each in readings if _GIVES_A_READING.search(each.source or "")]
    in_tests = sum(outline.holds(each.file) for each in readings)
    compares_readings = in_tests and checks_closeness(target.node)
    if in_tests > 1 or in_tests == len(readings) or (cause.limit and not compares_readings):
        return
    time, importing = imported(file, "time")
    # A reading such as `loop.time()` does not say which clock it is.
    for name in sorted(_CLOCKS, key=lambda each: each not in names):
        if is_of_unittest(file, test):
            call = f'patch("time.{name}", return_value={time}.{name}())'
            lines, more = mock_patch(file, test, call)
        else:
            more = with_fixture(file, test, "monkeypatch")
            lines = [
                f"frozen = {time}.{name}()",
                f'monkeypatch.setattr({time}, "{name}", lambda: frozen)',
            ]
        changes = [*importing, *more, file.lines_before(first_statement(test), lines)]
        yield from candidate("stop the clock", file, changes)


def _waits_in(node: ast.stmt) -> list[ast.Call]:
    """Return an assertion's calls that wait up to a limit, such as `event.wait(1)`."""
    limits = set(limits_in(node))
    given = (c for c in calls_in(node) if limits & {*c.args, *(k.value for k in c.keywords)})
    return [call for call in given if not name_of(call).startswith(("assert", "approx", "isclose"))]


def _generous(text: str, number: float | None, seconds: int) -> str:
    if number is None:
        return f"max({text}, {seconds})"
    is_in_milliseconds = isinstance(number, int) and number >= COUNTS_MILLISECONDS
    return f"{max(1000 * seconds if is_in_milliseconds else seconds, round(4 * number))}"
