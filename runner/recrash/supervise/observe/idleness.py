"""Tells processes that wait for something from ones that are slow, by their use of the CPU."""

import math
import os
from collections.abc import Sequence

from recrash.supervise.process import tree
from recrash.system import read_proc, system

_IDLE_SHARE = 0.03  # of one CPU, which leaves room for a thread that polls
_LOOKS_PER_LIMIT = 8


class IdleWatch:
    """A check for processes that use almost no CPU for `limit` seconds. It needs Linux."""

    def __init__(self, limit: float | None, now: float) -> None:
        self._limit = limit if limit and system() == "linux" else math.inf
        self._busy_at, self._used = now, 0.0
        self.next_due = now + self._limit / _LOOKS_PER_LIMIT

    def has_run_out(self, pids: Sequence[int], now: float) -> bool:
        self.next_due = now + self._limit / _LOOKS_PER_LIMIT
        used = sum(map(_cpu_seconds, pids))
        if abs(used - self._used) > _IDLE_SHARE * self._limit:  # it falls when a process ends
            self._busy_at, self._used = now, used
        # A process that waits for a CPU or for the disk is slow, not idle.
        return now - self._busy_at >= self._limit and not any(map(tree.is_runnable, pids))


def _cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and of its reaped children. See proc_pid_stat(5)."""
    fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
