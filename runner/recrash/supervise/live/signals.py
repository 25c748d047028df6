"""Passes on to a job the signals that were sent to recrash alone.

The job is in recrash's process group, so it gets a terminal's Ctrl-C by itself, and must not get it
twice. A third process in the group tells which signals went to all of them.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable

from recrash.supervise.process import tree

STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_PASSED_ON = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, *STOPS),
)
_WITNESS_SECONDS = 0.1  # for the third process to report the same signal
_STOP_SECONDS = 2.0  # a job that has not stopped by then is taken to have ignored the signal


class Signals:
    """The handlers that catch signals for recrash and pass them on to the job.

    Create it before the job starts. A signal that was being ignored stays ignored.
    """

    def __init__(self, on_resize: Callable[[], None]) -> None:
        self.received: set[int] = set()
        self.handled = [n for n in _PASSED_ON if signal.getsignal(n) != signal.SIG_IGN]
        self._pending: list[tuple[float, int]] = []
        self._to_all: Counter[int] = Counter()
        self._stop: tuple[float, int] | None = None
        traps = "".join(f"trap 'echo {int(n)}; again=1' {int(n)}; " for n in self.handled)
        script = traps + 'echo 0; while again=; read _ || [ "$again" ]; do :; done'
        pipes = subprocess.PIPE
        self.witness = subprocess.Popen(["/bin/sh", "-c", script], 0, None, pipes, pipes, cwd="/")
        self.witness.returncode = 0  # it is reaped with the job's processes
        assert self.witness.stdout
        self._witness_output = self.witness.stdout.fileno()
        os.read(self._witness_output, 2)
        os.set_blocking(self._witness_output, False)
        for number in self.handled:
            signal.signal(number, self._on_signal)
        signal.signal(signal.SIGWINCH, lambda *_: on_resize())

    def _on_signal(self, number: int, _: object) -> None:
        self.received.add(number)
        self._pending.append((time.monotonic(), number))
        if number in STOPS:
            self._stop = time.monotonic(), number

    @property
    def is_busy(self) -> bool:
        return bool(self._pending or self._stop)

    def pass_on(self, pid: int) -> None:
        now = time.monotonic()
        # Check this before reading: once the witness sleeps, it has reported every signal.
        is_late = self._pending and tree.is_runnable(self.witness.pid)
        with contextlib.suppress(BlockingIOError):
            self._to_all.update(map(int, os.read(self._witness_output, 4096).split()))
        for entry in list(self._pending):
            came, number = entry
            if self._to_all[number]:
                self._to_all[number] = 0
            elif now - came > _WITNESS_SECONDS and not is_late:
                tree.kill([pid], number)
            else:
                continue
            self._pending.remove(entry)
        if self._stop:
            self._stop_with(pid, *self._stop)

    def _stop_with(self, pid: int, came: float, number: int) -> None:
        """Stop recrash too once the job has stopped, so that the shell sees a stopped job."""
        if tree.is_stopped(pid):
            self._stop, self._pending = (
                None,
                [each for each in self._pending if each[1] not in STOPS],
            )
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, self._on_signal)
            tree.kill([pid], signal.SIGCONT)
        elif time.monotonic() - came > _STOP_SECONDS:
            self._stop = None
