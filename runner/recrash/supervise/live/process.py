"""Reads the stacks of a running process and its children, and leaves them as they were."""

import contextlib
import os
import time
from dataclasses import dataclass

from recrash.capture.evidence import Stacks
from recrash.capture.hang import capture_hang
from recrash.capture.tracer import Tracer
from recrash.model.errors import CannotRun
from recrash.supervise.observe.observers import next_end
from recrash.supervise.process import tree
from recrash.system import read_proc, status_field, system

WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class ProcessSnapshot:
    """The stacks and the activity of a running process."""

    stacks: Stacks
    cpu_share: float  # of one CPU, over WATCH_SECONDS
    wakeups: int  # of the blamed thread, over WATCH_SECONDS
    is_stopped: bool


def inspect_process(pid: int, wants_variables: bool) -> ProcessSnapshot:
    """Return the stacks and the activity of a process and its descendants.

    Call it in a separate process, because they stay traced until the caller exits.
    """
    if system() != "linux":
        raise CannotRun("attach needs Linux", f"On macOS, `sample {pid}` gives native stacks.")
    tracer = Tracer(
        lambda _: None, lambda _: None, lambda _: False, wants_variables, tracees_outlive_it=True
    )
    pids = [each for each in (pid, *tree.descendants(of=pid)) if each != os.getpid()]
    is_stopped = tree.is_stopped(pid)
    before = _activity(pids)
    time.sleep(WATCH_SECONDS)
    after = _activity(pids)

    def run_on(seconds: float) -> None:
        until = time.monotonic() + seconds
        while next_end(tracer) or time.monotonic() < until:
            time.sleep(0.0002)

    if refusal := tracer.seize(pid):
        raise CannotRun(f"ptrace was refused ({refusal})", _cure(pid), f"process {pid}")
    for tid in after.keys() - {pid}:
        tracer.seize(tid)
    stacks = capture_hang(tracer, pids, run_on)
    run_on(0)
    if not stacks:
        raise CannotRun("it ended before its stacks were read", None, f"process {pid}")
    change = {
        tid: (a - before[tid][0], b - before[tid][1])
        for tid, (a, b) in after.items()
        if tid in before
    }
    blamed = next(thread.id for thread in stacks.threads if thread.crashed)
    cpu = sum(nanoseconds for nanoseconds, _ in change.values()) / 1e9 / WATCH_SECONDS
    return ProcessSnapshot(stacks, cpu, change.get(blamed or 0, (0, 1))[1], is_stopped)


def _activity(pids: list[int]) -> dict[int, tuple[int, int]]:
    """Return each thread's nanoseconds on a CPU, and how many times it has been scheduled."""
    found = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for tid in os.listdir(f"/proc/{pid}/task"):
                fields = read_proc(f"{pid}/task/{tid}/schedstat").split() or [b"0"]
                found[int(tid)] = int(fields[0]), int(fields[-1])
    return found


def _cure(pid: int) -> str:
    """Return advice on how to get permission to trace a process."""
    status = read_proc(f"{pid}/status")
    if (tracer := int(status_field(status, b"TracerPid"))) != 0:
        return f"Process {tracer} is tracing it. If that is `recrash watch`, use its --silence."
    if int(status_field(status, b"Uid")) != os.geteuid() != 0:
        return "It is another user's. Run recrash as that user, or with sudo."
    if read_proc("sys/kernel/yama/ptrace_scope").strip() not in (b"", b"0"):
        return "Run recrash with sudo, or allow it: sudo sysctl kernel.yama.ptrace_scope=0"
    return "In a container, add the SYS_PTRACE capability: docker run --cap-add=SYS_PTRACE"
