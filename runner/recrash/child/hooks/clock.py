"""Sets Python's wall clock. It shows the chosen moment when the repro first looks, and runs on."""

from __future__ import annotations

import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_OFFSET = "RECRASH_CLOCK_OFFSET"  # so that subprocesses agree
_NANO = 10**9
_real_ns, _strftime, _localtime = time.time_ns, time.strftime, time.localtime


class _Clock:
    def __init__(self, start_ns: int) -> None:
        self.start_ns = start_ns
        self.started = _OFFSET in os.environ
        self.offset = int(os.environ.get(_OFFSET) or start_ns - _real_ns())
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
        # Imports take an uneven time, and a moment just before midnight would be gone by then.
        if self.started or not (asker and tools.is_own(asker.f_code.co_filename)):
            return _real_ns() + self.offset
        self.started = True
        self.offset = self.start_ns - _real_ns()
        os.environ[_OFFSET] = str(self.offset)
        return self.start_ns

    def now(self) -> float:
        """For a stand-in to call."""
        return self.now_ns(sys._getframe(1).f_back) / _NANO


def _nanoseconds(moment: str) -> int:
    """`moment` is local time, as YYYY-MM-DDTHH:MM:SS with perhaps a fraction."""
    whole, _, fraction = moment.partition(".")
    fields: Any = (*map(int, whole.replace("T", "-").replace(":", "-").split("-")), 0, 0, -1)
    return int(time.mktime(fields)) * _NANO + int(fraction.ljust(9, "0"))


def install(moment: str) -> None:
    clock = _Clock(_nanoseconds(moment))
    _set_time(clock)
    tools.when_imported("datetime", lambda datetime: set_datetime(datetime, clock.now))


def _set_time(clock: _Clock) -> None:
    localtime = time.localtime

    def defaulting_to_now(name: str, position: int, convert: Any) -> None:
        original = getattr(time, name)

        def call(*arguments: Any) -> Any:
            if len(arguments) == position or arguments[position:] == (None,):
                arguments = (*arguments[:position], convert(clock.now()))
            return original(*arguments)

        tools.replace(time, name, call)

    tools.replace(time, "time", lambda: clock.now())
    tools.replace(time, "time_ns", lambda: clock.now_ns(sys._getframe().f_back))
    for name in ("localtime", "gmtime", "ctime"):
        defaulting_to_now(name, 0, float)
    defaulting_to_now("asctime", 0, localtime)
    defaulting_to_now("strftime", 1, localtime)


def set_datetime(module: Any, read: Callable[[], float]) -> None:
    """Changes the built-in classes themselves: a subclass would break pickles and extensions."""
    utc = module.timezone.utc

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(read(), tz)

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(read(), utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(read())

    for owner, method in ((module.datetime, now), (module.datetime, utcnow), (module.date, today)):
        gc.get_referents(vars(owner))[0][method.__name__] = classmethod(method)
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
