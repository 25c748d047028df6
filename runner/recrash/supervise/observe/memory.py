"""The resident memory of an attempt's processes together."""

import contextlib
import resource
import time
from collections.abc import Mapping, Sequence

from recrash.system import MAXRSS_UNIT, read_proc, status_field, system

SECONDS_WITH_LIMIT = 0.02
SECONDS_WITHOUT_LIMIT = 0.1
SECONDS_IF_WATCHED = 0.01


class MemoryGauge:
    def __init__(self, limit: int | None, closely: bool = False) -> None:
        self.limit = limit
        self.peak = 0
        self.at_most = 0  # for an attempt that was too brief to measure
        usual = SECONDS_WITH_LIMIT if limit else SECONDS_WITHOUT_LIMIT
        self._interval = SECONDS_IF_WATCHED if closely else usual
        # the pause, in multiples of a measurement's cost
        self._rest = 5 if limit or closely else 100
        self.next_due = time.monotonic() + self._interval

    @property
    def exceeded(self) -> bool:
        return self.limit is not None and self.peak > self.limit

    def saw(self, size: int) -> None:
        self.peak = max(self.peak, size)

    def saw_at_exit(self, size: int) -> None:
        """Record the peak size that the kernel reports for a child that has exited.

        That figure starts from the parent's size, so it counts only if it is clearly above ours.
        """
        self.at_most = max(self.at_most, size)
        if size > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT * 1.1:
            self.saw(size)

    def measure(self, pids: Sequence[int]) -> int:
        """Return roughly how many bytes these processes hold, and update the peak."""
        started = time.process_time()
        sizes = _resident_on_linux(pids) if system() == "linux" else _resident_elsewhere(pids)
        self.saw(max(sizes.values(), default=0))
        total = sum(sizes.values())
        if total > self.peak:
            total = _total(sizes)
            if self.limit and total > self.limit:
                total = min(total, _total(sizes))  # shares shift as processes fork and exit
            self.saw(total)
        cost = time.process_time() - started
        self.next_due = time.monotonic() + max(self._interval, cost * self._rest)
        return total


def _resident_on_linux(pids: Sequence[int]) -> dict[int, int]:
    """Return each process's resident bytes, by pid.

    A child between vfork and exec is left out, since its memory is its parent's.
    """
    statuses = {pid: read_proc(f"{pid}/status") for pid in pids}
    sizes = {}
    for pid, status in statuses.items():
        parent = statuses.get(int(status_field(status, b"PPid")), b"")
        if any(status_field(status, f) != status_field(parent, f) for f in (b"VmSize", b"RssFile")):
            sizes[pid] = int(status_field(status, b"VmRSS")) * 1024
    return sizes


def _resident_elsewhere(pids: Sequence[int]) -> dict[int, int]:
    import psutil

    sizes = {}
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            sizes[pid] = psutil.Process(pid).memory_info().rss
    return sizes


def _total(sizes: Mapping[int, int]) -> int:
    """Return the processes' total size, on Linux counting each shared page only once."""
    if system() != "linux":
        return sum(sizes.values())
    return sum(_share(pid, size) for pid, size in sizes.items())


def _share(pid: int, resident: int) -> int:
    if rollup := read_proc(f"{pid}/smaps_rollup"):
        return min(int(status_field(rollup, b"Pss")) * 1024, resident)
    return _resident_on_linux([pid]).get(pid, 0)  # it has ended, or we may not inspect it
