"""Makes the clocks coarse, so that two readings which follow each other closely are equal.

A reading repeats the one before until a tick has passed or the program has slept. So no wait seems
shorter than it was. `perf_counter` stays fine, as it is on every system.
"""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_NANO = 10**9


class _Clock:
    def __init__(self, read_ns: Callable[[], int], tick_ns: int) -> None:
        self._read_ns, self._tick_ns = read_ns, tick_ns
        self._sites = tools.shared("sites")
        self.shown = 0

    def now_ns(self, asker: Any) -> int:
        now = self._read_ns()
        path = asker.f_code.co_filename if asker else ""
        if self._sites.is_standard(path) and not self._sites.can_hold_a_site(path):
            return now  # Python's own waits spin until the clock moves
        split = tools.split_of("clock_resolution")
        frame = split and split.caller()
        is_coarse = not split or split.is_chosen(frame)
        if not is_coarse or not 0 <= now - self.shown < self._tick_ns:
            self.shown = now
        elif split:
            split.report(frame, str)
        return self.shown


def install(setting: str) -> None:
    tick, stand_ins = int(setting[:-2]) * 10**6, tools.shared("clock_stand_ins")
    clocks = {name: _Clock(getattr(time, name + "_ns"), tick) for name in ("time", "monotonic")}
    real_sleep = time.sleep

    def reader(clock: _Clock, in_seconds: bool) -> Callable[[], Any]:
        def read() -> Any:
            now = clock.now_ns(sys._getframe().f_back)
            return now / _NANO if in_seconds else now

        return read

    def sleep(seconds: Any) -> None:
        __tracebackhide__ = True
        real_sleep(seconds)
        for clock in clocks.values() if seconds else ():
            clock.shown = 0

    for name, clock in clocks.items():
        stand_ins.set_in_time(name, reader(clock, in_seconds=True))
        stand_ins.set_in_time(name + "_ns", reader(clock, in_seconds=False))
    stand_ins.set_datetime(reader(clocks["time"], in_seconds=True))
    tools.replace(time, "sleep", sleep)
