"""Every thread's stack as text, with native and Python frames in the order of their calls."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.attempt import Call, Thread
from recrash.model.crash import Rank
from recrash.model.patterns import regex
from recrash.model.text import counted, one_line, printable
from recrash.report.crash import source_of
from recrash.report.ranks import like_ranks
from recrash.workspace.paths import own_frames

LONGEST_CYCLE = 12
FUNCTION_WIDTH = 100  # C++ templates run to thousands of characters
NAMES_LISTED = 4
_MOST_IDLE_STACKS = 3
_RUNTIME = regex(r"lib(c|stdc\+\+|pthread)[.-]")
_NOT_THE_USERS = regex(r"/bin/[^/.]+$|^<string>$")
_PIECES = regex(r"\(anonymous namespace\)|\(\)|operator[-<>=]+|.", re.DOTALL)


def render_threads(
    threads: Sequence[Thread], *, fold: bool = True, blamed: str = "where it failed"
) -> str:
    """Render the stacks, with the blamed thread first, and in each the innermost call first.

    `fold` leaves out the interpreter's plumbing, and repeats of a recursion or of a whole stack.
    """
    alike: dict[object, list[Thread]] = {}
    for index, thread in enumerate(sorted(threads, key=lambda thread: not thread.crashed)):
        key = (thread.pid, thread.calls) if fold and not thread.crashed else index
        alike.setdefault(key, []).append(thread)
    several_processes = len({thread.pid for thread in threads}) > 1
    return "\n\n".join(
        "\n".join((_heading(group, several_processes, blamed), *_stack(group[0].calls, fold)))
        for group in alike.values()
    )


def render_telling_threads(
    threads: Sequence[Thread], ranks: Sequence[Rank], blamed: str = "where it failed"
) -> str:
    """Render the threads of a hang, without the libraries' idle ones if there are many.

    Of ranks that are alike only the first is shown, and of its wait only the innermost named call.
    """
    kept = [thread for thread in threads if thread.crashed or _runs_own_code(thread)]
    if not ranks and len({t.calls for t in threads if t not in kept}) <= _MOST_IDLE_STACKS:
        return render_threads(threads, blamed=blamed)
    if ranks:
        repeats = {each.pid for group in like_ranks(ranks) for each in group[1:]}
        names = {each.pid: f"rank {each.rank}" for each in ranks}
        kept = [
            replace(t, name=names.get(t.pid or 0, t.name), calls=_without_machinery(t.calls))
            for t in kept
            if t.crashed or t.pid not in repeats
        ]
    others = len(threads) - len(kept)
    more = f"{counted(others, 'other thread')} left out: `show --unfold` has every frame of each."
    return "\n\n".join(filter(None, (render_threads(kept, blamed=blamed), more * bool(others))))


def _runs_own_code(thread: Thread) -> bool:
    """Return whether a thread runs the user's code. A launcher in `bin` does not count."""
    frames = own_frames(call.python for call in thread.calls if call.python)
    return thread.is_task or any(not _NOT_THE_USERS.search(frame.file or "") for frame in frames)


def _without_machinery(calls: Sequence[Call]) -> tuple[Call, ...]:
    named = (c for c in calls if c.native and c.native.function and not c.plumbing)
    wait = next((c for c in named if c.native and not _RUNTIME.match(c.native.module or "")), None)
    return tuple(call for call in calls if call.python or call is wait)


def _heading(group: Sequence[Thread], with_process: bool, blamed: str) -> str:
    first = group[0]
    names = list(dict.fromkeys(one_line(thread.name) for thread in group if thread.name))
    listed = ", ".join(names[:NAMES_LISTED]) + (", …" if len(names) > NAMES_LISTED else "")
    if len(group) > 1:
        heading = f"{len(group)} {'tasks' if first.is_task else 'threads'} with the same stack"
    elif first.is_task:
        heading = "Task"
    elif first.id is not None and first.id == first.pid:
        heading = "Main thread"
    else:
        heading = "Thread" if first.id is None else f"Thread {first.id}"
    heading += f" ({listed})" if listed else ""
    heading += f" of process {first.pid}" if with_process else ""
    return heading + (f", {blamed}:" if first.crashed else ":")


def _stack(calls: Sequence[Call], fold: bool) -> Iterator[str]:
    lines = [_line(call, fold) for call in calls if not (fold and call.plumbing)]
    yield from _without_repeats(lines) if fold else lines
    if len(lines) < len(calls):
        yield f"          ({counted(len(calls) - len(lines), 'interpreter frame')} folded)"
    if not calls:
        yield "  no frame could be read"


def _line(call: Call, fold: bool) -> str:
    if frame := call.python:
        place = ":".join(str(part) for part in (frame.file, frame.line) if part is not None)
        return f"  Python  {_flat(frame.function or '?')}  {_flat(place)}".rstrip()
    native = call.native
    if native is None or not (native.function or native.module):
        return "  native  ?"
    if native.function is None:
        offset = "" if native.offset is None else f"+{native.offset:#x}"
        return f"  native  {_flat(native.module or '')}{offset}"
    function = _brief(native.function) if fold else _flat(native.function)
    return f"  native  {function}  {_flat((native.module or '') + source_of(native))}".rstrip()


def _brief(function: str) -> str:
    """Shorten a long name by dropping its template arguments, and then its parameters."""
    for brackets in ("<>", "()"):
        if len(function) > FUNCTION_WIDTH:
            function = _without_insides(function, *brackets)
    return one_line(function, FUNCTION_WIDTH)


def _without_insides(text: str, opening: str, closing: str) -> str:
    kept, depth = [], 0
    for piece in _PIECES.findall(text):
        depth -= piece == closing and depth > 0
        if not depth:
            kept.append(f"{piece}…" if piece == opening else piece)
        depth += piece == opening
    return "".join(kept)


def _flat(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _without_repeats(lines: list[str]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        for length in range(1, LONGEST_CYCLE + 1):
            cycle = lines[at : at + length]
            starts = itertools.count(at, length)
            times = next(n for n, s in enumerate(starts) if lines[s : s + length] != cycle)
            if times > 3:
                yield from cycle
                yield f"          (the {counted(length, 'frame')} above, {times - 1} more times)"
                at += length * times
                break
        else:
            yield lines[at]
            at += 1
