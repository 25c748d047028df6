"""Runs the programs that prepare a repro: uv, micromamba, an interpreter, `setup`."""

import contextlib
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.text import duration_text, printable

_KEPT_BYTES = 1 << 20
_TICK = 0.5


@dataclass(frozen=True)
class Finished:
    code: int | None  # None if it ran out of time
    seconds: float
    output: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def ending(self) -> str:
        if self.code is None:
            return f"was stopped after {duration_text(self.seconds)}"
        if self.code < 0:
            return f"died of signal {-self.code} ({signal.strsignal(-self.code)})"
        return f"exited with {self.code}"

    def tail(self, lines: int = 20) -> str:
        """Return the last lines of output, indented to follow a sentence that ends in a colon."""
        kept = [line.rstrip() for line in self.output.splitlines() if line.strip()][-lines:]
        return "".join(f"\n    {printable(line[:2000])}" for line in kept) or " (no output)"


def run_program(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    timeout: float = math.inf,
    deadline: float = math.inf,
    on_line: Callable[[str], None] | None = None,
    keep_open: Sequence[int] = (),
) -> Finished:
    """Run a program to its end, and kill whatever it leaves running, on Ctrl-C too.

    `keep_open` hands it locks, so that they outlive a recrash that is killed while it works.
    `deadline` is the end of the budget, on the monotonic clock, and raises OutOfTime.
    """
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        problem = "this process ignores SIGCHLD, so a build that fails would seem to succeed"
        raise CannotRun(problem, "Call signal.signal(signal.SIGCHLD, signal.SIG_DFL) first.")
    started = time.monotonic()
    # A file and not a pipe: no thread has to drain it, and no stray process can hold it open.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
                pass_fds=keep_open,
            )
        except (OSError, ValueError) as error:
            raise CannotRun(f"cannot start {printable(argv[0])}: {error}") from error
        try:
            code = _wait(process, log.fileno(), min(started + timeout, deadline), on_line)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if code is None and time.monotonic() >= deadline:
            raise OutOfTime("the budget ended before it was prepared")
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        return Finished(code, time.monotonic() - started, log.read().decode(errors="replace"))


def _wait(
    process: subprocess.Popen[bytes], log: int, until: float, on_line: Callable[[str], None] | None
) -> int | None:
    if until == math.inf and on_line is None:
        return process.wait()  # Waiting with a timeout polls, which costs milliseconds.
    shown = 0
    while time.monotonic() < until:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(_TICK)
        if on_line:
            fresh = os.pread(log, _KEPT_BYTES, shown).rpartition(b"\n")[0]
            shown += len(fresh)
            for line in filter(None, fresh.decode(errors="replace").splitlines()):
                on_line(line)
    return None
