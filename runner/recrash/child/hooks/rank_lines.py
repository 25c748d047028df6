"""Reports, for each rank, the lines of its own code in order, and where it began a collective.

The trace is words: `DEPTH:NUMBER` for a line, whose number another report explains, and `+` for a
collective. Given a branch's line, it also reports the values there at each visit.
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_MOST_WORDS = 300_000
_MOST_VISITS = 20_000  # of the branch, whose values are reported
_REPORT_SECONDS = 0.1
_sleep = time.sleep


def install(branch: str) -> None:
    """Start the trace. `branch` is a line's name, or empty while none is known."""
    if branch:
        follow = tools.shared("branch_values").follow_loaders
        tools.when_imported("torch.utils.data.dataloader", follow)
    tools.tracer().skip_library_imports(tools.is_own)
    tools.tracer().trace_main_thread(_Trace(branch))


class _Trace:
    def __init__(self, branch: str) -> None:
        self.is_done, self._branch, self._visits = False, branch, 0
        self._sites = tools.shared("sites")
        self._numbers: dict[tuple[Any, int], int] = {}
        self._branch_lines: set[tuple[Any, int]] = set()
        self._words: list[str] = []
        self._told = self._collectives = self._pid = 0
        self._lock = _thread.allocate_lock()

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        collectives = _collectives()
        if collectives is None or self._pid not in (0, os.getpid()):  # a rank's fork is no rank
            return
        if not self._pid:
            self._pid = os.getpid()
            _thread.start_new_thread(self._keep_reporting, ())
            atexit.register(self._report)
        self._words += ["+"] * (collectives - self._collectives)
        self._collectives = collectives
        line, depth, outer = (frame.f_code, frame.f_lineno), 0, frame
        if line not in self._numbers:
            self._numbers[line] = len(self._numbers)
            self._sites.report("rank line", *line, who=str(self._pid), amount=self._numbers[line])
            if self._sites.name_of(line[0].co_filename, line[1]) == self._branch:
                self._branch_lines.add(line)
        while outer:
            depth, outer = depth + 1, outer.f_back
        self._words.append(f"{depth}:{self._numbers[line]}")
        if line in self._branch_lines:
            self._report_values(frame)
        if len(self._words) > _MOST_WORDS:
            self.is_done = True
            self._words.append("...")

    def on_return(self, frame: Any, value: Any) -> None:
        """Report on a return to `multiprocessing`, whose processes may skip exit handlers."""
        if frame.f_back and "/multiprocessing/" in frame.f_back.f_code.co_filename:
            self._report()

    def _report_values(self, frame: Any) -> None:
        self._visits += 1
        text = tools.shared("branch_values").describe(frame) if self._visits <= _MOST_VISITS else ""
        if text:
            details = {"who": str(self._pid), "amount": self._visits, "value": text}
            self._sites.report("rank values", frame.f_code, frame.f_lineno, **details)

    def _keep_reporting(self) -> None:
        """Report periodically, since a rank that hangs is killed and cannot report at its end."""
        while True:
            _sleep(_REPORT_SECONDS)
            self._report()

    def _report(self) -> None:
        if self._pid != os.getpid():
            return
        with self._lock:
            words = self._words[self._told :]
            self._told += len(words)
            if words:
                details = {"site": "", "who": str(self._pid), "value": " ".join(words)}
                tools.journal.write("sighting", "rank trace", ("", 0, None, None), details)


def _collectives() -> int | None:
    """How many this process has begun, in all groups. None while it is in no group."""
    world = getattr(sys.modules.get("torch.distributed.distributed_c10d"), "_world", None)
    try:
        groups = list(world.pg_map) if world else []
        return sum(each._get_sequence_number_for_group() for each in groups) if groups else None
    except Exception:  # only some backends and releases count them
        return None
