"""The process that forks supervisors, gathers their logs, and ends them.

    coordinator ─ pool ─ guardian ─ watcher ─ the repro's processes

Jobs and attempts pass straight between the coordinator and a watcher. The pool leaves the
coordinator before that has threads or open files, so a supervisor can be replaced at any time.
It sees the coordinator's death, even by SIGKILL, as the end of a socket.
"""

import contextlib
import itertools
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import NoReturn

from recrash.model.commands import to_resume
from recrash.model.errors import CannotRun
from recrash.system import system
from recrash.workspace.temporary import remove_abandoned

_GRACE = 60.0  # for a supervisor to clean up, once it is told to end
_log = logging.getLogger("recrash.pool")


class SupervisorPool:
    """The coordinator's handle on the pool's process."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._orders = Connection(os.dup(self._socket.fileno()))
        self._numbers = itertools.count()
        self._fresh: subprocess.Popen[bytes] | None = None
        with theirs:
            if _may_fork():
                self._pid = os.fork()
                if self._pid == 0:
                    self._orders.close()
                    self._socket.close()
                    os.setsid()
                    serve(theirs.detach())
            else:
                code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as pool; "
                self._fresh = subprocess.Popen(
                    [sys.executable, "-c", f"{code}pool.serve({theirs.fileno()})"],
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )

    def log_to(self, path: str) -> None:
        with contextlib.suppress(OSError):
            self._orders.send(("log", path))

    def start(self) -> tuple[int, Connection]:
        number = next(self._numbers)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._orders.send(("start", number))
                socket.send_fds(self._socket, [b"."], [theirs.fileno()])
                if _needs_acknowledgement():
                    self._orders.recv()
            except (OSError, EOFError):
                raise CannotRun(
                    "the process that starts supervisors has died",
                    f"The finished attempts are kept. `{to_resume()}` makes the rest.",
                ) from None
            return number, Connection(ours.detach())

    def end(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._orders.send(("end", number))

    def await_end(self, number: int) -> int:
        """Wait for an ended supervisor to clear up. Return its watcher's fatal signal, or 0."""
        try:
            self._orders.send(("await", number))
            return int(self._orders.recv())
        except (OSError, EOFError):
            return 0

    def warn(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._orders.send(("warn", text))

    def close(self) -> None:
        if self._orders.closed:
            return
        with contextlib.suppress(OSError):
            self._orders.send(("close", ""))
            self._socket.shutdown(socket.SHUT_RDWR)  # a fork of the host may hold a copy
        self._orders.close()
        self._socket.close()
        if self._fresh:
            self._fresh.wait()
        else:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._pid, 0)


def _may_fork() -> bool:
    """Tell whether the pool can be forked from this process safely.

    It cannot with threads, which native libraries start too, or with macOS's system libraries.
    """
    if system() != "linux" or threading.current_thread() is not threading.main_thread():
        return False
    try:
        return len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _needs_acknowledgement() -> bool:
    """Tell whether the sender of a socket must wait to hear that it has arrived.

    macOS may discard a socket that its sender closes while it is in flight.
    """
    return system() == "macos"


def serve(descriptor: int) -> NoReturn:
    try:
        os.set_inheritable(descriptor, False)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Whoever reads the coordinator's output must not wait for this process as well.
        null = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(null, standard)
        _PoolProcess(descriptor).serve()
    finally:
        os._exit(0)


class _PoolProcess:
    def __init__(self, descriptor: int) -> None:
        from recrash.executors.pool_log import PoolLog
        from recrash.supervise.guardian import fork_guardian
        from recrash.supervise.process.tree import load_before_forking

        load_before_forking()
        self.fork_guardian = fork_guardian
        self.log = PoolLog()
        self.orders = Connection(descriptor)
        self.socket = socket.socket(fileno=os.dup(descriptor))
        self.pids: dict[int, int] = {}
        self.lifelines: dict[int, int] = {}
        self.signals: dict[int, int] = {}  # that ended the watchers of those that are gone
        self.kill_at: dict[int, float] = {}
        self.dismissed = False

    def serve(self) -> None:
        try:
            while True:
                if self.orders.poll(0.1 if self.kill_at else 1):
                    self._obey(*self.orders.recv())
                self._reap()
        except (EOFError, ConnectionError, KeyboardInterrupt):
            pass
        except Exception:
            _log.exception("the pool failed")
        finally:
            for number in self.pids:
                self._end(number)
            while self.pids:
                time.sleep(0.001)
                self._reap()
            self.log.close()
            if not self.dismissed:  # the coordinator was killed, and could not clear up
                time.sleep(0.1)  # its locks may outlast its socket by a moment
                remove_abandoned()

    def _obey(self, order: str, subject: int | str) -> None:
        if order == "log":
            self.log.open(str(subject))
        elif order == "close":
            self.dismissed = True
        elif order == "start":
            self._start(int(subject))
        elif order == "warn":
            _log.warning("%s", subject)
        elif order == "await":
            while subject in self.pids:
                time.sleep(0.001)
                self._reap()
            self.orders.send(self.signals.pop(int(subject), 0))
        else:
            self._end(int(subject))

    def _start(self, number: int) -> None:
        _, (descriptor,), _, _ = socket.recv_fds(self.socket, 1, 1)
        if _needs_acknowledgement():
            self.orders.send(number)
        os.set_inheritable(descriptor, False)
        with Connection(descriptor) as connection:
            try:
                guardian = self.fork_guardian(connection, self.log.descriptors)
            except OSError as error:  # the coordinator sees the connection end
                _log.warning("a supervisor could not be started: %s", error)
                return
        self.pids[number], self.lifelines[number] = guardian

    def _end(self, number: int) -> None:
        if number in self.lifelines:
            self.kill_at[number] = time.monotonic() + _GRACE
            os.close(self.lifelines.pop(number))

    def _reap(self) -> None:
        for number, pid in list(self.pids.items()):
            changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
            if not changed:
                if time.monotonic() > self.kill_at.get(number, float("inf")):
                    os.kill(pid, signal.SIGKILL)
            elif os.WIFSTOPPED(status):  # by a repro that signalled it
                os.kill(pid, signal.SIGCONT)
            else:
                self._end(number)
                del self.pids[number], self.kill_at[number]
                if (code := os.waitstatus_to_exitcode(status)) > 0:
                    self.signals[number] = code
