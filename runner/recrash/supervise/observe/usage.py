"""An attempt's memory, descriptors and threads over time."""

import contextlib
import os
from collections.abc import Sequence

from recrash.model.attempt import Usage
from recrash.supervise.process.journal import has_only_thread_names, journal_size
from recrash.system import read_proc, status_field, system

_MOST_KEPT = 64


class UsageLog:
    """A bounded number of samples of resource usage, evenly spread over the attempt."""

    def __init__(self, journal: str) -> None:
        self._journal, self._journal_size = journal, 0
        self._kept: list[Usage] = []
        self._stride = 1
        self._offered = 0

    def add(self, seconds: float, memory: int, pids: Sequence[int]) -> None:
        self._offered += 1
        if self._offered % self._stride or not memory:
            return
        counts = list(map(_counts, pids))
        before, self._journal_size = self._journal_size, journal_size(self._journal)
        descriptors, threads = (sum(each[column] for each in counts) for column in (0, 1))
        has_news = before != self._journal_size
        is_importing = has_news and not has_only_thread_names(self._journal, before)
        self._kept.append(Usage(round(seconds, 3), memory, descriptors, threads, is_importing))
        if len(self._kept) == _MOST_KEPT:
            pairs = zip(self._kept[::2], self._kept[1::2], strict=True)
            self._kept = [
                Usage(
                    b.seconds, b.memory, b.descriptors, b.threads, a.is_importing or b.is_importing
                )
                for a, b in pairs
            ]
            self._stride *= 2

    def moments(self) -> tuple[Usage, ...]:
        """Return the samples, or none if there are too few to draw."""
        return tuple(self._kept) if len(self._kept) > 2 else ()


def _counts(pid: int) -> tuple[int, int]:
    if system() == "linux":
        with contextlib.suppress(OSError):
            folder = f"/proc/{pid}/fd"
            # Linux 6.2 and later give the count as the size
            descriptors = os.stat(folder).st_size or len(os.listdir(folder))
            return descriptors, int(status_field(read_proc(f"{pid}/status"), b"Threads"))
        return 0, 0
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.num_fds(), process.num_threads()
    return 0, 0
