"""Sets Python's wall clock. It shows the chosen moment when the repro first looks, and runs on."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_OFFSET = "RECRASH_CLOCK_OFFSET"  # so that subprocesses agree
_NANO = 10**9
# CLOCK_REALTIME, and on Linux its coarse form, for which Python has no name.
_WALL_CLOCKS = (0, 5) if os.uname().sysname == "Linux" else (0,)
_real_ns, _strftime, _localtime = time.time_ns, time.strftime, time.localtime


class _Clock:
    def __init__(self, start_ns: int | None) -> None:
        self.start_ns = start_ns or _real_ns()
        self.started = _OFFSET in os.environ or not start_ns
        self.offset = int(os.environ.get(_OFFSET) or self.start_ns - _real_ns())
        os.environ[_OFFSET] = str(self.offset)

    def now_ns(self, asker: Any) -> int:
        now, split = self._now_ns(asker), tools.split_of("clock")
        if not split:
            return now
        frame = split.caller()
        if not split.is_chosen(frame):
            now += _nanoseconds(split.other) - self.start_ns
        split.report(frame, lambda: _strftime("%Y-%m-%d %H:%M:%S", _localtime(now // _NANO)))
        return now

    def _now_ns(self, asker: Any) -> int:
        # Start at the repro's first reading: imports take an uneven time, and could use up a moment
        # just before midnight.
        if self.started or not (asker and tools.is_own(asker.f_code.co_filename)):
            return _real_ns() + self.offset
        self.started = True
        self.offset = self.start_ns - _real_ns()
        os.environ[_OFFSET] = str(self.offset)
        return self.start_ns

    def now(self) -> float:
        """Return the time in seconds, as read by the caller of the stand-in that calls this."""
        return self.now_ns(sys._getframe(1).f_back) / _NANO


def _nanoseconds(moment: str) -> int:
    """Convert a local time, YYYY-MM-DDTHH:MM:SS with an optional fraction, to nanoseconds."""
    whole, _, fraction = moment.partition(".")
    fields: Any = (*map(int, whole.replace("T", "-").replace(":", "-").split("-")), 0, 0, -1)
    return int(time.mktime(fields)) * _NANO + int(fraction.ljust(9, "0"))


def install(moment: str) -> None:
    """Set the clock to `moment`. With `idle`, install the same functions but keep real time."""
    clock = _Clock(None if moment == "idle" else _nanoseconds(moment))
    stand_ins = tools.shared("clock_stand_ins")
    _set_time(clock, stand_ins.set_in_time)
    stand_ins.set_datetime(clock.now)


def _set_time(clock: _Clock, replace: Callable[[str, Callable[..., Any]], None]) -> None:
    localtime = time.localtime

    def defaulting_to_now(name: str, position: int, convert: Any) -> None:
        original = getattr(time, name)

        def call(*arguments: Any) -> Any:
            __tracebackhide__ = True
            if len(arguments) == position or arguments[position:] == (None,):
                arguments = (*arguments[:position], convert(clock.now()))
            return original(*arguments)

        replace(name, call)

    def by_its_number(name: str, in_nanoseconds: bool) -> None:
        original = getattr(time, name)

        def call(which: Any) -> Any:
            __tracebackhide__ = True
            if which not in _WALL_CLOCKS:
                return original(which)
            return clock.now_ns(sys._getframe().f_back) if in_nanoseconds else clock.now()

        replace(name, call)

    replace("time", lambda: clock.now())
    replace("time_ns", lambda: clock.now_ns(sys._getframe().f_back))
    for name in ("localtime", "gmtime", "ctime"):
        defaulting_to_now(name, 0, float)
    defaulting_to_now("asctime", 0, localtime)
    defaulting_to_now("strftime", 1, localtime)
    by_its_number("clock_gettime", in_nanoseconds=False)
    by_its_number("clock_gettime_ns", in_nanoseconds=True)
