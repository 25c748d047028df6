"""Holds the repro up before it reads a clock, as a busy machine might.

With `at reading 3`, it waits once, before the third of those readings.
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
_FIRST_PROCESS = "RECRASH_DELAYED_PROCESS"  # only it is delayed: others' delays cannot be hidden
_HELPER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_sleep, _now, _getpid = time.sleep, time.monotonic, os.getpid


class _Delays:
    def __init__(self, seconds: float, only: int | None, is_hidden: bool) -> None:
        self._seconds, self._only, self._is_hidden = seconds, only, is_hidden
        self._sites = tools.shared("sites")
        self._process = int(os.environ.setdefault(_FIRST_PROCESS, str(_getpid())))
        self._visits: dict[tuple[str, int], int] = {}
        self._left, self._readings = 1 if only else _MOST_DELAYS, 0
        self._waited = self._until = 0.0

    def before_reading(self, frame: Any) -> float:
        """Wait if a delay is due, and return the seconds to subtract from the reading."""
        began = _now()
        if self._left > 0 and self._is_due(self._reader(frame)):
            self._left -= 1
            self._add(began, _now() + self._seconds)
            _sleep(self._seconds)
            self._add(began, _now())
        return self._waited - max(0.0, self._until - _now()) if self._is_hidden else 0.0

    def _add(self, start: float, end: float) -> None:
        """Add a delay to the total, counting overlapping time once."""
        self._waited += max(0.0, end - max(start, self._until))
        self._until = max(self._until, end)

    def _reader(self, frame: Any) -> Any:
        """Return the frame that reads the clock, skipping hooks and an event loop's `time`."""
        while frame and (
            frame.f_code.co_filename.startswith(_HELPER)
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
        if self._sites.is_collecting():
            return False
        self._visits[place] = self._visits.get(place, 0) + 1
        if self._sites.caller(frame) is not frame or not self._sites.own_caller(frame):
            return False
        self._readings += 1
        if self._only not in (None, self._readings):
            return False
        if self._only:
            self._sites.report("delayed", frame.f_code, place[1], amount=self._visits[place])
        split = tools.split_of("clock_delay")
        if split:
            split.report(frame, str)
        return not split or bool(split.is_chosen(frame))


def install(setting: str) -> None:
    words = setting.split()
    only = int(words[3]) if "reading" in words else None
    delays, wall = _Delays(int(words[0][:-2]) / 1000, only, "hidden" in words), time.time
    stand_ins = tools.shared("clock_stand_ins")

    def delayed(read: Callable[[], Any], per_second: int) -> Callable[[], Any]:
        def call() -> Any:
            left_out = delays.before_reading(sys._getframe().f_back) * per_second
            reading = read()
            return reading - type(reading)(left_out)

        return call

    for name in ("time", "monotonic", "perf_counter"):
        stand_ins.set_in_time(name, delayed(getattr(time, name), 1))
        stand_ins.set_in_time(name + "_ns", delayed(getattr(time, name + "_ns"), 10**9))
    stand_ins.set_datetime(delayed(wall, 1))
