"""A failure in a few lines, for the standard error of the job that it happened to."""

from collections.abc import Sequence
from dataclasses import replace

from recrash.model.attempt import PRINTED_NON_FINITE, STOPPED_IN_A_WRITE, Attempt, Thread
from recrash.model.commands import store_command
from recrash.model.details import Attached
from recrash.model.text import one_line, printable
from recrash.report.crash import crash_text, headline, variables_text
from recrash.report.ranks import hang_summary, ranks_table, waits_summary
from recrash.report.threads import render_telling_threads, render_threads
from recrash.workspace.paths import own_frames

_MOST_LINES = 14
_MOST_PROCESSES = 3


def render_diagnosis(attempt: Attempt, is_over: bool) -> str:
    """Return a failure in a few lines. A traceback is left out, since Python has printed it."""
    crash, signature = attempt.crash, attempt.signature
    assert crash and signature
    lines = [
        f"{signature.id} {signature.title}" + ("" if is_over else " (the job is still running)")
    ]
    ranks = hang_summary(crash) or ranks_table(crash.ranks)
    lines += [f"  {line}" for line in ranks.splitlines()]
    lines += [f"  {one_line(headline(crash), 200)}"] if crash.message else []
    lines += [f"  note: {one_line(note, 300)}" for note in crash.notes[:4]]
    lines += [f"  note: {one_line(note, 300)}" for note in attempt.notes if is_worth_saying(note)]
    if hang_summary(crash):
        return "\n".join(lines)
    if blamed := [thread for thread in attempt.threads if thread.crashed]:
        stack = render_threads(blamed).splitlines()
        python = [line for line in stack[_MOST_LINES:] if line.startswith("  Python")]
        lines += [f"  {line}" for line in (*stack[:_MOST_LINES], *python[:4])]
        lines += _other_processes(attempt.threads, blamed[0].pid)
    if crash.signal and not any(call.python for thread in blamed for call in thread.calls):
        bare = replace(crash, notes=(), message=None, native_stack=(), context=None, block=None)
        bare = replace(bare, ranks=())
        lines += [f"  {line}" for line in crash_text(bare).splitlines()[2:_MOST_LINES]]
    return "\n".join(lines)


def is_worth_saying(note: str) -> bool:
    """Return whether a note belongs on a job's standard error even if the job has not failed."""
    return note.startswith((PRINTED_NON_FINITE, STOPPED_IN_A_WRITE))


def _other_processes(threads: Sequence[Thread], blamed: int | None) -> list[str]:
    """Return lines that say where each other process is in the user's code.

    A stuck child's own stack may not show who started it.
    """
    places: dict[int | None, str] = {}
    for thread in (thread for thread in threads if thread.pid != blamed):
        for own in own_frames(call.python for call in thread.calls if call.python)[:1]:
            places.setdefault(thread.pid, one_line(f"{own.file}:{own.line} in {own.function}", 300))
    lines = [f"  process {pid} is at {place}" for pid, place in places.items()][:_MOST_PROCESSES]
    return [f"  That is process {blamed}. Meanwhile:", *lines] if lines else []


def render_attached(seen: Attached) -> str:
    heading = [f"Process {seen.pid} is {seen.state}: {seen.summary}."]
    heading += [f"signature {seen.signature.id}: {seen.signature.title}"] if seen.signature else []
    heading += [f"note: {note}" for note in seen.notes]
    blamed = "the one that matters"
    stacks = render_threads(seen.threads, blamed=blamed)
    if seen.ranks:
        stacks = render_telling_threads(seen.threads, seen.ranks, blamed)
    ranks = ranks_table(seen.ranks) if seen.state == "moving" else waits_summary(seen.ranks)
    stored = f" Stored: {store_command('show', seen.attempt)}" if seen.attempt else ""
    parts = (ranks, "\n".join(heading), stacks, *map(variables_text, seen.variables))
    return printable("\n\n".join([*filter(None, parts), f"It was left as it was.{stored}"]))
