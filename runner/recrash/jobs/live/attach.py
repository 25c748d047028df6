"""Reads the stacks of a running process, and tells whether it is making progress."""

import os
import pickle
import shlex
from dataclasses import replace
from time import time

import psutil

from recrash.capture.forks import fork_notes
from recrash.jobs.live.observed import Observation
from recrash.model.attempt import Attempt, Outcome
from recrash.model.config import Options, Targets
from recrash.model.crash import Crash, Kind, Rank
from recrash.model.errors import BadInput, CannotRun
from recrash.model.job import Environment
from recrash.model.repro import Repro, Step
from recrash.model.stored import Request
from recrash.supervise.judge.collectives import waiting_ranks
from recrash.supervise.judge.waits import lock_notes
from recrash.supervise.live.process import WATCH_SECONDS, ProcessSnapshot, inspect_process
from recrash.workspace.paths import own_frames

_BUSY = 0.03  # of a CPU


def observe(pid: int, options: Options) -> tuple[Observation, str, str, tuple[Rank, ...]]:
    """Look at a process. Return what was seen, its state, a sentence about that, and its ranks."""
    try:
        process = psutil.Process(pid)
        words = tuple(process.cmdline()) or (process.name(),)
        look = _look_from_fork(pid, options.locals)
        folder = os.readlink(f"/proc/{pid}/cwd")
    except (psutil.Error, OSError):
        raise BadInput("there is no such process", "`ps` lists them.", str(pid)) from None
    stacks, (state, summary) = look.stacks, _state(look, pid)
    ranks = tuple(sorted(waiting_ranks(stacks.threads, {}, {}), key=lambda each: each.rank))
    attempt = Attempt(
        Outcome.CANCELLED,
        time(),
        time() - process.create_time(),
        reason=summary,
        threads=stacks.threads,
        variables=stacks.variables,
        captured_by=stacks.source,
        host=os.uname().nodename,
    )
    if state == "stuck":
        notes = (*lock_notes(stacks.threads), *fork_notes(stacks.threads))
        crash = Crash(Kind.TIMEOUT, message=summary, notes=notes, ranks=ranks)
        crash = replace(crash, python_stack=stacks.python, native_stack=stacks.native)
        attempt = replace(attempt, outcome=Outcome.FAILED, reason=None, crash=crash)
    repro = Repro(shlex.join(words), (Step(command=words),), cwd=folder)
    request = Request(Targets(command=words), options, folder=os.getcwd())
    seen = Observation("attach", request, repro, Environment(""), attempt, False)
    return seen, state, summary, ranks


def _look_from_fork(pid: int, wants_variables: bool) -> ProcessSnapshot:
    """Look at a process from a fork, so that the fork's exit releases every traced thread."""
    reader, writer = os.pipe()
    if not (fork := os.fork()):
        try:
            with open(writer, "wb") as file:
                try:
                    pickle.dump(inspect_process(pid, wants_variables), file)
                except CannotRun as error:
                    pickle.dump((error.problem, error.cure, error.place), file)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answers:
        answer = answers.read()
    os.waitpid(fork, 0)
    look = pickle.loads(answer) if answer else ("its stacks could not be read", None, str(pid))
    if not isinstance(look, ProcessSnapshot):
        raise CannotRun(*look)
    return look


def _state(look: ProcessSnapshot, pid: int) -> tuple[str, str]:
    own = next(iter(own_frames(look.stacks.python) or look.stacks.python), None)
    native = next((f.function for f in look.stacks.native if f.function), None)
    where = f"{own.function} ({os.path.basename(own.file or '')}:{own.line})" if own else native
    where, span = f" in {where}" if where else "", f"over {WATCH_SECONDS:g} s"
    if child := next((t.pid for t in look.stacks.threads if t.crashed and t.pid != pid), None):
        where += f" in its child, process {child}"
    if look.is_stopped:
        return "stopped", f"a signal has stopped it{where}"
    if look.cpu_share > _BUSY:
        return "moving", f"it used {look.cpu_share:.0%} of a CPU {span}, and was running{where}"
    if look.wakeups:
        return "polling", f"it woke {look.wakeups} times {span}, and did little but wait{where}"
    return "stuck", f"it did not wake {span}, and is waiting{where}"
