"""A crash as text."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace

from recrash.model.attempt import Excerpt, Variables
from recrash.model.crash import RAISED_AFTERWARDS, Crash, NativeFrame, Origin, PythonFrame
from recrash.model.text import printable
from recrash.report.ranks import hang_summary, ranks_table


def crash_text(crash: Crash, *, stacks: bool = True) -> str:
    """Return a crash as text. `stacks=False` is for a caller that prints whole threads."""
    return printable("\n".join(_lines(crash, stacks)))


def headline(crash: Crash) -> str:
    return ": ".join(filter(None, (crash.type or crash.kind, crash.message)))


def origins_of(crash: Crash) -> list[tuple[str, Origin]]:
    """Return where the crash's block was allocated and freed, down to the evaluation loop."""
    block = crash.block
    both = {"allocated": block.allocated, "freed": block.freed} if block else {}
    return [
        (verb, replace(origin, native=tuple(itertools.takewhile(_is_inside_python, origin.native))))
        for verb, origin in both.items()
        if origin
    ]


def _is_inside_python(frame: NativeFrame) -> bool:
    return "PyEval_EvalFrame" not in (frame.function or "")


def source_of(frame: NativeFrame) -> str:
    """Return the file, line and inlining of a frame, as text to put after its module."""
    place = f"  {frame.file}:{frame.line}" if frame.file and frame.line else ""
    return place + " (inlined)" * frame.inlined


def excerpt_text(excerpt: Excerpt) -> str:
    numbered = enumerate(excerpt.lines, excerpt.first_line)
    lines = (
        f"{'>' if n == excerpt.line else ' '} {n:>5} | {text}".rstrip() for n, text in numbered
    )
    return "\n".join([f"{excerpt.file}:{excerpt.line}", *lines])


def variables_text(kept: Variables) -> str:
    values = (f"  {name} = {value}" for name, value in kept.values)
    return "\n".join([f"variables of {_python(kept.frame)}:", *values]) if kept.values else ""


def _lines(crash: Crash, stacks: bool) -> Iterator[str]:
    yield headline(crash)
    facts = {
        "kind": crash.kind,
        "culprit": crash.culprit,
        "signal": crash.signal,
        "fault address": None if crash.fault_address is None else hex(crash.fault_address),
        "exit code": crash.exit_code,
    }
    yield "  " + ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact is not None)
    yield from (f"  note: {note}" for note in crash.notes)
    if crash.ranks:
        yield textwrap.indent(hang_summary(crash) or ranks_table(crash.ranks), "  ")
    if stacks and crash.native_stack:
        yield "native stack, innermost first:"
        yield from _without_repeats(map(_native, crash.native_stack))
    if stacks and crash.python_stack:
        yield "Python stack, innermost first:"
        yield from _without_repeats(map(_python, crash.python_stack))
    for verb, origin in origins_of(crash):
        yield f"the block was {verb} at:"
        yield from _without_repeats(
            [*map(_native, origin.native), *map(_python, filter(None, [origin.python]))]
        )
    earlier = "raised before that" if crash.signal else "raised while handling"
    if any(note.startswith(RAISED_AFTERWARDS) for note in crash.notes):
        earlier = "raised after that"
    related = [("caused by", crash.cause), (earlier, crash.context)]
    related += [(f"member {n} of the group", one) for n, one in enumerate(crash.members, start=1)]
    for relation, other in related:
        if other:
            yield f"{relation}:"
            yield textwrap.indent("\n".join(_lines(other, True)), "    ")


def _without_repeats(frames: Iterable[str]) -> Iterator[str]:
    for frame, repeats in itertools.groupby(frames):
        count = len(list(repeats))
        yield f"  {frame}" + (f"  ({count} times)" if count > 1 else "")


def _python(frame: PythonFrame) -> str:
    place = ":".join(str(part) for part in (frame.file, frame.line) if part is not None)
    return f"{frame.function or '?'}  {place}".rstrip()


def _native(frame: NativeFrame) -> str:
    offset = "" if frame.function or frame.offset is None else f"+{frame.offset:#x}"
    return f"{frame.function or '?'}  {frame.module or ''}{offset}{source_of(frame)}".rstrip()
