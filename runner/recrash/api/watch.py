"""`recrash watch`: one ordinary execution of a command, with evidence if it dies."""

import contextlib
import os
import select
import shutil
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from recrash.api.flags import with_flags
from recrash.api.settings import settings
from recrash.envs.interpreters import active_environment
from recrash.model.attempt import Attempt, Outcome
from recrash.model.config import Options, Targets
from recrash.model.errors import CannotRun, RecrashError
from recrash.model.job import Environment, Job, Prepared
from recrash.model.stored import Request
from recrash.spec.targets import load_repros
from recrash.supervise.live.job import Silence, WatchedJob
from recrash.supervise.process.tree import load_before_forking
from recrash.system import read_proc
from recrash.workspace.temporary import TemporaryFolder

_STORE_SECONDS = 10.0  # that the job's caller is kept waiting; storing goes on after that
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as a shell has it

Say = Callable[[str], None]


def watch(words: tuple[str, ...], options: Options, silence: Silence | None, say: Say) -> int:
    """Returns the exit code, or the signal negated. Whatever else goes wrong, the job runs."""
    env = _callers_environment()
    with contextlib.ExitStack() as stack:
        try:
            reporter = _Reporter(words, options, say)
            folder = stack.enter_context(contextlib.closing(TemporaryFolder()))
            job = WatchedJob(reporter.job, str(folder.path), env, silence, reporter.report)
            reporter.on_fork = job.spare
            job.start()
        except Exception as error:
            stack.close()
            return _unwatched(words, env, error, say)
        try:
            status, attempt = job.follow()
        except Exception as error:
            say(f"it is no longer being watched, after a fault in recrash: {error!r}")
            return os.waitstatus_to_exitcode(job.follow_blindly())
        with contextlib.suppress(OSError):
            reporter.report(attempt, is_over=True)
            reporter.wait()
    return os.waitstatus_to_exitcode(status)


def _callers_environment() -> dict[str, str]:
    """Python adds this variable where the locale is C, as it is under cron."""
    env, given = dict(os.environ), read_proc("self/environ")
    if given and b"\0LC_CTYPE=" not in b"\0" + given:
        env.pop("LC_CTYPE", None)
    return env


def _unwatched(words: tuple[str, ...], env: dict[str, str], why: Exception, say: Say) -> int:
    if shutil.which(words[0]):
        say(f"the job runs unwatched: {why}")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, env)
    except OSError as error:
        say(f"{words[0]} could not be started: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE


class _Reporter:
    """Says and stores each outcome in a fork, so that a slow store holds up nothing."""

    def __init__(self, words: tuple[str, ...], options: Options, say: Say) -> None:
        self.on_fork: Callable[[int], None] = lambda _: None
        self._config, self._say = settings(options), say
        self._request = Request(Targets(command=words), options, folder=os.getcwd())
        (repro,) = load_repros(self._request.targets, self._config)
        repro = replace(
            with_flags(repro, options), env={}, timeout=None, memory=None, attempts=None
        )
        environment = Environment(os.devnull)
        with contextlib.suppress(CannotRun):
            environment = replace(active_environment(), variables={})
        self.job = Job(Prepared(repro, environment), seed=0, as_it_is=True)
        self._reported: list[Attempt] = []
        self._unfinished: list[int] = []

    def report(self, attempt: Attempt, is_over: bool = False) -> None:
        """Only the first counts in the history, as an attempt has one outcome."""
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
            from recrash.api.observed import Observation, ObservationStore
            from recrash.report.diagnosis import render_diagnosis
            from recrash.triage.next_step import after_watching

            prepared, counts = self.job.prepared, len(self._reported) == 1
            seen = Observation(
                "watch", self._request, prepared.repro, prepared.environment, attempt, counts
            )
            store = ObservationStore(self._config, seen)
            if attempt.outcome is Outcome.FAILED:
                self._say(render_diagnosis(store.unstored().attempt, is_over))
            stored, warnings = store.store()
            for warning in warnings:
                self._say(warning)
            if attempt.outcome is Outcome.FAILED:
                self._say(f"Next: {after_watching(stored, self._request.options)}")
        except (RecrashError, OSError) as error:
            self._say(f"this was not stored: {error}")
        finally:
            os._exit(0)
