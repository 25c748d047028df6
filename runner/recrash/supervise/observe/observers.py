"""The ways to get stacks, from best to worst: ptrace, a core file, a system report, the output."""

import math
import os
import signal
import time
from collections.abc import Collection, Sequence

from recrash.capture import ptrace, reports
from recrash.capture.core_files import CoreFiles
from recrash.capture.evidence import Death, Stacks
from recrash.capture.hang import RunOn, capture_hang, capture_threads
from recrash.capture.tracer import Tracer
from recrash.model.crash import NO_REPORT, Kind
from recrash.model.errors import CannotRun
from recrash.supervise.observe.memory import MemoryGauge
from recrash.supervise.observe.steps import Steps
from recrash.supervise.process import tree
from recrash.supervise.process.ranks import rank_of
from recrash.supervise.process.spawn import Attach
from recrash.system import FAULTS, read_proc, status_field, system

CORE_SECONDS = 20.0
CONTINUED_CHECK_SECONDS = 0.001
HANDLER_SECONDS = 3.0  # a repro may catch the signal that is to dump its core
# Runtimes print these and then call exit, with the failing call still on the stack.
_FATAL_KINDS = (Kind.OBJC_EXCEPTION, Kind.CPP_EXCEPTION, Kind.CHECK, Kind.FATAL, Kind.MEMORY)


class CannotTrace(Exception):
    """The attempt must be made again, untraced."""


class Observer:
    """A source of evidence about an attempt's processes. This base has only their output."""

    attach: Attach | None = None
    wants_core_files = False
    fallback: str | None = None  # why it stands in for ptrace

    def __init__(self, copies: Sequence[Steps], shortfall: str | None = None) -> None:
        self.copies = copies
        self.shortfall = shortfall  # why there is no better way

    def next_event(self) -> tuple[int, int, int] | None:
        """Return the pid, status and peak memory of a process that has ended, if any."""
        return tree.wait_any()

    def before_waiting(self) -> float:
        """Do the work that no event announces, and return how long the next wait may last."""
        return math.inf

    def step_ended(self, steps: Steps) -> None:
        """Add to `steps` the deaths that left a trace, such as a core file."""

    def hang(self, steps: Steps, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
        return None

    def threads(self, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
        return None

    def release(self) -> None:
        """Release any processes that are held stopped, once they have been killed."""

    def clear_up(self) -> None:
        """Remove the files that the attempt's processes left for this observer."""


def next_end(tracer: Tracer) -> tuple[int, int, int] | None:
    """Handle ptrace stops until a process ends, and return its pid, status and peak memory.

    Return None if nothing is pending. A repro can cause stops without end, so after a bounded
    number it returns zeros.
    """
    for _ in range(256):
        event = (*tracer.backlog.popleft(), 0) if tracer.backlog else tree.wait_any()
        if event is None:
            return None
        if not os.WIFSTOPPED(event[1]):
            tracer.ended(event[0])
            return event
        tracer.stopped(event[0], event[1])
    return 0, 0, 0  # nothing ended, but there is more to do


class PtraceObserver(Observer):
    def __init__(
        self, copies: Sequence[Steps], memory: MemoryGauge, tracees_outlive_it: bool = False
    ) -> None:
        super().__init__(copies)
        self._memory = memory
        self._tracer = Tracer(
            self._died,
            self._exiting,
            self._printed_a_fatal_error,
            copies[0].repro.keeps_locals,
            tracees_outlive_it,
        )
        self.attach = self._seize

    def _seize(self, pid: int) -> None:
        refusal = self._tracer.seize(pid)
        if refusal and status_field(read_proc(f"{pid}/status"), b"State") != b"Z":
            raise CannotTrace(f"ptrace was refused ({refusal})")

    def next_event(self) -> tuple[int, int, int] | None:
        return next_end(self._tracer)

    def before_waiting(self) -> float:
        self._tracer.take_back()
        return CONTINUED_CHECK_SECONDS if self._tracer.let_go else math.inf

    def hang(self, steps: Steps, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
        return capture_hang(self._tracer, [p for p in pids if self._owner(p) is steps], run_on)

    def threads(self, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
        return capture_threads(self._tracer, pids, run_on)

    def release(self) -> None:
        for tid, _ in self._tracer.backlog:
            ptrace.resume(tid)

    def _owner(self, pid: int) -> Steps:
        while len(self.copies) > 1 and pid > 1:
            status = read_proc(f"{pid}/status")
            for steps in self.copies:
                if {pid, int(status_field(status, b"NSpgid"))} & steps.groups:
                    return steps
            pid = int(status_field(status, b"PPid"))
        return self.copies[0]

    def _died(self, death: Death) -> None:
        steps = self._owner(death.pid)
        if death.signal not in (signal.SIGKILL, signal.SIGTERM):
            steps.recover_captured_output(death.pid)
        steps.died(death)

    def _exiting(self, tid: int) -> None:
        if any(tid == steps.pid for steps in self.copies):
            self._memory.saw(int(status_field(read_proc(f"{tid}/status"), b"VmHWM")) * 1024)
        elif int(status_field(read_proc(f"{tid}/status"), b"Tgid")) == tid:
            self._owner(tid).process_ended(tid, ptrace.exit_status(tid) or 0, rank_of(tid))

    def _printed_a_fatal_error(self, pid: int) -> bool:
        steps = self._owner(pid)
        steps.read()
        if pid == steps.pid:
            steps.recover_captured_output(pid)
        if steps.deaths or steps.output.size == steps.output_start or steps.journal().uncaught:
            return False
        return any(crash.kind in _FATAL_KINDS for crash in steps.printed_crashes()[:1])


def add_deaths_from_cores(
    steps: Steps, files: CoreFiles, groups: Collection[int], since: float = 0
) -> None:
    if steps.status and os.WCOREDUMP(steps.status):
        files.fetch(steps.pid, steps.started)
    known = {seen.death.pid for seen in steps.deaths}
    for death in files.take(groups, lambda core: core.death(steps.repro.keeps_locals), since):
        if death.signal in FAULTS and death.pid not in known:
            steps.died(death)


class CoreFileObserver(Observer):
    def __init__(self, copies: Sequence[Steps], shortfall: str | None) -> None:
        super().__init__(copies)
        self.fallback = shortfall
        self._files = {steps: CoreFiles(steps.place.cwd, steps.place.private) for steps in copies}
        obstacle = self._files[copies[0]].obstacle
        self.wants_core_files = obstacle is None
        missing = f"there can be no core file: {obstacle}" if obstacle else "no core file was found"
        self.shortfall = ", and ".join(filter(None, (shortfall, missing)))

    def step_ended(self, steps: Steps) -> None:
        if self.wants_core_files:
            add_deaths_from_cores(steps, self._files[steps], steps.groups)

    def hang(self, steps: Steps, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
        """Make a hung process dump its core, and return the stacks from that."""
        self.step_ended(steps)  # a worker's death may be why it hangs
        if not self.wants_core_files or steps.deaths:
            return None
        # Under a shell or a launcher, the last descendant does the work.
        pid = steps.pid if steps.has_helper else [steps.pid, *tree.descendants(of=steps.pid)][-1]
        tree.kill([pid], signal.SIGABRT)
        tree.kill([pid], signal.SIGCONT)
        began = dumping = time.monotonic()
        while status_field(status := read_proc(f"{pid}/status"), b"State") not in (b"0", b"Z"):
            now = time.monotonic()
            dumping = now if status_field(status, b"CoreDumping") == b"1" else dumping
            if now > min(dumping + HANDLER_SECONDS, began + CORE_SECONDS):
                break
            run_on(0.01)
        self._files[steps].fetch(pid, steps.started)
        read = self._files[steps].take(steps.groups, lambda c: c.hang(steps.repro.keeps_locals))
        return next(iter(read), None)

    def clear_up(self) -> None:
        for steps, files in self._files.items() if self.wants_core_files else ():
            files.take(steps.groups, lambda core: None)


class CrashReportObserver(Observer):
    # macOS stops writing reports for a program that keeps crashing. Then waiting is no use.
    _patience = reports.WAIT_SECONDS

    def step_ended(self, steps: Steps) -> None:
        status = steps.status or 0
        if not os.WIFSIGNALED(status) or os.WTERMSIG(status) not in FAULTS:
            return
        report = reports.await_report(steps.pid, steps.started, CrashReportObserver._patience)
        CrashReportObserver._patience = (
            reports.WAIT_SECONDS if report else CrashReportObserver._patience / 2
        )
        if report:
            stacks = Stacks("report", native=report.native_stack)
            number = os.WTERMSIG(status)
            steps.died(Death(steps.pid, None, number, report.fault_address, stacks, report))


def choose_observer(
    copies: Sequence[Steps], memory: MemoryGauge, untraceable: str | None
) -> Observer:
    capture = copies[0].repro.capture
    if capture == "output":
        return Observer(copies, "`capture` is `output`")
    if system() != "linux":
        if capture == "ptrace":
            raise CannotRun("`capture: ptrace` needs Linux", "Use `capture: auto`.")
        return CrashReportObserver(copies, NO_REPORT)
    if capture == "core":
        return CoreFileObserver(copies, None)
    if untraceable is None:
        return PtraceObserver(copies, memory)
    if capture == "ptrace":
        raise CannotRun(untraceable, "Use `capture: auto`, or see `recrash doctor`.")
    return CoreFileObserver(copies, untraceable)
