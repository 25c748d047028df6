"""Makes every thread wait before the given lines, on its first few visits to each."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_PAUSES_PER_LINE = 5
_SHORTEST, _SPREAD = 0.004, 0.010  # seconds
_sleep, _urandom = time.sleep, os.urandom


def install(sites: tuple[str, ...]) -> None:
    if not tools.TRACING_SUITS_THREADS:
        raise LookupError("a pause needs Python 3.11 or later")
    lines = _Lines(sites)
    tools.tracer().trace_main_thread(_Pauser(lines))
    tools.tracer().trace_other_threads(lambda: _Pauser(lines))


class _Lines:
    def __init__(self, sites: tuple[str, ...]) -> None:
        self._by_ending: dict[str, set[int]] = {}
        self._by_path: dict[str, set[int]] = {}
        for site in sites:
            file, _, line = site.rpartition(":")
            self._by_ending.setdefault("/" + file.lstrip("/"), set()).add(int(line))

    def of(self, path: str) -> set[int]:
        if path not in self._by_path:
            named = (lines for end, lines in self._by_ending.items() if f"/{path}".endswith(end))
            self._by_path[path] = set().union(*named)
        return self._by_path[path]


class _Pauser:
    is_done = False

    def __init__(self, lines: _Lines) -> None:
        self._lines = lines
        self._visits: dict[tuple[str, int], int] = {}

    def wants(self, path: str) -> bool:
        return bool(self._lines.of(path))

    def before_line(self, frame: Any) -> None:
        place = (frame.f_code.co_filename, frame.f_lineno)
        if place[1] in self._lines.of(place[0]):
            self._visits[place] = self._visits.get(place, 0) + 1
            if self._visits[place] <= _PAUSES_PER_LINE:
                _sleep(_SHORTEST + _SPREAD * _urandom(1)[0] / 255)  # unevenly, to part the threads
