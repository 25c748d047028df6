"""Pauses after the last line: before the exit handlers run or, if late, after them."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_sleep, _getpid = time.sleep, os.getpid


def install(setting: str) -> None:
    """Pause at exit, for a `setting` such as "200ms" or "200ms late"."""
    milliseconds, _, late = setting.partition("ms")
    due = {_getpid()}  # not in a fork

    def pause() -> None:
        if _getpid() in due:
            due.clear()
            _sleep(int(milliseconds) / 1000)

    def pause_after_joining(threading: Any) -> None:
        join_threads = threading._shutdown

        def _shutdown() -> None:
            __tracebackhide__ = True
            join_threads()
            pause()

        threading._shutdown = _shutdown

    tools.shared("ending").after_exit_handlers(pause)
    if not late:
        tools.when_imported("threading", pause_after_joining)
