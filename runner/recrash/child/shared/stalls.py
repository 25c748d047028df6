"""Holds a part of the program up once, at one visit to a line, as a busy machine does.

At a line that `stalls`, the thread that gets there waits, and with it any event loop that it runs.
At a line that `holds others`, it goes on, while child processes and all threads but the main one
wait.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_HOLDS = " holds others"
# A test may mock these, or forbid them in an event loop.
_sleep, _now, _kill, _listdir, _getpid = time.sleep, time.monotonic, os.kill, os.listdir, os.getpid
_start_thread, _FileIO = _thread.start_new_thread, sys.modules["_io"].FileIO
_signals: Any = sys.modules.get("_signal") or __import__("_signal")


def install(entries: tuple[str, ...], seconds: float, visit: int) -> None:
    stall, tracer = _Stall(entries, seconds, visit), tools.tracer()
    tracer.skip_library_imports(stall.sites.is_own_and_not_collected)
    tracer.trace_main_thread(_Listener(stall, may_be_held=False))
    tracer.trace_other_threads(lambda: _Listener(stall, stall.holds_others))
    if stall.holds_others:
        os.register_at_fork(after_in_child=stall.after_a_fork)
        tools.shared("entropy").after_each_child(stall.stop_children)


class _Stall:
    """The state of the stall, which all threads share."""

    def __init__(self, entries: tuple[str, ...], seconds: float, visit: int) -> None:
        self.lines = tools.shared("named_lines").NamedLines(entries, is_quiet=not seconds)
        self.holds_others = any(entry.endswith(_HOLDS) for entry in entries)
        self.sites = tools.shared("sites")
        self._seconds = seconds
        self._visits_left = dict.fromkeys(entries, visit)
        self._holder, self._held_until = 0, 0.0
        self._stopped: set[int] = set()

    @property
    def is_over(self) -> bool:
        return not any(self._visits_left.values()) and _now() >= self._held_until

    def visit(self, frame: Any, entry: str) -> None:
        if not self._visits_left[entry] or self.sites.is_collecting():
            return
        self._visits_left[entry] -= 1
        if self._visits_left[entry] or not self._seconds:
            return
        if entry.endswith(_HOLDS):
            self._holder, self._held_until = _thread.get_ident(), _now() + self._seconds
            self.stop_children()
        else:
            _wait(frame, self._seconds)
        self.lines.reached(entry)

    def wait_if_held(self, frame: Any) -> None:
        seconds = self._held_until - _now()
        if seconds > 0 and _thread.get_ident() != self._holder:
            _wait(frame, seconds)

    def after_a_fork(self) -> None:
        _sleep(max(0.0, self._held_until - _now()))

    def stop_children(self) -> None:
        new = set(_descendants(_getpid())) - self._stopped if _now() < self._held_until else set()
        if new:
            self._stopped |= new
            _signal_each(new, _signals.SIGSTOP)
            _start_thread(self._continue_in_time, (new,))

    def _continue_in_time(self, processes: set[int]) -> None:
        _sleep(max(0.0, self._held_until - _now()))
        # A process that was reaped meanwhile may have had its pid reused.
        _signal_each(processes.intersection(_descendants(_getpid())), _signals.SIGCONT)


class _Listener:
    def __init__(self, stall: _Stall, may_be_held: bool) -> None:
        self._stall, self._may_be_held = stall, may_be_held
        self._wanted: dict[Any, bool] = {}

    @property
    def is_done(self) -> bool:
        return self._stall.is_over

    def wants(self, code: Any) -> bool:
        if code not in self._wanted:
            can_wait = self._may_be_held and self._stall.sites.can_hold_a_site(code.co_filename)
            self._wanted[code] = can_wait or bool(self._stall.lines.in_code(code))
        return self._wanted[code]

    def before_line(self, frame: Any) -> None:
        if self._may_be_held:
            self._stall.wait_if_held(frame)
        entry = self._stall.lines.at(frame)
        if entry:
            self._stall.visit(frame, entry)


def _wait(frame: Any, seconds: float) -> None:
    end = tools.announce_pause(frame, seconds)
    _sleep(seconds)
    end()


def _descendants(process: int) -> list[int]:
    """Return the descendants of a process. Only Linux lists them."""
    children: list[int] = []
    try:
        for thread in _listdir(f"/proc/{process}/task"):
            with _FileIO(f"/proc/{process}/task/{thread}/children") as file:
                children += map(int, file.readall().split())
    except OSError:
        pass
    return [each for child in children for each in (child, *_descendants(child))]


def _signal_each(processes: set[int], number: int) -> None:
    for process in processes:
        try:  # noqa: SIM105  (importing contextlib would change what the repro loads)
            _kill(process, number)
        except OSError:
            pass
