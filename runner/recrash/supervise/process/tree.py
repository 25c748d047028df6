"""Finding and ending the processes below this one."""

import contextlib
import os
import signal
import time
from collections.abc import Collection, Iterable
from functools import cache

from recrash.capture import ptrace
from recrash.system import MAXRSS_UNIT, libc, read_proc, status_field, system

PR_SET_CHILD_SUBREAPER = 36
KILL_SECONDS = 10.0  # a process stuck in the kernel cannot be waited for


def load_before_forking() -> None:
    """On macOS, load the system frameworks that a fork will need.

    macOS aborts a fork of a threaded process if the fork is the first to touch a framework.
    """
    if system() == "macos":
        import psutil
        import pycxxfilt  # noqa: F401

        psutil.Process().children()
        libc()


def adopt_orphans() -> None:
    """On Linux, become the parent of every orphaned descendant, whatever its session."""
    if system() == "linux":
        libc().prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@cache
def _kernel_lists_children() -> bool:
    return system() == "linux" and os.path.exists("/proc/thread-self/children")


def children(pid: int) -> list[int]:
    if _kernel_lists_children():
        try:
            threads = os.listdir(f"/proc/{pid}/task") if pid != os.getpid() else [str(pid)]
        except OSError:
            return []
        return [int(n) for tid in threads for n in read_proc(f"{pid}/task/{tid}/children").split()]
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def descendants(spare: Collection[int] = (), of: int | None = None) -> list[int]:
    """Return the descendants of `of`, or of this process, with parents before their children."""
    found = [pid for pid in children(of or os.getpid()) if pid not in spare]
    for pid in found:
        found.extend(children(pid))
    return found


def name_if_running(pid: int) -> str | None:
    import psutil

    try:
        process = psutil.Process(pid)
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return None if ended else process.name()
    except psutil.Error:
        return None


def is_runnable(pid: int) -> bool:
    return status_field(read_proc(f"{pid}/status"), b"State") in (b"R", b"D")


def is_stopped(pid: int) -> bool:
    """Tell whether a process is stopped by a signal, and not by a tracer."""
    import psutil

    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    except psutil.Error:
        return False


def ends_with_its_parent(pid: int) -> bool:
    """Tell whether a process is one of multiprocessing's trackers, or has ended already."""
    import psutil

    try:
        return "_tracker import main" in " ".join(psutil.Process(pid).cmdline())
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def kill(pids: Iterable[int], number: int = 9) -> None:
    """Send a signal to each process that can be reached. A negative pid names a process group."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def kill_descendants(spare: Collection[int] = ()) -> None:
    """Kill and reap descendants until none is left, since one may fork while another is killed."""
    deadline = time.monotonic() + KILL_SECONDS
    pause = 0.0002
    while (found := descendants(spare)) and time.monotonic() < deadline:
        kill(found)
        time.sleep(pause)
        pause = min(pause * 2, 0.02)
        _reap()


def _reap() -> None:
    while waited := wait_any():
        if os.WIFSTOPPED(waited[1]):  # even a killed tracee stops on its way out
            ptrace.resume(waited[0])


def wait_any() -> tuple[int, int, int] | None:
    """Return the pid, status and peak memory of a child or tracee with something to report."""
    threads_too = ptrace.WAIT_FOR_THREADS_TOO if system() == "linux" else 0
    try:
        pid, status, usage = os.wait4(-1, os.WNOHANG | threads_too)
    except ChildProcessError:
        return None
    return (pid, status, usage.ru_maxrss * MAXRSS_UNIT) if pid else None


def with_unadopted(found: list[int], groups: Collection[int], seen: set[int]) -> list[int]:
    """Return `found`, plus the live orphans on a system that cannot adopt them.

    Those are the processes in `groups` or in `seen`, which this function keeps up to date.
    """
    if system() == "linux":
        return found
    import psutil

    alive = psutil.pids()
    seen.intersection_update(alive)
    for pid in alive:
        with contextlib.suppress(OSError):
            if os.getpgid(pid) in groups:
                seen.add(pid)
    seen.update(found)
    return [*found, *(pid for pid in seen.difference(found) if name_if_running(pid))]


def record_groups(root: str, groups: Iterable[int]) -> None:
    """Tell the guardian which process groups are running, where orphans cannot be adopted."""
    if system() != "linux":
        with open(f"{root}/groups", "w") as file:
            file.write(" ".join(map(str, groups)))


def kill_unadopted(watcher: int, root: str) -> None:
    if system() != "linux":
        kill(descendants(of=watcher))
        with contextlib.suppress(OSError), open(f"{root}/groups") as file:
            kill((-int(group) for group in file.read().split()), signal.SIGKILL)
