"""Lists the lines that run beside other threads, tasks or processes, and forks among threads.

A line is a suspect if it uses state that several threads use, and that is both written and read.
"""

from __future__ import annotations

import _thread
import itertools
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_MOST_LINES = 10_000
_MOST_EVENTS = 300_000  # of each thread, which then runs at full speed
_LOOK_EVERY = 2000  # events between checks that anything still runs beside the thread
_MOST_NAPS, _NAP = 300, 0.0003
_sleep, _now, _getpid = time.sleep, time.monotonic, os.getpid


def install(naps: bool) -> None:
    """Start the survey. `naps` slows threads a little, so that a pool starts all its workers."""
    concurrency, survey = tools.shared("concurrency"), _Survey(naps)
    concurrency.when_concurrent(lambda: tools.tracer().trace_from_here(lambda: _Lister(survey)))
    tools.shared("awaits").before_resuming(survey.add_awaits)
    os.register_at_fork(before=_note_fork)


class _State:
    def __init__(self) -> None:
        self.threads: set[int] = set()
        self.use = 0  # the strongest
        self.is_read = False
        self.lines: dict[tuple[Any, int], float] = {}  # with when each first ran; 0 once reported


class _Survey:
    def __init__(self, naps: bool) -> None:
        self.sites = tools.shared("sites")
        self.naps = _MOST_NAPS * naps
        self.threads = itertools.count()
        self._seen: dict[tuple[Any, int], int] = {}
        self._accesses = tools.shared("accesses")
        self._state: dict[tuple[int, str], _State] = {}

    def add_accesses(self, frame: Any, thread: int) -> None:
        for key, (name, use, reads) in self._accesses.accesses(frame, frame.f_lineno).items():
            state = self._state.setdefault(key, _State())
            state.threads.add(thread)
            state.use, state.is_read = max(state.use, use), state.is_read or reads
            state.lines.setdefault((frame.f_code, frame.f_lineno), _now())
            if len(state.threads) > 1 and state.use and state.is_read:
                for place, first_ran in [each for each in list(state.lines.items()) if each[1]]:
                    state.lines[place], waited = 0, _now() - first_ran
                    self.sites.report("suspect", *place, value=name, rank=state.use, seconds=waited)

    def add(self, kind: str, frame: Any, who: str) -> None:
        """Report a line for the first two threads to reach it, enough to show that it is shared."""
        place = frame.f_code, frame.f_lineno
        times = self._seen.get(place, 0)
        if times < 2 and len(self._seen) < _MOST_LINES and frame.f_lineno:
            self._seen[place] = times + 1
            path, depth, outer, own = frame.f_code.co_filename, 0, frame.f_back, None
            rank = 2 if self.sites.is_standard(path) else 0 if tools.is_own(path) else 1
            while outer:
                if rank and not own and tools.is_own(outer.f_code.co_filename):
                    own = self.sites.described(outer.f_code, outer.f_lineno)
                depth, outer = depth + 1, outer.f_back
            self.sites.report(kind, *place, who=who, depth=depth, rank=rank, other=own)

    def add_awaits(self, frames: list[Any], _: bool) -> None:
        new = [f for f in frames if (f.f_code, f.f_lineno) not in self._seen]
        new = [frame for frame in new if self.sites.can_hold_a_site(frame.f_code.co_filename)]
        if new and tools.shared("awaits").has_other_tasks():
            for frame in new:
                self.add("await", frame, "")


class _Lister:
    def __init__(self, survey: _Survey) -> None:
        self.is_done = False
        self._survey, self._number = survey, next(survey.threads)
        self._seen: set[tuple[Any, int]] = set()
        self._events = 0
        self._wanted: dict[str, bool] = {}
        self._is_concurrent = tools.shared("concurrency").is_concurrent

    def wants(self, code: Any) -> bool:
        path = code.co_filename
        if path not in self._wanted:
            self._wanted[path] = self._survey.sites.can_hold_a_site(path)
        return self._wanted[path]

    def before_line(self, frame: Any) -> None:
        self._events += 1
        self.is_done = self._events > _MOST_EVENTS
        place, survey = (frame.f_code, frame.f_lineno), self._survey
        if not self._events % _LOOK_EVERY and not (self.is_done or self._is_concurrent()):
            self.is_done = True  # or one early subprocess would have all of start-up traced
            tools.shared("concurrency").when_concurrent(self._resume)
        if place in self._seen or not self._is_concurrent() or _is_imported(frame):
            return
        self._seen.add(place)
        survey.add("line", frame, f"{_getpid()}/{self._number}")
        if len(self._seen) < _MOST_LINES:
            survey.add_accesses(frame, self._number)
        if survey.naps > 0:
            survey.naps -= 1
            _sleep(_NAP)

    def _resume(self) -> None:
        self.is_done = False
        tools.tracer().resume_main_thread()


def _is_imported(frame: Any) -> bool:
    """Tell whether a frame is part of a library's import, which is long and runs under a lock."""
    is_own = tools.is_own(frame.f_code.co_filename)
    return not is_own and bool(tools.shared("sites").is_in_an_import(frame))


def _note_fork() -> None:
    sites = tools.shared("sites")
    frame = sites.caller(sys._getframe())
    is_for_a_program = "subprocess" in sys._getframe(1).f_code.co_filename
    if frame and _thread._count() and not is_for_a_program:
        sites.report("fork", frame.f_code, frame.f_lineno)
