"""Reports, again and again, how much of a resource each line has made that is still held."""

from __future__ import annotations

import _thread
import atexit
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_MOST_LINES = 12  # in one report
_sleep, _now = time.sleep, time.monotonic


def install(method: str) -> None:
    """Start reporting what is held, as measured by the class in holders.py that `method` names."""
    reporter = _Reporter(getattr(tools.shared("holders"), method)())
    reporter.start()
    os.register_at_fork(after_in_child=reporter.start)
    atexit.register(reporter.stop)


class _Reporter:
    def __init__(self, holder: Any) -> None:
        self._holder, self._sites = holder, tools.shared("sites")
        # It stays open, since the program may use up its descriptors.
        self._journal = os.open(tools.journal.path, os.O_WRONLY | os.O_APPEND)
        self._inode = os.fstat(self._journal).st_ino
        self._is_over = False

    def start(self) -> None:
        self._main = _thread.get_ident()
        _thread.start_new_thread(self._run, ())

    def stop(self) -> None:
        self._is_over = True

    def _run(self) -> None:
        began, pause = 0.0, 0.001
        while not self._is_over:
            _sleep(pause)
            now = _now()
            if self._is_running_outside_imports():
                began = began or now
                self._report(now)
                pause = max(0.001, (now - began) / 20, 2 * (_now() - now))

    def _is_running_outside_imports(self) -> bool:
        """Tell whether the main thread is running outside an import, whose memory is no leak."""
        frame: Any = sys._current_frames().get(self._main)
        is_running = frame is not None
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        return is_running and frame is None

    def _report(self, now: float) -> None:
        total, held = self._holder.measure()
        shared = {"time": now, "who": str(os.getpid()), "site": ""}
        entries = [("sighting", "total", ("", 0, None, None), {**shared, "amount": total})]
        for (own, inner, depth), amount in sorted(held.items(), key=lambda i: -i[1])[:_MOST_LINES]:
            details = {**shared, "amount": amount, "depth": depth}
            details["other"] = self._sites.described_line(*inner) if inner != own else None
            entries.append(("sighting", "held", self._sites.described_line(*own), details))
        try:
            if os.fstat(self._journal).st_ino == self._inode and not self._is_over:
                os.write(self._journal, b"".join(marshal.dumps(entry, 2) for entry in entries))
        except OSError:
            self.stop()
