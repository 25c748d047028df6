"""Runs a command once in the ordinary way, and collects evidence if it dies."""

import contextlib
import os
import select
import shutil
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from recrash.envs.interpreters import active_environment
from recrash.model.attempt import Attempt
from recrash.model.config import Config
from recrash.model.errors import CannotRun, RecrashError
from recrash.model.job import Environment, Job, Prepared
from recrash.model.stored import Request
from recrash.spec.flags import with_flags
from recrash.spec.targets import load_repros
from recrash.supervise.live.job import Silence, WatchedJob
from recrash.supervise.process.tree import load_before_forking
from recrash.system import read_proc
from recrash.workspace.temporary import TemporaryFolder

_STORE_SECONDS = 10.0  # the longest that the job's caller waits; storing goes on after that
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # a shell's exit codes

Say = Callable[[str], None]
# Prints and stores an outcome, given whether it counts in the history and whether the job is over.
Tell = Callable[[Job, Attempt, bool, bool], None]


def follow(
    words: tuple[str, ...], prepare: Callable[[], "Reporter"], silence: Silence | None, say: Say
) -> int:
    """Run the command, whatever else goes wrong, and return its exit code or negated signal."""
    env = _callers_environment()
    with contextlib.ExitStack() as stack:
        try:
            reporter = prepare()
            folder = stack.enter_context(contextlib.closing(TemporaryFolder()))
            job = WatchedJob(reporter.job, str(folder.path), env, silence, reporter.report)
            reporter.on_fork = job.spare
            job.start()
        except Exception as error:
            stack.close()
            return _exec_unwatched(words, env, error, say)
        try:
            status, attempt = job.follow()
        except Exception as error:
            say(f"it is no longer being watched, after a fault in recrash: {error!r}")
            return os.waitstatus_to_exitcode(job.wait_unobserved())
        with contextlib.suppress(OSError):
            reporter.report(attempt, is_over=True)
            reporter.wait()
    return os.waitstatus_to_exitcode(status)


def _callers_environment() -> dict[str, str]:
    """Return the variables as the caller set them.

    Python adds LC_CTYPE where the locale is C, so that one is taken out again.
    """
    env, given = dict(os.environ), read_proc("self/environ")
    if given and b"\0LC_CTYPE=" not in b"\0" + given:
        env.pop("LC_CTYPE", None)
    return env


def _exec_unwatched(words: tuple[str, ...], env: dict[str, str], why: Exception, say: Say) -> int:
    """Replace this process with the command, or return a shell's exit code if it cannot start."""
    if shutil.which(words[0]):
        say(f"the job runs unwatched: {why}")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, env)
    except OSError as error:
        say(f"{words[0]} could not be started: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE


class Reporter:
    """Prints and stores each outcome in a fork, so that a slow store holds up nothing."""

    def __init__(self, request: Request, config: Config, tell: Tell, say: Say) -> None:
        self.on_fork: Callable[[int], None] = lambda _: None
        self._tell, self._say = tell, say
        (repro,) = load_repros(request.targets, config)
        repro = replace(
            with_flags(repro, request.options), env={}, timeout=None, memory=None, attempts=None
        )
        environment = Environment(os.devnull)
        with contextlib.suppress(CannotRun):
            environment = replace(active_environment(), variables={})
        self.job = Job(Prepared(repro, environment), seed=0, as_it_is=True)
        self._reported: list[Attempt] = []
        self._unfinished: list[int] = []

    def report(self, attempt: Attempt, is_over: bool = False) -> None:
        """Report an outcome unless it repeats an earlier one.

        Only the first counts in the history.
        """
        earlier = [
            each.crash and (each.crash.type, each.crash.python_stack) for each in self._reported
        ]
        now = attempt.crash and (attempt.crash.type, attempt.crash.python_stack)
        if self._reported and (not now or now in earlier):
            return
        self._reported.append(attempt)
        load_before_forking()
        finished, running = os.pipe()
        if not (pid := os.fork()):
            self._say_and_store(attempt, is_over, running)
        self.on_fork(pid)
        os.close(running)
        self._unfinished.append(finished)

    def wait(self) -> None:
        deadline = time.monotonic() + _STORE_SECONDS
        for finished in self._unfinished:
            if not select.select([finished], [], [], max(0, deadline - time.monotonic()))[0]:
                return self._say("the store is busy, so this may not have been recorded")
        return None

    def _say_and_store(self, attempt: Attempt, is_over: bool, running: int) -> NoReturn:
        try:
            signal.set_wakeup_fd(-1)
            os.closerange(3, running)
            os.closerange(running + 1, os.sysconf("SC_OPEN_MAX"))
            self._tell(self.job, attempt, len(self._reported) == 1, is_over)
        except (RecrashError, OSError) as error:
            self._say(f"this was not stored: {error}")
        finally:
            os._exit(0)
