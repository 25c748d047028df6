"""Reads a job's output while passing it on to its original destination."""

import contextlib
import fcntl
import os
import select
import subprocess
import termios
import time
from collections.abc import Callable
from typing import Any

_CHUNK = 2**20
_MOST_READS = 64  # in one call, since the job may write without end
# Waking for each write slows a job that prints much, so its output is left to gather for a moment.
_BUSY_SECONDS, _GATHER_SECONDS = 0.001, 0.0001
_OUTPUT_FLAGS = 1  # their index in a terminal's attributes
# If this process ends for any reason, `cat` passes on the rest of the output.
_STANDBY = 'read _ <&"$0"; exec cat 2>/dev/null'


class Relay:
    """A pipe or pseudo-terminal that copies a job's output to its destination and to `take`.

    The job gets `inlet` in place of the descriptors `numbers`. It is a pseudo-terminal if the
    destination is a terminal.
    """

    def __init__(self, numbers: tuple[int, ...], take: Callable[[bytes], None]) -> None:
        self.numbers, self._target, self._take = numbers, numbers[0], take
        self.last_output = time.monotonic()
        self.is_open = True
        self._modes: list[Any] | None = None
        self._capacity = 0  # of the pipe, if it could be enlarged
        if os.isatty(self._target):
            self.outlet, self.inlet = os.openpty()
            modes = termios.tcgetattr(self._target)
            modes[_OUTPUT_FLAGS] &= ~termios.OPOST  # the real terminal processes the output
            termios.tcsetattr(self.inlet, termios.TCSANOW, modes)
            self._modes = termios.tcgetattr(self.inlet)
            self.copy_size()
        else:
            self.outlet, self.inlet = os.pipe()
            with contextlib.suppress(OSError, AttributeError):
                self._capacity = fcntl.fcntl(self.inlet, fcntl.F_SETPIPE_SZ, _CHUNK)
        self._ready = select.poll()
        self._ready.register(self.outlet, select.POLLIN)
        held, self._lifeline = os.pipe()
        # A shell takes only descriptors of one digit, so the lifeline comes as standard error.
        self.standby = subprocess.Popen(
            ["/bin/sh", "-c", _STANDBY, "2"],
            stdin=self.outlet,
            stdout=self._target,
            stderr=held,
            start_new_session=True,
            cwd="/",
        )
        self.standby.returncode = 0  # it is reaped with the job's processes
        os.close(held)

    def copy_size(self) -> None:
        if self._modes and self.is_open:
            with contextlib.suppress(termios.error):
                termios.tcsetwinsize(self.outlet, termios.tcgetwinsize(self._target))

    def pass_on(self) -> None:
        for _ in range(_MOST_READS):
            if not (self.is_open and self._ready.poll(0)):
                return
            try:
                data = os.read(self.outlet, _CHUNK)
                self._copy_modes()
                self._write(data)
            except OSError:  # the writers have gone, or the reader has and the job must be told
                data = b""
            now = time.monotonic()
            is_busy = now - self.last_output < _BUSY_SECONDS
            self.is_open, self.last_output = bool(data), now
            self._take(data)
            if is_busy and len(data) < self._capacity / 4:
                time.sleep(_GATHER_SECONDS)

    def hand_over(self) -> None:
        """Close the relay, and leave the stream to the standby `cat`.

        If the destination has gone, `cat` exits too, and the job's writes fail.
        """
        for descriptor in (self._lifeline, self.outlet):
            os.close(descriptor)
        self.is_open = False

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._target, rest) :]
            except BlockingIOError:
                select.select([], [self._target], [])

    def _copy_modes(self) -> None:
        """Copy changed modes to the real terminal, since curses sets input modes on its output."""
        with contextlib.suppress(termios.error):
            if self._modes and (modes := termios.tcgetattr(self.outlet)) != self._modes:
                self._modes = list(modes)
                modes[_OUTPUT_FLAGS] = termios.tcgetattr(self._target)[_OUTPUT_FLAGS]
                termios.tcsetattr(self._target, termios.TCSANOW, modes)


class FileTail:
    """A reader of what a job appends to a file.

    The job writes to the file directly, so it can still sync it or seek in it.
    """

    def __init__(self, number: int, take: Callable[[bytes], None]) -> None:
        self._file, self._take = os.open(f"/proc/self/fd/{number}", os.O_RDONLY), take
        appends = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_APPEND
        self._position = os.fstat(number).st_size if appends else os.lseek(number, 0, os.SEEK_CUR)
        self.last_output = time.monotonic()

    def pass_on(self) -> None:
        size = os.fstat(self._file).st_size
        if size < self._position:  # it was emptied, as logrotate does
            self._position = 0
        while data := os.pread(self._file, min(size - self._position, _CHUNK), self._position):
            self._position += len(data)
            self.last_output = time.monotonic()
            self._take(data)


def open_streams(take: Callable[[bytes], None]) -> list[Relay | FileTail]:
    """Return the readers of standard output and standard error.

    If both go to one place they share a reader, which keeps them in order.
    """
    together = os.path.samestat(os.fstat(1), os.fstat(2))
    return [
        FileTail(numbers[0], take) if _is_readable_file(numbers[0]) else Relay(numbers, take)
        for numbers in ([(1, 2)] if together else [(1,), (2,)])
    ]


def _is_readable_file(number: int) -> bool:
    path = f"/proc/self/fd/{number}"
    return os.path.isfile(path) and os.access(path, os.R_OK)
