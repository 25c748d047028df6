"""How many attempts this machine, or this container, can run at once."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from recrash.system import read_proc


def usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = cpu_quota(os.fsdecode(read_proc("self/cgroup")), Path("/sys/fs/cgroup"))
    return max(1, int(min(count or 1, quota)))


def cpu_quota(memberships: str, root: Path) -> float:
    """Return the tightest quota, in CPUs, of this process's control groups and their parents.

    See cgroups(7).
    """
    quotas = [math.inf]
    for folder in _folders(memberships, root):
        for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
            with contextlib.suppress(OSError, ValueError):  # no such file, or `max`
                words = " ".join((folder / name).read_text() for name in names).split()
                quota, period = map(int, words)
                quotas += [quota / period] if quota > 0 else []
    return min(quotas)


def _folders(memberships: str, root: Path) -> Iterator[Path]:
    """Yield the folders of this process's CPU control groups and of all their parents.

    A container may see its own group at the top, though it is listed by the host's path.
    """
    for line in memberships.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            path = Path(group.lstrip("/"))
            yield from (root / controllers / place for place in (path, *path.parents))
