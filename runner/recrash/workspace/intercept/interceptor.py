"""The thread that answers the stopped system calls of one job slot's processes."""

import contextlib
import errno
import logging
import os
import select
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from recrash.system import libc, read_proc, system
from recrash.workspace.intercept import seccomp
from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.seccomp import Trigger

T = TypeVar("T")

LATER = -1  # as an answer: ask again after the next tick
_TICK_SECONDS = 0.02
_OWN_FOLDERS = 0x200  # CLONE_FS
_WANTS_A_LISTENER = Trigger("seccomp", 1, any_bit=seccomp.NEW_LISTENER)


class Policy:
    """Decides about some system calls. No two policies of an interceptor have the same call."""

    triggers: tuple[Trigger, ...] = ()

    def decide(self, call: Call) -> int | None:
        """Return an errno to fail the call with, LATER to postpone it, or None to let it go on.

        Raising OSError lets it go on too.
        """
        raise NotImplementedError

    def tick(self) -> bool:
        """Do periodic work that no call triggers, and return whether more remains."""
        return False


class Interceptor:
    def __init__(self) -> None:
        self.program = b""
        self.is_in_the_way = False  # a process wanted a listener, and there can be only one
        self._policies: Sequence[Policy] = ()
        self._by_call: dict[str, Policy] = {}
        self._thread: threading.Thread | None = None
        self._postponed: list[tuple[int, int, Call]] = []
        self._waited = (0.0, 0.0)  # the seconds so far, and since when a call has been waiting

    def use(self, policies: Sequence[Policy]) -> None:
        """Switch to these policies, and set `program` to the filter that they need."""
        self._policies = policies
        self._by_call = {each.name: policy for policy in policies for each in policy.triggers}
        triggers = (each for policy in policies for each in policy.triggers)
        self.program = seccomp.compile_filter((*triggers, _WANTS_A_LISTENER))

    def seconds_held(self) -> float:
        """Return the total time for which calls have been made to wait."""
        so_far, since = self._waited
        return so_far + (time.monotonic() - since if since else 0)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Count the time inside this block as waiting, for a policy's slow work on a call."""
        self._note_waiting(True)
        try:
            yield
        finally:
            self._note_waiting(bool(self._postponed))

    def start(self) -> None:
        """Start the thread that answers, unless it is running.

        Call it outside any view, since the thread is to see the real files.
        """
        if not self._thread:
            self._events, (self._stopped, self._stop) = select.epoll(), os.pipe()
            self._events.register(self._stopped, select.EPOLLIN)
            self._start_thread()

    def filter_this_thread(self, program: bytes) -> None:
        self._events.register(seccomp.install(program, may_drop_privileges=True), select.EPOLLIN)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the answering thread meanwhile, as only a lone thread may enter a user namespace."""
        thread = self._thread
        if thread:
            os.write(self._stop, b".")
            _await_exit(thread)
        try:
            yield
        finally:
            if thread:
                os.read(self._stopped, 1)
                self._start_thread()

    def _start_thread(self) -> None:
        is_ready = threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(is_ready,), daemon=True)
        self._thread.start()
        is_ready.wait()

    def _note_waiting(self, is_waiting: bool) -> None:
        self._waited = self.seconds_held(), time.monotonic() * is_waiting

    def _serve(self, is_ready: threading.Event) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        libc().unshare(_OWN_FOLDERS)  # or the main thread could not change its mount namespace
        is_ready.set()
        is_ticking, tick_due = False, 0.0
        while True:
            for listener, events in self._events.poll(_TICK_SECONDS if is_ticking else None):
                if listener == self._stopped:
                    return
                if events & select.EPOLLIN:
                    with contextlib.suppress(OSError):
                        number, thread, name, arguments = seccomp.receive(listener)
                        self._answer(listener, number, Call(thread, name, arguments))
                elif events & select.EPOLLHUP:  # its last process has gone
                    self._postponed = [each for each in self._postponed if each[0] != listener]
                    self._events.unregister(listener)
                    os.close(listener)
                is_ticking = True
            if time.monotonic() >= tick_due:
                is_ticking, tick_due = self._tick(), time.monotonic() + _TICK_SECONDS

    def _tick(self) -> bool:
        has_more = [policy.tick() for policy in self._policies]
        waiting, self._postponed = self._postponed, []
        for each in waiting:
            with contextlib.suppress(OSError):
                self._answer(*each)
        self._note_waiting(bool(self._postponed))
        return bool(self._postponed) or any(has_more)

    def _answer(self, listener: int, number: int, call: Call) -> None:
        self.is_in_the_way |= call.name == _WANTS_A_LISTENER.name
        try:
            policy = self._by_call.get(call.name)
            error = policy.decide(call) if policy else None
        except OSError:  # it names something that is not there, as the kernel will tell it
            error = None
        except Exception:
            logging.getLogger(__name__).exception("%s could not be judged", call.name)
            error = errno.EPERM
        if error == LATER:
            self._postponed.append((listener, number, call))
            self._note_waiting(True)
        else:
            seccomp.answer(listener, number, error)


def can_intercept(may_drop_privileges: bool = True) -> bool:
    """Tell whether system calls can be intercepted here.

    They cannot before Linux 5.8, or where something else listens already, as in some containers.
    """
    return system() == "linux" and bool(seccomp.names()) and _can_install(may_drop_privileges)


@cache
def _can_install(may_drop_privileges: bool) -> bool:
    def install() -> None:
        os.close(seccomp.install(seccomp.compile_filter(()), may_drop_privileges))

    # Yama's highest settings forbid reading what a call's arguments point to.
    if int(read_proc("sys/kernel/yama/ptrace_scope") or 0) > (1 if os.geteuid() else 2):
        return False
    try:
        in_own_thread(install)
    except OSError:
        return False
    return True


def in_own_thread(work: Callable[[], T]) -> T:
    """Call `work` in a short-lived thread, so that its restrictions do not bind the caller."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    _await_exit(thread)
    if errors:
        raise errors[0]
    return results[0]


def _await_exit(thread: threading.Thread) -> None:
    """Wait until a thread has ended in the kernel too.

    The kernel's thread outlasts Python's, and with it its children and its hold on `/`.
    """
    thread.join()
    while os.access(f"/proc/self/task/{thread.native_id}", os.F_OK):
        time.sleep(0)
