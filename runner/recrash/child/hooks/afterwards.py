"""Reports how much new work the program does after the last time that one of its lines has run."""

from __future__ import annotations

import atexit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(place: tuple[str, int]) -> None:
    """Count the new work that follows `place`: a file, as a sighting names it, and a line."""
    counter = _Counter(place)
    tools.tracer().trace_main_thread(counter)
    tools.tracer().trace_other_threads(lambda: counter)
    atexit.register(counter.report)


class _Counter:
    """Counts the runs of the program's own lines that had never run by then."""

    is_done = False

    def __init__(self, place: tuple[str, int]) -> None:
        self._sites = tools.shared("sites")
        self._file, self._line = self._sites.whole_path(place[0]), place[1]
        self._code: Any = None  # of the line, once it has run
        self._earlier: set[tuple[str, int]] = set()
        self._later: dict[tuple[str, int], int] = {}

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        path, line = place = frame.f_code.co_filename, frame.f_lineno
        if line == self._line and self._sites.whole_path(path) == self._file:
            later, self._later, self._code = self._later, {}, frame.f_code
            self._earlier.update(list(later))
        elif place not in self._earlier:
            self._later[place] = self._later.get(place, 0) + 1

    def report(self) -> None:
        if self._code:
            amount = sum(list(self._later.values()))
            self._sites.report("afterwards", self._code, self._line, amount=amount)
