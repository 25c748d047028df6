"""Follows each NaN or infinity from the operation that made it to wherever it ends up.

A tensor that holds one carries its origin. One that is masked leaves no tensor to carry that on,
and so is never reported as used.
"""

from __future__ import annotations

import atexit
import itertools
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Line = tuple[Any, int]  # a code object, and a line in it

tools: Any = None  # the helper sets it

FINITE, INFINITE, NAN = 0, 1, 2
_MOST_REPORTS = 200
_MOST_INPUTS = 3  # that are described


class Origin:
    """The place where values stopped being finite.

    `is_given` means that the value was a constant, or came from outside.
    """

    def __init__(self, line: Line, text: str, is_given: bool, backward: Line | None = None) -> None:
        self.line, self.text, self.is_given, self.backward = line, text, is_given, backward
        self.step = tools.shared("operations").passes.step
        self.number = next(_numbers)


class Operand:
    """An input of an operation, as it was before that ran."""

    def __init__(self, state: int, origin: Origin | None, describe: Callable[[], str]) -> None:
        self.state, self.origin, self.describe = state, origin, describe


_numbers = itertools.count(1)
_told: dict[object, object] = {}
_latest: list[Origin] = []
_reports = [0]


def origin_of_output(
    name: str,
    state: int,
    inputs: list[Operand],
    has_constant: bool,
    line: Line | None,
    forward_line: Line | None = None,
) -> Origin | None:
    """Return the origin of an output that is not finite, making one if no input explains it.

    `line` is the line that is running.
    """
    bad = [each for each in inputs if each.state]
    bad = [each for each in bad if each.state >= state] or bad
    known = sorted((e.origin for e in bad if e.origin), key=lambda o: (o.is_given, o.number))
    is_passed_on = any(each.state >= state for each in bad)
    origin = known[0] if known and (is_passed_on or not known[0].is_given) else None
    place, what = forward_line or line, "NaN" if state == NAN else "infinity"
    if not origin and place:
        if is_passed_on:
            origin = Origin(place, f"{name} was given {what} that no operation had made", True)
        elif has_constant:
            origin = Origin(place, f"{name} was given {what} as a constant", True)
        else:
            shown = " and ".join(each.describe() for each in inputs[:_MOST_INPUTS])
            text = f"{name} made {what}" + (f" out of {shown}" if shown else "")
            origin = Origin(place, text, False, line if forward_line else None)
            _report_once("nan made", origin)
    if origin:
        if not _latest:
            atexit.register(lambda: _report("nan held last", _latest[0]))
        if not (origin.is_given and _latest and not _latest[0].is_given):
            _latest[:] = [origin]
    return origin


def used(origin: Origin | None) -> None:
    """Report that the program read a value of this origin as a number, or put it in a variable."""
    if origin and _told.get(("used", origin.is_given)) != origin.line:
        _told["used", origin.is_given] = origin.line
        _report("nan used", origin)


def warned(frame: Any, text: str) -> None:
    line = tools.shared("operations").own_line(frame)
    if line:
        _report_once("nan warned", Origin(line, text, False))


def values_text(shape: Any, kind: object, span: tuple[float, float] | None) -> str:
    text = f"{str(kind).rpartition('.')[2]}{list(shape)}"
    return f"{text} from {span[0]:.3g} to {span[1]:.3g}" if span else text


def _report_once(kind: str, origin: Origin) -> None:
    if (kind, origin.line) not in _told:
        _told[kind, origin.line] = True
        _report(kind, origin)


def _report(kind: str, origin: Origin) -> None:
    _reports[0] += 1
    if _reports[0] <= _MOST_REPORTS or kind == "nan held last":
        sites, passes = tools.shared("sites"), tools.shared("operations").passes
        has_steps = passes.step > 1 or passes.is_backward
        details = {"who": str(os.getpid()), "rank": int(origin.is_given), "value": origin.text}
        other = origin.backward and sites.described(*origin.backward)
        sites.report(kind, *origin.line, other=other, amount=origin.step * has_steps, **details)
