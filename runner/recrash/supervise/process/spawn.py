"""Starts a step's process in a group of its own, traced before the repro's first instruction."""

import contextlib
import operator
import os
import random
import resource
import signal
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.supervise.process.launch import Launch, Plan
from recrash.system import libc, system

ADDR_NO_RANDOMIZE = 0x0040000
QUERY_PERSONALITY = 0xFFFFFFFF

Attach = Callable[[int], None]


@dataclass(frozen=True)
class Inheritance:
    """Settings that a process takes over from the one that starts it."""

    cpus: frozenset[int] | None = None
    fixed_addresses: bool = False
    core_files: bool = False


def inheritance_for(job: Job) -> Inheritance:
    return Inheritance(_choose_cpus(job), job.surroundings.fixed_addresses)


def _choose_cpus(job: Job) -> frozenset[int] | None:
    if job.surroundings.cpus is None:
        return None
    if system() != "linux":
        raise CannotRun("only Linux can confine a process to some of the CPUs")
    allowed = sorted(os.sched_getaffinity(0))
    count = min(job.surroundings.cpus, len(allowed))
    return frozenset(random.Random(f"cpus {job.seed}").sample(allowed, count))


def spawn(plan: Plan, output: int, attach: Attach | None) -> int:
    try:
        if attach is None:
            return start(plan.begin(), output)
        if plan.is_command:
            launch = plan.begin()
            return start_held(lambda gate: _become(launch, output, gate), attach, launch.call)
        return _start_held_by_helper(plan, output, attach)
    except OSError as error:
        if not os.path.isdir(plan.launch.cwd):
            raise CannotRun(f"the folder {plan.launch.cwd} does not exist") from None
        raise CannotRun(
            f"{plan.launch.argv[0]} could not be started: {error.strerror}",
            "Check that it is installed, executable and on PATH.",
        ) from None
    except ValueError as error:
        raise CannotRun(f"{plan.launch.argv[0]} could not be started: {error}") from None


def start(launch: Launch, output: int, keep: tuple[int, ...] = ()) -> int:
    return launch.call(lambda: _start(launch, output, keep))


def _start(launch: Launch, output: int, keep: tuple[int, ...]) -> int:
    with open(launch.stdin, "rb") as stdin:
        process = subprocess.Popen(
            launch.command,
            env=launch.env,
            cwd=launch.cwd,
            stdin=stdin,
            stdout=output,
            stderr=output,
            pass_fds=keep,
            preexec_fn=launch.before_exec,
            process_group=0,  # as a shell does. The leader of a session could not call setpgrp().
        )
    process.returncode = 0  # the watcher reaps it, so Popen must not try
    return process.pid


def _start_held_by_helper(plan: Plan, output: int, attach: Attach) -> int:
    """Start a Python step whose helper waits on a pipe until the tracer is attached.

    This is quicker than `start_held`, because it can use vfork.
    """
    gate, opener = os.pipe()
    try:
        pid = start(plan.begin((gate, os.fstat(gate).st_ino)), output, keep=(gate,))
        attach_or_kill(pid, attach)
        return pid
    finally:
        os.close(gate)
        os.close(opener)


def start_held(
    become: Callable[[int], None],
    attach: Attach,
    call: Callable[[Callable[[], int]], int] = operator.call,
) -> int:
    """Fork a process through `call`, attach to it before it execs, and return its pid.

    `become` runs in the fork. It must prepare it, read from the gate that it is given, and exec.
    """
    gate, opener = os.pipe()
    complaints, complain = os.pipe()

    def fork() -> int:
        if pid := os.fork():
            return pid
        try:
            os.close(opener)
            become(gate)
        except (OSError, ValueError) as error:
            os.write(complain, str(getattr(error, "errno", None) or 22).encode())
        finally:
            os._exit(127)

    pid = call(fork)
    os.close(gate)
    os.close(complain)
    with open(complaints, "rb", buffering=0) as file:
        try:
            attach_or_kill(pid, attach)
        finally:
            os.close(opener)
        complaint = file.read(16)
    if complaint:
        raise OSError(int(complaint), os.strerror(int(complaint)))
    return pid


def attach_or_kill(pid: int, attach: Attach) -> None:
    """Attach to a held process, or kill it if that fails, so that it never runs unwatched."""
    try:
        attach(pid)
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise


def _become(launch: Launch, output: int, gate: int) -> None:
    os.setpgid(0, 0)
    os.dup2(os.open(launch.stdin, os.O_RDONLY), 0)
    os.chdir(launch.cwd)
    os.dup2(output, 1)
    os.dup2(output, 2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.read(gate, 1)
    os.execvpe(launch.command[0], launch.command, launch.env)


@contextlib.contextmanager
def inherited_by_children(inheritance: Inheritance) -> Iterator[None]:
    """Apply the settings to this process during the block, for new children to inherit."""
    with contextlib.ExitStack() as undo:
        if inheritance.core_files:
            before = resource.getrlimit(resource.RLIMIT_CORE)
            resource.setrlimit(resource.RLIMIT_CORE, (before[1], before[1]))
            undo.callback(resource.setrlimit, resource.RLIMIT_CORE, before)
        if inheritance.cpus:
            undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, inheritance.cpus)
        if inheritance.fixed_addresses:
            undo.callback(libc().personality, _fix_addresses())
        yield


def _fix_addresses() -> int:
    if system() == "linux":
        before: int = libc().personality(QUERY_PERSONALITY)
        if before != -1 and libc().personality(before | ADDR_NO_RANDOMIZE) != -1:
            return before
    raise CannotRun(
        "address randomisation cannot be turned off here",
        "It takes Linux, and in a container a seccomp profile that allows personality().",
    )
