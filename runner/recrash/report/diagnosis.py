"""A failure in a few lines, for the standard error of the job that it happened to."""

from dataclasses import replace

from recrash.model.attempt import Attempt
from recrash.model.details import Attached
from recrash.model.text import one_line, printable
from recrash.report.crash import crash_text, headline, variables_text
from recrash.report.threads import render_threads

_MOST_LINES = 14


def render_diagnosis(attempt: Attempt, is_over: bool) -> str:
    """Python has printed an exception's traceback itself."""
    crash, signature = attempt.crash, attempt.signature
    assert crash and signature
    lines = [
        f"{signature.id} {signature.title}" + ("" if is_over else " (the job is still running)")
    ]
    lines += [f"  {one_line(headline(crash), 200)}"] if crash.message else []
    lines += [f"  note: {one_line(note, 300)}" for note in crash.notes[:4]]
    if blamed := [thread for thread in attempt.threads if thread.crashed]:
        stack = render_threads(blamed).splitlines()
        python = [line for line in stack[_MOST_LINES:] if line.startswith("  Python")]
        lines += [f"  {line}" for line in (*stack[:_MOST_LINES], *python[:4])]
    if crash.signal and not any(call.python for thread in blamed for call in thread.calls):
        bare = replace(crash, notes=(), message=None, native_stack=(), context=None, block=None)
        lines += [f"  {line}" for line in crash_text(bare).splitlines()[2:_MOST_LINES]]
    return "\n".join(lines)


def render_attached(seen: Attached) -> str:
    heading = [f"Process {seen.pid} is {seen.state}: {seen.summary}."]
    heading += [f"signature {seen.signature.id}: {seen.signature.title}"] if seen.signature else []
    heading += [f"note: {note}" for note in seen.notes]
    stacks = render_threads(seen.threads, blamed="the one that matters")
    stored = f" Stored: recrash show {seen.attempt}" if seen.attempt else ""
    parts = ("\n".join(heading), stacks, *map(variables_text, seen.variables))
    return printable("\n\n".join([*filter(None, parts), f"It was left as it was.{stored}"]))
