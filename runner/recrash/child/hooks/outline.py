"""Reports the first visits to each line of the tests and their helpers, or of a script.

It also reports the first turns of asyncio's loop, at the line that follows its wait for events; the
ends of threads; and the lines of the repro's other functions that run under them.
"""

from __future__ import annotations

import _thread
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_VISITS, _TURNS, _MOST_REPORTS = 3, 40, 600
_MOST_EVENTS = 100_000  # of each thread, which then runs at full speed
_MOST_UNDER, _EVENTS_UNDER, _DEEPEST_UNDER = 150, 30, 3  # lines, events of a function, frames
_TURNS_IN = {
    "_run_once": ("/asyncio/base_events.py", "_process_events"),
    "_delete": ("/threading.py", "with _active_limbo_lock"),
}
_getpid = os.getpid


def install(_: object) -> None:
    outline, tracer = _Outline(), tools.tracer()
    tracer.trace_main_thread(_Listener(outline))
    tracer.trace_other_threads(lambda: _Listener(outline))


def _marker_text(code: Any) -> str | None:
    """Return the text of the line to report in a standard function, or None if it has none."""
    file, words = _TURNS_IN.get(code.co_name, ("", None))
    return words if code.co_filename.endswith(file) else None


class _Outline:
    def __init__(self) -> None:
        self.sites, self.reports = tools.shared("sites"), 0
        self._visits: dict[tuple[str, int], int] = {}
        self._under: set[tuple[Any, int]] = set()
        self._events_under: dict[Any, int] = {}
        self._main = _getpid(), _thread.get_ident()
        self._is_first_process = tools.shared("concurrency").is_first_process

    def wants_lines_under(self, code: Any) -> bool:
        """Tell whether code is a non-test function of the repro that is still worth tracing."""
        path = code.co_filename
        is_own = code.co_flags & self.sites.OF_A_FUNCTION and tools.is_own(path)
        is_new = self._events_under.get(code, 0) < _EVENTS_UNDER and len(self._under) < _MOST_UNDER
        return bool(is_own and is_new and path.endswith(".py") and not self.sites.is_test(path))

    def add_under(self, frame: Any) -> None:
        """Report a new line under a test or script. `depth` counts the repro's frames above it."""
        code, line = frame.f_code, frame.f_lineno
        self._events_under[code] = self._events_under.get(code, 0) + 1
        if (code, line) in self._under or not line or self.sites.is_collecting():
            return
        depth, outer = 0, self.sites.own_caller(frame.f_back)
        while outer:
            depth, outer = depth + 1, self.sites.own_caller(outer.f_back)
        if depth <= _DEEPEST_UNDER and not self.sites.is_in_an_import(frame):
            self._under.add((code, line))
            self.sites.report("under", code, line, depth=depth)

    def add(self, frame: Any) -> None:
        """Report a visit to a line, unless it has had enough visits reported.

        `rank` is 0 in a test, `depth` is 0 in the main thread, and `amount` counts visits.
        """
        place = frame.f_code.co_filename, frame.f_lineno
        visit = self._visits.get(place, 0) + 1
        is_a_turn = _marker_text(frame.f_code)
        if visit > (_TURNS if is_a_turn else _VISITS) or not place[1] or self.sites.is_collecting():
            return
        if is_a_turn and is_a_turn not in self.sites.described(frame.f_code, place[1])[3]:
            self._visits[place] = _TURNS
            return
        self._visits[place], self.reports = visit, self.reports + 1
        here = _getpid(), _thread.get_ident()
        self.sites.report(
            "turn" if is_a_turn else "ran",
            frame.f_code,
            place[1],
            who="{}/{}".format(*here),
            rank=int(not self.sites.is_test(place[0])),
            depth=int(here != self._main or not self._is_first_process()),
            amount=visit,
        )


class _Listener:
    def __init__(self, outline: _Outline) -> None:
        self.is_done, self._outline, self._events = False, outline, 0

    def wants(self, code: Any) -> bool:
        return self._is_outermost(code) or self._outline.wants_lines_under(code)

    def _is_outermost(self, code: Any) -> bool:
        return bool(self._outline.sites.is_outermost(code)) or bool(_marker_text(code))

    def before_line(self, frame: Any) -> None:
        self._events += 1
        if self._is_outermost(frame.f_code):
            self._outline.add(frame)
        if self._outline.wants_lines_under(frame.f_code):
            self._outline.add_under(frame)
        self.is_done = self._events > _MOST_EVENTS or self._outline.reports >= _MOST_REPORTS
