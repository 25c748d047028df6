"""Finds the rank of a distributed job that failed first, and so caused the other failures."""

import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from recrash.model.attempt import Variables
from recrash.model.crash import Crash, Kind, PythonFrame, Rank
from recrash.parse.peers import is_launchers_report, is_loss_of_a_peer, printed_by_rank
from recrash.supervise.judge.workers import fatal_deaths
from recrash.supervise.observe.steps import End, SeenDeath, Steps
from recrash.system import signal_name
from recrash.workspace.paths import own_frames

_HOW_LAUNCHERS_STOP = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
_MOST_READINGS = 8  # of the whole output, as it was when a rank ended


@dataclass(frozen=True)
class RankFailure:
    """How one process of a distributed job failed."""

    pid: int | None  # None where the output does not show whose traceback it is
    order: tuple[int, int]  # the journal's size then; a failure seen from outside wins a tie
    crash: Crash
    captured_by: str
    variables: tuple[Variables, ...] = ()
    death: SeenDeath | None = None  # if seen, it has more detail than `crash`
    may_be_launchers_doing: bool = False


def rank_numbers(steps: Steps) -> dict[int, int]:
    """Return the rank of each process that has reported one or ended with one, by pid."""
    ended = {pid: end.rank for pid, end in steps.ends.items() if end.rank is not None}
    return {**ended, **steps.journal().ranks.numbers}


def first_failure(steps: Steps) -> tuple[RankFailure, tuple[Rank, ...]] | None:
    """Return the failure that the others followed from, and what became of each rank."""
    numbers = rank_numbers(steps)
    if not numbers or steps.runs_tests():
        return None
    failures = sorted(_failures(steps, numbers), key=lambda each: each.order)
    own = (each for each in failures if not is_loss_of_a_peer(each.crash))
    causes = (each for each in own if each is failures[0] or not each.may_be_launchers_doing)
    if not (first := next(causes, None) or next(iter(failures), None)):
        return None
    by_pid = {each.pid: each for each in reversed(failures)}
    latest = {number: pid for pid, number in numbers.items()}  # a launcher may restart them
    latest.update({numbers[first.pid]: first.pid} if first.pid in numbers and first.pid else {})
    ranks = (_rank(number, pid, by_pid.get(pid), first, steps) for number, pid in latest.items())
    return first, tuple(sorted(ranks, key=lambda each: each.rank))


def rank_notes(first: RankFailure, ranks: tuple[Rank, ...]) -> Iterator[str]:
    """Yield a note that says which rank the crash belongs to."""
    name = next((f"rank {each.rank}" for each in ranks if each.pid == first.pid), None)
    if is_loss_of_a_peer(first.crash):
        yield f"{name or 'a rank'} lost a peer, and no rank was seen to fail by itself"
    elif name:
        yield f"{name} failed first"
    elif not first.death:
        yield "the output does not show which rank this was"


def ending_of(end: End) -> str:
    """Describe how a process ended, for use as a rank's state."""
    if os.WIFSIGNALED(end.status):
        return f"ended by {signal_name(os.WTERMSIG(end.status))}"
    code = os.WEXITSTATUS(end.status)
    return f"exited with {code}" if code else "finished"


def _rank(
    number: int, pid: int, failure: RankFailure | None, first: RankFailure, steps: Steps
) -> Rank:
    if not failure or (failure.may_be_launchers_doing and failure is not first):
        return Rank(number, pid, ending_of(steps.ends[pid]) if pid in steps.ends else "running")
    state = "failed first" if failure is first else "failed later"
    state = "lost a peer" if is_loss_of_a_peer(failure.crash) else state
    return Rank(number, pid, state, _own_place(failure.crash.python_stack, steps))


def _own_place(stack: tuple[PythonFrame, ...], steps: Steps) -> PythonFrame | None:
    in_files = (frame for frame in own_frames(stack) if frame.file != "<string>")
    return next(filter(steps.place.is_repro_frame, in_files), None)


def _failures(steps: Steps, numbers: dict[int, int]) -> Iterator[RankFailure]:
    told = steps.journal().ranks.failures
    for pid, each in told.items():
        if pid not in steps.ends or steps.ends[pid].status:  # or else it recovered
            yield RankFailure(pid, (each.offset, 1), each.crash, "helper", each.variables)
    deaths = [seen for seen in fatal_deaths(steps) if seen.death.pid != steps.pid]
    for seen in deaths:
        # Its last words tell whether it only gave up on a peer.
        words = [c for c in steps.printed_crashes(seen.printed)[:1] if c.kind is not Kind.EXCEPTION]
        message = words[0].message if words and seen.death.signal == signal.SIGABRT else None
        crash = Crash(Kind.SIGNAL, message=message, python_stack=seen.death.stacks.python)
        yield RankFailure(seen.death.pid, (seen.told, 0), crash, "ptrace", death=seen)
    known = {*told, *(seen.death.pid for seen in deaths)}
    ends = {p: end for p, end in steps.ends.items() if p in numbers and p not in known}
    yield from _seen_from_outside(steps, {p: end for p, end in ends.items() if end.status}, numbers)


def _seen_from_outside(
    steps: Steps, ends: dict[int, End], numbers: dict[int, int]
) -> Iterator[RankFailure]:
    """Yield the failures of ranks that are known only by their exit status and their output."""
    text, has_helper = steps.text(), steps.journal().ranks.numbers
    marked = {pid: printed_by_rank(text, numbers[pid]) for pid in ends if pid not in has_helper}
    claimed = list(filter(None, marked.values()))
    for count, (pid, end) in enumerate(ends.items()):
        order, crash = (end.told, 0), marked.get(pid)
        may_have_printed = (
            os.WIFEXITED(end.status) and pid not in has_helper and not any(marked.values())
        )
        printed = (
            steps.printed_crashes(end.printed)
            if may_have_printed and count < _MOST_READINGS
            else ()
        )
        new = [c for c in reversed(printed) if c not in claimed and not is_launchers_report(c)]
        claimed += new
        if crash:
            yield RankFailure(pid, order, crash, "output")
        elif new:
            yield from (RankFailure(None if new[1:] else pid, order, c, "output") for c in new)
        else:
            yield _ending(steps, pid, end)


def _ending(steps: Steps, pid: int, end: End) -> RankFailure:
    order = end.told, 0
    if os.WIFEXITED(end.status):
        return RankFailure(
            pid, order, Crash(Kind.EXIT, exit_code=os.WEXITSTATUS(end.status)), "ptrace"
        )
    number = os.WTERMSIG(end.status)
    stack = next((death.stacks.python for death in steps.kills if death.pid == pid), ())
    crash = Crash(Kind.SIGNAL, signal_name(number), signal=signal_name(number), python_stack=stack)
    return RankFailure(
        pid, order, crash, "ptrace", may_be_launchers_doing=number in _HOW_LAUNCHERS_STOP
    )
