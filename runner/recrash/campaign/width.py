"""Decides how many attempts run at once when they spend most of their time asleep."""

import os
import time
from collections.abc import Sequence

from recrash.model.attempt import Attempt
from recrash.system import read_proc, status_field

_MOST_FOR_A_CPU = 4
_SHORTEST_WINDOW = 0.25  # seconds: the kernel counts idle time in hundredths
_WIDEN_ABOVE, _NARROW_BELOW = 0.4, 0.1  # shares of the CPUs' time that went unused


class Width:
    """Runs more attempts than there are CPUs while those stay idle, and memory allows it."""

    def __init__(self, cpus: int, may_widen: bool) -> None:
        self.most = self._cpus = cpus
        self._may_widen = may_widen
        self._peak_memory = 1
        self._startup = 0.0
        self._begin_window()

    def has_room(self, asleep: Sequence[float]) -> bool:
        """Tell whether one more attempt may start.

        `asleep` has, for each attempt under way, the share of its time that it sleeps.
        """
        if len(asleep) < self.most:
            return True
        at_work = sum(1 - share for share in asleep)
        is_allowed = self._may_widen and len(asleep) < _MOST_FOR_A_CPU * self._cpus
        return is_allowed and at_work <= self._cpus - 1 and self._has_memory_for(1)

    def add(self, attempt: Attempt) -> None:
        self._used += attempt.cpu_seconds or 0
        self._peak_memory = max(self._peak_memory, attempt.peak_memory or 0)
        if not attempt.warm:
            self._startup = attempt.cpu_seconds or 0

    def adjust(self, is_full: bool) -> None:
        """Widen or narrow according to how idle the CPUs have been. Call this before each wait.

        `is_full` says that no more attempts could be started.
        """
        seconds = time.monotonic() - self._began
        # A new slot must start a parent for its forks, so the demand has to last at least as long.
        if not self._may_widen or (is_full and seconds < max(_SHORTEST_WINDOW, self._startup)):
            return
        if is_full:
            self._resize(seconds)
        self._begin_window()

    def _resize(self, seconds: float) -> None:
        # A container sees its host's idle time, so what the attempts used is a bound as well.
        unused = min(_idle_seconds() - self._idle, self._cpus * seconds - self._used)
        share = unused / (self._cpus * seconds)
        if share > _WIDEN_ABOVE and self._has_memory_for(self._cpus):
            self.most = min(self.most + self._cpus, _MOST_FOR_A_CPU * self._cpus)
        elif share < _NARROW_BELOW:
            self.most = max(self.most - 1, self._cpus)

    def _begin_window(self) -> None:
        self._began, self._used = time.monotonic(), 0.0
        self._idle = _idle_seconds()

    def _has_memory_for(self, slots: int) -> bool:
        """Tell whether this many more slots would leave half of the available memory free.

        Each slot holds a parent and a fork.
        """
        available = int(status_field(read_proc("meminfo"), b"MemAvailable")) * 1024
        return 2 * slots * self._peak_memory < available / 2


def _idle_seconds() -> float:
    """Return the total time that the machine's CPUs have been idle, or 0 without /proc."""
    totals = read_proc("stat").split(None, 5)
    return int(totals[4]) / os.sysconf("SC_CLK_TCK") if totals else 0.0
