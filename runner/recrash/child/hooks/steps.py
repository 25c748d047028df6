"""Reports the repro's own lines in the order that the main thread runs them, with what they set."""

from __future__ import annotations

import atexit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_MOST_STEPS, _VISITS = 3000, 20
_PLAIN = (bool, int, float, str, bytes, type(None))
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL")


def install(_: object) -> None:
    listener = _Listener()
    tools.tracer().skip_library_imports(tools.is_own)
    tools.tracer().trace_main_thread(listener)
    atexit.register(setattr, listener, "is_done", True)


class _Listener:
    def __init__(self) -> None:
        self.is_done, self._steps = False, 0
        self._sites, self._lines_of = tools.shared("sites"), tools.shared("accesses").lines_of
        self._visits: dict[tuple[Any, int], int] = {}
        self._open: dict[int, int] = {}  # the line that each frame is at, by the frame's id

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        self.on_return(frame, None)
        place = frame.f_code, frame.f_lineno
        self._visits[place] = self._visits.get(place, 0) + 1
        if frame.f_lineno and self._visits[place] <= _VISITS and not self._sites.is_collecting():
            self._open[id(frame)] = frame.f_lineno
            self._report("step", frame, frame.f_lineno, "")

    def on_return(self, frame: Any, _: Any) -> None:
        line = self._open.pop(id(frame), None)
        stored = [name for op, name in self._lines_of(frame.f_code).get(line, ()) if op in _STORES]
        for name in (name for name in stored if name.isidentifier() and line):
            value = frame.f_locals.get(name, frame.f_globals.get(name))
            items = value if type(value) in (list, tuple) and len(value) < 20 else [value]
            if all(type(each) in _PLAIN for each in items):
                self._report("value", frame, line or 0, f"{name} = {value!r}"[:120])

    def _report(self, kind: str, frame: Any, line: int, value: str) -> None:
        self._steps += 1
        self.is_done = self._steps >= _MOST_STEPS
        self._sites.report(kind, frame.f_code, line, value=value)
