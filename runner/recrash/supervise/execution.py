"""The loop that watches an attempt's processes from their start until none is left."""

import contextlib
import os
import resource
import select
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import filterfalse

from recrash.capture.forks import lost_threads
from recrash.model.attempt import Attempt, Outcome, TestResult
from recrash.model.crash import Kind
from recrash.model.job import Job
from recrash.model.text import duration_text, one_line, size_text
from recrash.supervise.judge.cut_writes import cut_writes, with_cut_writes
from recrash.supervise.judge.excerpts import excerpts_of
from recrash.supervise.judge.exits import skip_reason
from recrash.supervise.judge.non_finite import with_non_finite
from recrash.supervise.judge.pauses import with_missed_pauses
from recrash.supervise.judge.results import with_result
from recrash.supervise.judge.test_results import decided_by, results_of_tests
from recrash.supervise.judge.verdict import Finding, Stop, judge, side_notes
from recrash.supervise.judge.workers import fatal_deaths
from recrash.supervise.observe.idleness import IdleWatch
from recrash.supervise.observe.memory import MemoryGauge
from recrash.supervise.observe.observers import choose_observer
from recrash.supervise.observe.steps import Steps
from recrash.supervise.observe.usage import UsageLog
from recrash.supervise.process import launch, spawn
from recrash.supervise.process.containment import Containment
from recrash.supervise.process.guard import OVERHEAD
from recrash.supervise.process.launch import Place, Plan
from recrash.workspace.paths import is_installed
from recrash.workspace.view.restriction import Restriction

# A pool waits for ever for a dead worker. The parent gets this many seconds to report the death.
AFTER_WORKER_DEATH = 2.0
NEVER = float("inf")
_TRICKLE_BYTES, _TRICKLE_SECONDS = 1024, 0.01

# Starts a planned step, given its output and how to trace it. Returns its pid.
Spawn = Callable[[Plan, int, spawn.Attach | None], int]


class Abandoned(BaseException):
    """The caller is gone."""


class Cancelled(BaseException):
    """The caller no longer wants this attempt, and may want others."""


@dataclass(frozen=True)
class WatcherState:
    """What a watcher keeps from one attempt to the next."""

    root: str  # a temporary folder; in a view, writes to it are private
    own_folder: str  # a folder inside `root` that is the same in every view
    helper: str
    inherited: Mapping[str, str]
    caller: int
    child_events: int
    own_processes: set[int] = field(default_factory=set)  # children that are not a repro's


@dataclass(frozen=True)
class Method:
    """How an attempt's processes are started."""

    inheritance: spawn.Inheritance
    untraceable: str | None = None  # the reason, if ptrace cannot be used
    spawn: Spawn = spawn.spawn
    restriction: Restriction | None = None
    on_tick: Callable[[], None] | None = None  # called a few times a second


class Execution:
    """One execution of a job, with a copy running in each of `places`."""

    def __init__(
        self, state: WatcherState, job: Job, places: Sequence[Place], method: Method
    ) -> None:
        self._state, self._job, self._method = state, job, method
        self._repro = job.prepared.repro
        limit = self._repro.memory and self._repro.memory + OVERHEAD * bool(job.surroundings.guard)
        self._memory = MemoryGauge(limit, job.surroundings.watch_usage)
        self._usage = UsageLog(places[0].journal)
        self._copies = [self._steps_in(place) for place in places]
        self._readers: dict[int, Callable[[], None]] = {
            steps.reader: partial(self._read, steps) for steps in self._copies
        }
        self._unread_until: dict[int, float] = {}  # by descriptor
        self._poll = select.poll()
        for descriptor in (*self._readers, state.child_events, state.caller):
            self._poll.register(descriptor, select.POLLIN)
        self._began, self._cpu = time.monotonic(), _cpu_of_children()
        self._held_before = method.restriction.seconds_held() if method.restriction else 0.0
        self._idle = IdleWatch(job.surroundings.idle_limit, 0.0)
        self._notes: list[str] = []
        self._ended: dict[int, int] = {}  # the exit statuses that `_advance` has yet to handle
        self._more_events = self._interrupted = False
        self._has_edits = any(step.edits for step in self._repro.steps)  # an edit may await output
        self._containment = Containment(state.root, state.own_processes)

    def _steps_in(self, place: Place) -> Steps:
        return Steps(self._job, place, self._start)

    def run(self) -> Attempt:
        with contextlib.ExitStack() as undo:
            for steps in self._copies:
                undo.callback(steps.close)
            self._observer = choose_observer(self._copies, self._memory, self._method.untraceable)
            try:
                steps, finding, notes, tests = self._watch()
            finally:
                running = [copy.pid for copy in self._copies if copy.pid and copy.running]
                self._containment.kill(running, self._observer.release)
                self._observer.clear_up()
            steps.read()
        if self._interrupted:
            return Attempt(
                Outcome.CANCELLED,
                reason=f"interrupted after {duration_text(self._seconds)}",
                seconds=self._seconds,
                output=steps.output.text(),
                threads=finding.threads if finding else (),
                captured_by=finding.captured_by if finding else None,
                hash_seed=launch.hash_seed(self._job, self._state.inherited),
            )
        return self._attempt(steps, finding, notes, tests)

    def _attempt(
        self, steps: Steps, finding: Finding | None, notes: list[str], tests: tuple[TestResult, ...]
    ) -> Attempt:
        skipped = None if finding else skip_reason(steps)
        attempt = Attempt(
            Outcome.FAILED if finding else Outcome.SKIPPED if skipped else Outcome.PASSED,
            reason=skipped,
            seconds=self._seconds,
            crash=finding.crash if finding else None,
            output=steps.output.text(),
            notes=(*steps.notes, *side_notes(steps, finding.crash if finding else None), *notes),
            threads=finding.threads if finding else (),
            captured_by=finding.captured_by if finding else None,
            cpu_seconds=round(_cpu_of_children() - self._cpu, 6),
            peak_memory=self._memory.peak or self._memory.at_most or None,
            hash_seed=launch.hash_seed(self._job, self._state.inherited),
            modules=self._own_modules(steps),
            tests=tests,
            suite=steps.journal().suite,
            state_changes=steps.journal().state_changes,
            sightings=steps.sightings(),
            usage=self._usage.moments(),
            variables=finding.variables if finding else (),
            has_native_code=steps.journal().has_native_code,
            startup_seconds=self._startup_seconds(steps, tests),
        )
        attempt = with_result(attempt, self._job, steps, self._state.inherited)
        attempt = with_non_finite(attempt, self._job.surroundings)
        if steps.stopped_writers:
            attempt = with_cut_writes(attempt, list(cut_writes(steps)))
        attempt = with_missed_pauses(attempt, self._job.surroundings, steps.pauses())
        if test := self._repro.test:
            asked = self._job.surroundings
            times = 1 if asked.order_ends_on else asked.test_order.count(test)
            attempt = decided_by(test, attempt, steps.journal().missing_tests, times)
        crash = attempt.crash
        if not crash:
            return attempt
        lost = lost_threads(attempt.threads) if crash.kind is Kind.TIMEOUT else None
        forks = [replace(crash, python_stack=(lost.fork,))] if lost else []
        excerpts = (each for one in (crash, *forks) for each in excerpts_of(one, steps.place))
        return replace(attempt, excerpts=tuple(dict.fromkeys(excerpts)))

    def _startup_seconds(self, steps: Steps, tests: Sequence[TestResult]) -> float:
        """Return the time that went on work which a warm parent would do only once."""
        journal, (step, *others) = steps.journal(), self._repro.steps
        if not step.runs_pytest:
            return journal.import_seconds
        can_fork = not (others or step.wrapped or any(test.worker for test in tests))
        return journal.first_test_at - self._began if can_fork and journal.first_test_at else 0.0

    def _own_modules(self, steps: Steps) -> tuple[str, ...]:
        loaded = map(os.path.normpath, filterfalse(is_installed, steps.loaded()))
        temporary = (f"{steps.place.private}/", f"{self._state.own_folder}/")
        return tuple(sorted(path for path in loaded if not path.startswith(temporary)))

    def _start(self, number: int, place: Place, output: int) -> int:
        plan = launch.plan_step(self._job, number, place, self._state.inherited)
        inheritance = self._method.inheritance
        if self._observer.wants_core_files:
            inheritance = replace(inheritance, core_files=True)
        with spawn.inherited_by_children(inheritance):
            pid = self._method.spawn(plan, output, self._observer.attach)
        self._containment.add(pid)
        return pid

    def _watch(self) -> tuple[Steps, Finding | None, list[str], tuple[TestResult, ...]]:
        for steps in self._copies:
            steps.start_next()
        steps, stop = self._run_steps()
        self._seconds = max(time.monotonic() - self._began - self._seconds_held(), 0)
        if stop and stop.kind is Kind.TIMEOUT and not fatal_deaths(steps):
            stop = replace(
                stop, stacks=self._observer.hang(steps, self._containment.processes(), self._run_on)
            )
        elif stop and stop.kind is Kind.MEMORY:
            stop = replace(
                stop, stacks=self._observer.threads(self._containment.processes(), self._run_on)
            )
        is_over = not any(copy.running for copy in self._copies)
        notes = self._containment.await_stragglers(self._run_on) if is_over else []
        if self._containment.all_gone:
            steps.finish_journal()
        finding = judge(steps, stop)
        if finding and self._observer.shortfall:
            finding = finding.explained(self._observer.shortfall, self._observer.fallback)
        missing = (test for test in steps.journal().missing_tests if test != self._repro.test)
        notes += [
            f"`test_order` names {one_line(test)}, which was not found"
            for test in list(missing)[:3]
        ]
        return steps, finding, notes + self._notes, results_of_tests(steps, stop)

    def _run_steps(self) -> tuple[Steps, Stop | None]:
        """Run until every copy has passed or one has failed.

        Return the copy that decides the attempt, and the reason if recrash has to stop it.
        """
        while running := [steps for steps in self._copies if steps.running]:
            first_to_lose = min(running, key=lambda steps: steps.lost_worker_at)
            give_up_at = first_to_lose.lost_worker_at + AFTER_WORKER_DEATH
            edit = min(steps.editor.next_due for steps in running)
            idle = self._began + self._idle.next_due + self._seconds_held()
            self._wait(min(self._times_out_at(), give_up_at, edit, idle, self._memory.next_due))
            now = time.monotonic()
            if now >= self._memory.next_due:
                self._measure()
            failed = next((steps for steps in running if self._advance(steps)), None)
            if self._memory.exceeded:
                limit = size_text(self._repro.memory or 0)
                return failed or first_to_lose, Stop(
                    Kind.MEMORY, f"over its memory limit of {limit}"
                )
            if failed:
                return failed, None
            if stuck := next((steps for steps in running if steps.running), None):
                if now >= give_up_at and first_to_lose.running:
                    waited = duration_text(AFTER_WORKER_DEATH)
                    return first_to_lose, Stop(Kind.TIMEOUT, f"still running {waited} later")
                if self._interrupted:
                    return stuck, Stop(Kind.TIMEOUT, "interrupted")
                if limit_passed := self._limit_passed(stuck, now >= self._times_out_at()):
                    waited = duration_text(limit_passed)
                    return stuck, Stop(Kind.TIMEOUT, f"still running after {waited}")
        return self._copies[0], None

    def _seconds_held(self) -> float:
        """Return how long recrash has kept the attempt waiting, which is not charged to it."""
        restriction = self._method.restriction
        return restriction.seconds_held() - self._held_before if restriction else 0.0

    def _times_out_at(self) -> float:
        return self._began + (self._repro.timeout or NEVER) + self._seconds_held()

    def _limit_passed(self, steps: Steps, has_timed_out: bool) -> float | None:
        if has_timed_out:
            return self._repro.timeout
        seconds = time.monotonic() - self._began - self._seconds_held()
        is_due = seconds >= self._idle.next_due
        if is_due and self._idle.has_run_out(self._containment.processes(), seconds):
            idle = duration_text(self._job.surroundings.idle_limit or 0)
            self._notes.append(f"it was stopped once it had used next to no CPU for {idle}")
            return seconds
        limit = self._job.surroundings.test_limit
        return limit if limit and steps.seconds_without_news() >= limit else None

    def _measure(self) -> None:
        pids = self._containment.processes()
        self._usage.add(time.monotonic() - self._began, self._memory.measure(pids), pids)
        if self._method.on_tick:
            self._method.on_tick()

    def _advance(self, steps: Steps) -> bool:
        """Make a copy's due edits or start its next step, and tell whether it has failed."""
        if steps.pid not in self._ended:
            steps.editor.make_due()
            return False
        steps.ended(self._ended.pop(steps.pid))
        self._observer.step_ended(steps)
        if steps.status or (steps.on_last and len(self._copies) == 1):
            return bool(steps.status)
        if judge(steps):
            return True
        if not steps.on_last:
            steps.notes += side_notes(steps, None)
            steps.start_next()
        return False

    def _wait(self, until: float) -> None:
        """Wait for events, at most until the time `until`, and handle one round of them."""
        until = min(until, self._resume_due_pipes())
        seconds = 0 if self._more_events else min(max(until - time.monotonic(), 0), 3600)
        seconds = min(seconds, self._observer.before_waiting())
        for descriptor, events in self._poll.poll(seconds * 1000):
            if descriptor == self._state.caller:
                if events & select.POLLHUP:
                    raise Abandoned
                if _has_a_message(descriptor):
                    raise Cancelled
                # The caller has stopped sending but still listens, because it wants the stacks.
                self._interrupted = True
                self._poll.modify(descriptor, 0)
            elif descriptor == self._state.child_events:
                os.read(descriptor, 4096)
                self._more_events = True
            else:
                self._readers[descriptor]()
        if self._more_events:
            event = self._observer.next_event()
            self._more_events = event is not None
            if event and any(event[0] == steps.pid and steps.running for steps in self._copies):
                self._ended[event[0]] = event[1]
                self._memory.saw_at_exit(event[2])

    def _read(self, steps: Steps) -> None:
        """Read a copy's output, and ignore its pipe for a moment if there was little.

        Waking for each dot that a program prints would slow that program down.
        """
        before = steps.output.size
        steps.read()
        if steps.output.size - before < _TRICKLE_BYTES and not self._has_edits:
            self._poll.unregister(steps.reader)
            self._unread_until[steps.reader] = time.monotonic() + _TRICKLE_SECONDS

    def _resume_due_pipes(self) -> float:
        """Resume polling the pipes that are due, and return when the next one will be."""
        for descriptor, until in list(self._unread_until.items()):
            if time.monotonic() >= until:
                self._poll.register(descriptor, select.POLLIN)
                del self._unread_until[descriptor]
        return min(self._unread_until.values(), default=NEVER)

    def _run_on(self, seconds: float) -> None:
        """Let the processes run for this long, while handling their events."""
        self._more_events = True
        until = time.monotonic() + seconds
        self._wait(until)
        while time.monotonic() < until:
            self._wait(until)


def _has_a_message(descriptor: int) -> bool:
    """Tell whether a readable socket has data, and not just an end of file."""
    with socket.socket(fileno=os.dup(descriptor)) as channel:
        return bool(channel.recv(1, socket.MSG_PEEK))


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
