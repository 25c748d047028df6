"""Holds the repro up before it reads a clock, as a busy machine might.

With `hidden`, it waits just as long but the clocks stand still meanwhile. So threads take the same
turns, and only the time that the repro can measure differs.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_VISITS = 3  # of each line
_MOST_DELAYS = 12
_FIRST_PROCESS = "RECRASH_DELAYED_PROCESS"  # another's delays could not be hidden from this one
_CLOCK_HOOK = os.path.join(os.path.dirname(__file__), "clock.py")
_sleep, _now, _getpid = time.sleep, time.monotonic, os.getpid


class _Delays:
    def __init__(self, seconds: float, is_hidden: bool) -> None:
        self._seconds, self._is_hidden = seconds, is_hidden
        self._sites = tools.shared("sites")
        self._process = int(os.environ.setdefault(_FIRST_PROCESS, str(_getpid())))
        self._visits: dict[tuple[str, int], int] = {}
        self._left = _MOST_DELAYS
        self._waited = self._until = 0.0

    def before_reading(self, frame: Any) -> float:
        """Waits if it is due. Returns the seconds to leave out of the reading."""
        began = _now()
        if self._left > 0 and self._is_due(self._reader(frame)):
            self._left -= 1
            self._add(began, _now() + self._seconds)
            _sleep(self._seconds)
            self._add(began, _now())
        return self._waited - max(0.0, self._until - _now()) if self._is_hidden else 0.0

    def _add(self, start: float, end: float) -> None:
        """Delays that overlap count once."""
        self._waited += max(0.0, end - max(start, self._until))
        self._until = max(self._until, end)

    def _reader(self, frame: Any) -> Any:
        """Past the factor `clock`, and past an event loop's `time`."""
        while frame and (
            frame.f_code.co_filename == _CLOCK_HOOK
            or (
                frame.f_code.co_name == "time" and self._sites.is_standard(frame.f_code.co_filename)
            )
        ):
            frame = frame.f_back
        return frame

    def _is_due(self, frame: Any) -> bool:
        place = (frame.f_code.co_filename, frame.f_lineno) if frame else None
        if not place or self._visits.get(place, 0) >= _VISITS or _getpid() != self._process:
            return False
        self._visits[place] = self._visits.get(place, 0) + 1
        if self._sites.caller(frame) is not frame or not self._sites.own_caller(frame):
            return False
        split = tools.split_of("clock_delay")
        if split:
            split.report(frame, str)
        return not split or bool(split.is_chosen(frame))


def install(setting: str) -> None:
    length, _, hidden = setting.partition(" ")
    delays, wall = _Delays(int(length[:-2]) / 1000, bool(hidden)), time.time

    def delayed(read: Callable[[], Any], per_second: int) -> Callable[[], Any]:
        def call() -> Any:
            left_out = delays.before_reading(sys._getframe().f_back) * per_second
            reading = read()
            return reading - type(reading)(left_out)

        return call

    for name in ("time", "monotonic", "perf_counter"):
        tools.replace(time, name, delayed(getattr(time, name), 1))
        tools.replace(time, name + "_ns", delayed(getattr(time, name + "_ns"), 10**9))
    set_datetime = tools.shared("hooks/clock").set_datetime
    tools.when_imported("datetime", lambda datetime: set_datetime(datetime, delayed(wall, 1)))
