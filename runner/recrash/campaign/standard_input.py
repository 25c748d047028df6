"""The input that was redirected or piped into recrash, which every attempt gets in full."""

import contextlib
import glob
import os
import select
import stat

from recrash.model.commands import PIPED, file_on_input, note_input
from recrash.model.errors import BadInput
from recrash.model.text import size_text

MOST_BYTES = 256 * 2**20
# A pipe may stay open and idle for ever, so it counts as ended after this long without data.
_SECONDS_FOR_A_PIPELINE = 5.0
_SECONDS_FOR_A_CALLER = 0.1
_PIPE_BYTES = 64 * 1024


class StandardInput:
    def __init__(self) -> None:
        self._is_open = False
        self.content = b""
        self.source: str | None = None  # as a printed command names it

    def read(self) -> None:
        """Read the input, and where possible leave it there for a shell loop's next line."""
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode):
            position = os.lseek(0, 0, os.SEEK_CUR)
            _check_size(status.st_size - position)
            with contextlib.suppress(OSError):  # nohup opens it for writing only
                self.content = os.pread(0, max(status.st_size - position, 0), position)
            self.source = None if position else file_on_input()
        elif stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
            self._read_pipe(status)
        self.source = (self.source or PIPED) if self.content else None
        note_input(self.source)

    def _read_pipe(self, pipe: os.stat_result) -> None:
        content = bytearray()
        # Poll again even if no writer is found, since it may have written and ended meanwhile.
        while _has_more(_SECONDS_FOR_A_CALLER) or _has_more(
            _SECONDS_FOR_A_PIPELINE if _is_a_programs_output(pipe) else 0
        ):
            if not (chunk := os.read(0, _PIPE_BYTES)):
                _put_back(content)
                break
            content += chunk
            _check_size(len(content))
        else:
            self._is_open = True
        self.content = bytes(content)

    def arrived_late(self) -> bool:
        """Tell whether more input came after the pipe had been taken for idle."""
        return self._is_open and _has_more(0) and bool(os.read(0, 1))


def _has_more(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _is_a_programs_output(pipe: os.stat_result) -> bool:
    for output in glob.iglob("/proc/[0-9]*/fd/1"):
        with contextlib.suppress(OSError):
            if os.readlink(output) == f"pipe:[{pipe.st_ino}]":
                return True
    return not os.path.isdir("/proc/self")  # without /proc, assume that it is


def _put_back(content: bytearray) -> None:
    """Write the content back into the pipe for its next reader, if it fits."""
    if 0 < len(content) <= _PIPE_BYTES:
        with contextlib.suppress(OSError):
            writer = os.open("/proc/self/fd/0", os.O_WRONLY | os.O_NONBLOCK)
            with open(writer, "wb", buffering=0) as pipe:
                pipe.write(content)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(
            f"holds more than {size_text(MOST_BYTES)}, the most that is passed on to attempts",
            "Have the repro open the file itself: -- sh -c 'python job.py < FILE'",
            "standard input",
        )
