"""The process that clears up when the caller or the watcher is gone, however it went."""

import contextlib
import gc
import os
import select
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NoReturn

from recrash.supervise.process import tree
from recrash.supervise.watcher import serve
from recrash.workspace.folders import remove_tree
from recrash.workspace.temporary import TemporaryFolder, remove_abandoned

PARTING_SECONDS = 0.5  # for the watcher to clear up, since only it knows of core files


def fork_guardian(jobs: Connection, keep: tuple[int, ...]) -> tuple[int, int]:
    """Start a supervisor that keeps only `jobs` and the descriptors in `keep` open.

    Return the guardian's pid and a lifeline descriptor. The guardian clears up and exits once the
    lifeline is closed. Its exit code is the signal that ended the watcher, if one did.
    """
    held, lifeline = os.pipe()
    # No handler of the caller's may run in the fork.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        pid = os.fork()
        if pid == 0:
            _run_and_exit(lambda: _guard(jobs, held, keep))
    except OSError:
        os.close(lifeline)
        raise
    finally:
        os.close(held)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pid, lifeline


def _run_and_exit(work: Callable[[], int]) -> NoReturn:
    code = 0
    try:
        code = work()
    finally:
        os._exit(code)


def _guard(jobs: Connection, lifeline: int, keep: tuple[int, ...]) -> int:
    _detach_from_caller(keep=(jobs.fileno(), lifeline, *keep))
    tree.adopt_orphans()
    root = str(TemporaryFolder().path)  # locked for as long as this process or its fork lives
    try:
        watcher_gone, watcher_alive = os.pipe()
        watcher = os.fork()
        if watcher == 0:
            os.close(lifeline)
            _run_and_exit(lambda: serve(jobs, root))
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(stop, signal.SIG_IGN)
        os.close(watcher_alive)
        jobs.close()
        remove_abandoned()
        waiting = select.poll()
        waiting.register(lifeline, select.POLLIN)
        waiting.register(watcher_gone, select.POLLIN)
        waiting.poll()
        waiting.unregister(lifeline)
        waiting.poll(PARTING_SECONDS * 1000)
        return _end(watcher, root)
    finally:
        remove_tree(root)


def _end(watcher: int, root: str) -> int:
    tree.kill_unadopted(watcher, root)
    os.kill(watcher, signal.SIGKILL)
    status = os.waitpid(watcher, 0)[1]
    tree.kill_descendants()
    return os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0


def _detach_from_caller(keep: tuple[int, ...]) -> None:
    os.setsid()
    gc.freeze()  # or collecting the caller's garbage could close descriptors that we have reused
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor not in keep:
            with contextlib.suppress(OSError):
                os.close(descriptor)
    for _ in {0, 1, 2}.difference(keep):
        os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
