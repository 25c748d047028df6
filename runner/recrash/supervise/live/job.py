"""Runs the user's own job once, observing it like an attempt but never containing it."""

import contextlib
import os
import resource
import select
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from recrash.capture import ptrace
from recrash.capture.core_files import CoreFiles
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Kind
from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.model.text import duration_text
from recrash.supervise.execution import AFTER_WORKER_DEATH, NEVER, Execution, Method, WatcherState
from recrash.supervise.judge.test_results import results_of_tests
from recrash.supervise.judge.verdict import Stop, judge
from recrash.supervise.live.signals import STOPS, Signals
from recrash.supervise.live.streams import Relay, open_streams
from recrash.supervise.observe.memory import MemoryGauge
from recrash.supervise.observe.observers import (
    CannotTrace,
    Observer,
    PtraceObserver,
    add_deaths_from_cores,
    choose_observer,
)
from recrash.supervise.observe.output import Output
from recrash.supervise.observe.steps import Starter, Steps
from recrash.supervise.process import launch, spawn, tree
from recrash.supervise.process.helper import copy_helper
from recrash.supervise.process.launch import Place
from recrash.supervise.watcher import child_events
from recrash.system import signal_name, system

_BUSY_SECONDS = 0.005
_FILE_SECONDS = 0.25  # nothing announces that a file has grown
_LONGEST_REST = 5.0  # between two measurements of its memory
_ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


@dataclass(frozen=True)
class Silence:
    """How long a job may print nothing, and whether it is then killed."""

    seconds: float
    kills: bool


class _RelayedSteps(Steps):
    def __init__(self, job: Job, place: Place, starter: Starter) -> None:
        super().__init__(job, place, starter)
        # Searching all the output would slow a talkative job, and the user has it anyway.
        self.output = Output(keeps_failures=False)
        self.streams = open_streams(self.take)
        self.relays = [each for each in self.streams if isinstance(each, Relay)]
        self.has_files = len(self.relays) < len(self.streams)

    def read(self) -> None:
        for stream in self.streams:
            stream.pass_on()


class _GuestObserver(PtraceObserver):
    """A ptrace observer for a job that recrash does not own.

    A thread that gets many signals goes untraced for a while, and may leave a core file instead.
    """

    def __init__(self, steps: Steps, memory: MemoryGauge) -> None:
        super().__init__([steps], memory, tracees_outlive_it=True)
        self._cores: CoreFiles | None = None
        self._may_dump: set[int] = set()
        self._tracer.before_rest = self._before_rest

    def _seize(self, pid: int) -> None:
        try:
            super()._seize(pid)
        except CannotTrace as refusal:
            self.shortfall = str(refusal)
            self._allow_a_core(pid)

    def _before_rest(self, tid: int) -> None:
        if tid not in self._may_dump:
            self.shortfall = self.fallback = "it got too many signals to be traced all the time"
            self._allow_a_core(tid)

    def _allow_a_core(self, pid: int) -> None:
        """Let an untraced process dump core, unless the user has turned core files on.

        In that case the files are the user's, and are left alone.
        """
        place, (soft, hard) = self.copies[0].place, resource.getrlimit(resource.RLIMIT_CORE)
        self._may_dump.add(pid)
        cores = self._cores or CoreFiles(place.cwd, place.private)
        if not (soft or cores.obstacle):
            self._cores = cores
            with contextlib.suppress(OSError):
                resource.prlimit(pid, resource.RLIMIT_CORE, (hard, hard))

    def step_ended(self, steps: Steps) -> None:
        if self._cores:
            add_deaths_from_cores(steps, self._cores, [os.getpgrp()], steps.started)


class WatchedJob(Execution):
    """One execution of the user's job under `recrash watch`.

    `on_failure` is called for failures that the job outlives, and must return quickly.
    """

    def __init__(
        self,
        job: Job,
        folder: str,
        env: Mapping[str, str],
        silence: Silence | None,
        on_failure: Callable[[Attempt], None],
    ) -> None:
        self._never = os.pipe()  # stands for a caller that never gives up
        state = WatcherState(
            folder, folder, copy_helper(folder), env, self._never[0], child_events()
        )
        place = launch.make_place(job, f"{folder}/job", state.helper, f"{folder}/journal", None)
        super().__init__(state, job, [place], Method(spawn.Inheritance()))
        self._silence, self._on_failure = silence, on_failure
        self._silent_since: float | None = None  # when the silence already reported began
        self._signals = Signals(self._resize)
        state.own_processes.update(each.standby.pid for each in self._steps.relays)
        state.own_processes.add(self._signals.witness.pid)
        for stream in self._steps.relays:
            self._readers[stream.outlet] = stream.pass_on
            self._poll.register(stream.outlet, select.POLLIN)
        is_traced = system() == "linux" and self._repro.capture in ("auto", "ptrace")
        self._observer: Observer = (
            _GuestObserver(self._steps, self._memory)
            if is_traced
            else choose_observer(self._copies, self._memory, None)
        )

    def _steps_in(self, place: Place) -> Steps:
        self._steps = _RelayedSteps(self._job, place, self._start)
        return self._steps

    def spare(self, pid: int) -> None:
        """Mark a child of recrash as no part of the job."""
        self._state.own_processes.add(pid)

    def start(self) -> None:
        """Start the job. Raises OSError if the command cannot be started."""
        self._started = time.time()
        self._steps.start_next()
        for stream in self._steps.relays:
            os.close(stream.inlet)

    def _start(self, number: int, place: Place, output: int) -> int:
        started = launch.plan_step(self._job, number, place, self._state.inherited).begin()

        def become(gate: int) -> None:
            for stream in self._steps.relays:
                for descriptor in stream.numbers:
                    os.dup2(stream.inlet, descriptor)
            signal.set_wakeup_fd(-1)
            for handled in (*self._signals.handled, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(handled, signal.SIG_DFL)
            os.read(gate, 1)
            os.execvpe(started.argv[0], started.argv, started.env)

        inheritance = spawn.Inheritance(core_files=self._observer.wants_core_files)
        with spawn.inherited_by_children(inheritance):
            return spawn.start_held(become, self._observer.attach or (lambda _: None))

    def follow(self) -> tuple[int, Attempt]:
        """Observe the job until it ends, and return its wait status and its attempt."""
        steps, reported, stop = self._steps, 0, None
        while steps.pid not in self._ended:
            self._wait(self._next_due())
            self._signals.pass_on(steps.pid)
            if steps.has_files:
                steps.read()
            self._let_go_of(each for each in steps.relays if not each.is_open)
            now = time.monotonic()
            if now >= self._memory.next_due:
                self._measure()
                rest = min(_LONGEST_REST, (now - self._began) / 50)
                self._memory.next_due = max(self._memory.next_due, now + rest)
            if now >= steps.lost_worker_at + AFTER_WORKER_DEATH:
                steps.lost_worker_at, reported = NEVER, reported + 1
                if reported == 1:
                    self._on_failure(self._attempt_so_far(None))
            if self._silence and now >= self._silence_ends_at():
                stop = self._on_silence(self._silence)
        steps.ended(self._ended[steps.pid])
        self._observer.step_ended(steps)
        self._let_go_of(steps.relays)
        return self._ended[steps.pid], self._cancel_if_told_to_end(self._attempt_so_far(stop))

    def wait_unobserved(self) -> int:
        """Let the job run to its end, and return its wait status. Use it if observing fails."""
        self._let_go_of(self._steps.relays)
        self._observer.release()
        while self._steps.pid not in self._ended:
            self._signals.pass_on(self._steps.pid)
            pid, status, _ = tree.wait_any() or (0, 0, 0)
            if not pid:
                time.sleep(10 * _BUSY_SECONDS)
            elif os.WIFSTOPPED(status):
                ptrace.detach(pid, 0 if status >> 16 else os.WSTOPSIG(status))
            else:
                self._ended[pid] = status
        return self._ended[self._steps.pid]

    def _next_due(self) -> float:
        busy = time.monotonic() + _BUSY_SECONDS if self._signals.is_busy else NEVER
        worker_report_due = self._steps.lost_worker_at + AFTER_WORKER_DEATH
        if self._steps.has_files:
            busy = min(busy, time.monotonic() + _FILE_SECONDS)
        return min(busy, worker_report_due, self._memory.next_due, self._silence_ends_at())

    def _silence_ends_at(self) -> float:
        last = max(stream.last_output for stream in self._steps.streams)
        if self._signals.received.intersection(STOPS):  # time that it spent stopped does not count
            self._signals.received.difference_update(() if self._signals.is_busy else STOPS)
            last = self._steps.streams[0].last_output = time.monotonic()
        return (
            last + self._silence.seconds if self._silence and last != self._silent_since else NEVER
        )

    def _on_silence(self, silence: Silence) -> Stop | None:
        self._silent_since = max(stream.last_output for stream in self._steps.streams)
        processes, stacks = self._containment.processes(), None
        # Without ptrace, only a fatal signal would give its stacks.
        if silence.kills or isinstance(self._observer, PtraceObserver):
            stacks = self._observer.hang(self._steps, processes, self._run_on)
        stop = Stop(Kind.TIMEOUT, f"silent for {duration_text(silence.seconds)}", stacks)
        if not silence.kills:
            self._on_failure(self._attempt_so_far(stop))
            return None
        self._killed = self._attempt_so_far(stop)
        tree.kill(processes)
        return stop

    def _attempt_so_far(self, stop: Stop | None) -> Attempt:
        steps = self._steps
        if stop and not steps.running:
            return self._killed
        self._seconds = time.monotonic() - self._began
        try:
            finding = judge(steps, stop)
        except CannotRun as error:
            return Attempt(
                Outcome.ERROR, self._started, reason=str(error), output=steps.output.text()
            )
        if finding and self._observer.shortfall:
            finding = finding.explained(self._observer.shortfall, self._observer.fallback)
        tests = results_of_tests(steps, stop) if stop or not steps.running else ()
        attempt = self._attempt(steps, finding, [], tests)
        return replace(attempt, started=self._started, host=os.uname().nodename)

    def _cancel_if_told_to_end(self, attempt: Attempt) -> Attempt:
        """Turn a failure into a cancellation, if a signal had told the job to end."""
        told = sorted(self._signals.received.intersection(_ENDINGS))
        crash = attempt.crash
        if not (told and crash) or crash.kind is Kind.TIMEOUT or self._steps.deaths:
            return attempt
        reason = f"it was ended by {signal_name(told[0])}"
        return replace(attempt, outcome=Outcome.CANCELLED, crash=None, reason=reason)

    def _resize(self) -> None:
        """Copy the terminal's new size, and signal the job again in case it asked too early."""
        for stream in self._steps.relays:
            stream.copy_size()
        tree.kill(
            [self._steps.pid] if self._steps.pid and self._steps.running else [], signal.SIGWINCH
        )

    def _let_go_of(self, streams: Iterable[Relay]) -> None:
        for stream in streams:
            if self._readers.pop(stream.outlet, None):
                self._poll.unregister(stream.outlet)
                stream.hand_over()
