"""The supervisor as its caller sees it: jobs in, attempts out, whatever dies behind it.

    caller ─ guardian ─ watcher ─ the repro's processes

The watcher makes the attempts. The guardian only waits for the caller or the watcher to go, and
then clears up. Both are outside the caller's session, so a signal to its group spares them.
"""

import contextlib
import logging
import os
import select
import time
from multiprocessing.connection import Connection, Pipe
from typing import Self

from recrash.model.attempt import Attempt, Outcome
from recrash.model.errors import CannotRun
from recrash.model.job import Job, Prepared
from recrash.system import signal_name, system

log = logging.getLogger(__name__)

# What an attempt may take beyond its timeouts: copying files, reading stacks, clearing up.
OVERTIME = 60.0


def check_platform() -> None:
    if system() == "windows":
        raise CannotRun(
            "repros cannot be run on Windows itself",
            "Run recrash inside WSL (`wsl --install`). `recrash classify` works here as it is.",
        )


class Supervisor:
    """Makes one attempt at a time. Attempts inherit the environment as it was at the first."""

    def __init__(self) -> None:
        self._watcher: Connection | None = None
        self._prepared: Prepared | None = None  # the watcher's
        self._guardian = 0
        self._lifeline = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def attempt(self, job: Job) -> Attempt:
        started = time.time()
        try:
            attempt, retiring = self._ask(job)
        except TimeoutError:
            self._stop()
            return _lost(job, started, "the process that watched it stopped answering")
        except (EOFError, ConnectionError):
            ending = self._stop()
            cause = f" of {signal_name(ending)}" if ending > 0 else ""
            return _lost(job, started, f"the process that watched it died{cause}")
        except OSError as error:
            self._stop()
            return _lost(job, started, f"it could not be started: {error}")
        except BaseException:
            self._stop()
            raise
        if retiring:
            self._stop()
        return attempt

    def _ask(self, job: Job) -> tuple[Attempt, bool]:
        if self._watcher and _is_readable(self._watcher, 0):  # it died between attempts
            self._stop()
        watcher = self._watcher or self._start()
        # Most jobs differ from the last only in their seed, and records are slow to pickle.
        sent, self._prepared = self._prepared, job.prepared
        changed = None if job.prepared == sent else job.prepared
        watcher.send((changed, job.seed, job.surroundings, job.warm))
        if not _is_readable(watcher, _patience(job)):
            raise TimeoutError
        answer: tuple[Attempt, bool] = watcher.recv()
        return answer

    def _start(self) -> Connection:
        from recrash.supervise.guardian import fork_guardian  # not importable on Windows

        self._watcher, theirs = Pipe()
        self._prepared = None
        with theirs:
            self._guardian, self._lifeline = fork_guardian(theirs)
        return self._watcher

    def _stop(self) -> int:
        """Returns once every process and folder is gone, with the signal that ended the watcher."""
        watcher, self._watcher = self._watcher, None
        guardian, self._guardian = self._guardian, 0
        if watcher:
            watcher.close()
        if not guardian:
            return 0
        with contextlib.suppress(OSError):
            os.write(self._lifeline, b".")  # a fork of the caller may hold it open too
        os.close(self._lifeline)
        try:
            return os.waitstatus_to_exitcode(os.waitpid(guardian, 0)[1])
        except ChildProcessError:
            return 0


def _is_readable(connection: Connection, seconds: float | None) -> bool:
    """As `connection.poll`, which builds a selector at every call."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(None if seconds is None else seconds * 1000))


def _patience(job: Job) -> float | None:
    timeout = job.prepared.repro.timeout
    if timeout is None:
        return None
    executions = 1 + job.surroundings.rehearsals + job.warm
    return min((timeout + OVERTIME) * executions, 2_000_000)  # poll counts in 32-bit milliseconds


def _lost(job: Job, started: float, reason: str) -> Attempt:
    log.warning("an attempt of %s was lost: %s", job.prepared.repro.label, reason)
    return Attempt(
        Outcome.ERROR,
        started=started,
        seconds=time.time() - started,
        reason=reason,
        host=os.uname().nodename,
        seed=job.seed,
    )
