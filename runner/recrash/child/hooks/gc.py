"""Turns the cycle collector off, runs it between the repro's own lines, or only before one.

With `stray`, it first leaves an open file in a cycle, as a careless test does.
"""

from __future__ import annotations

import atexit
import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_TRACED_LINES = 20_000
_COLLECTIONS_PER_LINE = 8  # and then at each power of two
_FREE_SECONDS = 0.1  # beyond these, collecting takes a third of the time at most
_clock, _collect = time.monotonic, gc.collect


def install(setting: str) -> None:
    if setting == "off":
        gc.disable()
        return
    stray, _, site = setting.partition("at ")
    if site:
        gc.disable()
        if stray:
            cycle: list[Any] = [open(os.devnull, "rb")]  # noqa: SIM115  (it is meant to leak)
            cycle.append(cycle)
        tools.tracer().trace_main_thread(_CollectorAtALine(site))
        return
    if setting == "eager":
        # Low thresholds alone would only hurry objects into the least collected generation.
        gc.set_threshold(10, 3, 3)
        atexit.register(gc.unfreeze)
    for name in ("collect", "get_objects"):
        _unfreeze_before(name)
    tools.tracer().trace_main_thread(_Collector(is_idle=setting == "idle"))


def _unfreeze_before(name: str) -> None:
    """Make a `gc` function unfreeze first, so that the program sees the frozen objects too."""
    original = getattr(gc, name)

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        gc.unfreeze()
        return original(*arguments, **keywords)

    tools.replace(gc, name, call)


class _CollectorAtALine:
    def __init__(self, site: str) -> None:
        self.is_done = False
        self._lines = tools.shared("named_lines").NamedLines((site,), is_quiet=True)

    def wants(self, code: Any) -> bool:
        return bool(self._lines.in_code(code))

    def before_line(self, frame: Any) -> None:
        if self._lines.at(frame):
            self.is_done = True
            _collect()


class _Collector:
    def __init__(self, is_idle: bool) -> None:
        self.is_idle = is_idle
        self.began = _clock()
        self.spent = 0.0
        self.lines = 0
        self.modules = 0
        self.visits: dict[tuple[str, int], int] = {}

    @property
    def is_done(self) -> bool:
        return self.lines >= _TRACED_LINES

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        self.lines += 1
        if not self.is_idle and gc.isenabled() and self._is_due(frame):
            began = _clock()
            _collect()
            if frame.f_code.co_name == "<module>" and self.modules != len(sys.modules):
                gc.freeze()  # what an import made, so that collections stay quick
                self.modules = len(sys.modules)
            else:
                self.spent += _clock() - began

    def _is_due(self, frame: Any) -> bool:
        place = (frame.f_code.co_filename, frame.f_lineno)
        visit = self.visits[place] = self.visits.get(place, 0) + 1
        wanted = visit <= _COLLECTIONS_PER_LINE or not visit & (visit - 1)
        return wanted and self.spent < _FREE_SECONDS + (_clock() - self.began) / 3
