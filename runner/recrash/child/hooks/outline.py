"""Reports the first visits to each line of the tests and their helpers, or of a script.

It also reports the first turns of asyncio's loop, at the line that follows its wait for events.
"""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_VISITS, _TURNS, _MOST_REPORTS = 3, 40, 600
_MOST_EVENTS = 100_000  # of each thread, which then runs at full speed
_OF_A_FUNCTION = 1  # among a code object's flags
_getpid = os.getpid


def install(_: object) -> None:
    outline, tracer = _Outline(), tools.tracer()
    tracer.trace_main_thread(_Listener(outline))
    tracer.trace_other_threads(lambda: _Listener(outline))


def _is_of_a_loop(code: Any) -> bool:
    return bool(code.co_name == "_run_once" and code.co_filename.endswith("asyncio/base_events.py"))


class _Outline:
    def __init__(self) -> None:
        self.sites, self.reports = tools.shared("sites"), 0
        self._visits: dict[tuple[str, int], int] = {}
        self._main = _getpid(), _thread.get_ident()
        self._is_first_process = tools.shared("concurrency").is_first_process

    def add(self, frame: Any) -> None:
        """`rank` is 0 in a test, `depth` is 0 in the main thread, and `amount` counts visits."""
        place = frame.f_code.co_filename, frame.f_lineno
        visit = self._visits.get(place, 0) + 1
        is_a_turn = _is_of_a_loop(frame.f_code)
        if visit > (_TURNS if is_a_turn else _VISITS) or not place[1] or self.sites.is_collecting():
            return
        if is_a_turn and "_process_events" not in self.sites.described(frame.f_code, place[1])[3]:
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
        path = code.co_filename
        if path == getattr(sys.modules.get("__main__"), "__file__", None) and tools.is_own(path):
            return bool(path.endswith(".py"))  # a launcher in `bin` is not the user's script
        is_a_test = code.co_flags & _OF_A_FUNCTION and self._outline.sites.is_test(path)
        return bool(is_a_test) or _is_of_a_loop(code)

    def before_line(self, frame: Any) -> None:
        self._events += 1
        self._outline.add(frame)
        self.is_done = self._events > _MOST_EVENTS or self._outline.reports >= _MOST_REPORTS
