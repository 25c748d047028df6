"""Stacks cut into stretches, so that the page can fold the plumbing away."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from recrash.model.attempt import Call, Thread
from recrash.model.commands import store_command
from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.model.text import counted, one_line
from recrash.parse import bare_name
from recrash.report.crash import origins_of, source_of
from recrash.signature.catalogue import Globs
from recrash.signature.frames import blamed_frame, sort_python_stack

_ENDS = 100  # the frames kept at each end of a very deep stack
_MOST_THREADS = 12
_NO_GLOBS = Globs(())
_INSTALLED = regex(r"^.*/(?:site-packages|dist-packages|lib(?=/python\d))/")


@dataclass(frozen=True)
class Line:
    language: str
    function: str
    place: str
    in_full: str  # with the arguments, templates or folders that were left out
    times: int = 1


@dataclass(frozen=True)
class Stretch:
    lines: tuple[Line, ...]
    folded: str | None  # what it says in their place


@dataclass(frozen=True)
class Stack:
    title: str
    stretches: tuple[Stretch, ...]
    main: bool = True  # the others start closed


def stacks_of(crash: Crash, threads: Sequence[Thread] = ()) -> list[Stack]:
    """Return the stacks to show, with Python and native frames interleaved where captured so."""
    stacks = [
        Stack(f"{_name(thread)}, where it failed", _stretches(thread.calls))
        for thread in threads
        if thread.crashed and thread.calls
    ]
    interleaved = [call for thread in threads if thread.crashed for call in thread.calls]
    if crash.native_stack and not any(call.native for call in interleaved):
        stacks.append(
            _folded_stack("Native stack", [Call(native=frame) for frame in crash.native_stack])
        )
    if crash.python_stack and not any(call.python for call in interleaved):
        stacks.append(
            _folded_stack("Python stack", [Call(python=frame) for frame in crash.python_stack])
        )
    for verb, origin in origins_of(crash):
        python = [Call(python=origin.python)] if origin.python else []
        calls = [*(Call(native=frame) for frame in origin.native), *python]
        stacks += [_folded_stack(f"Where the block was {verb}", calls)] if calls else []
    return stacks + list(_other_threads(threads))


def related_crashes(crash: Crash) -> list[tuple[str, Crash]]:
    related = [("Caused by", crash.cause), ("Raised while handling", crash.context)]
    related += [(f"Member {n} of the group", one) for n, one in enumerate(crash.members, start=1)]
    return [(relation, other) for relation, other in related if other]


def _other_threads(threads: Sequence[Thread]) -> Iterator[Stack]:
    alike: dict[tuple[Call, ...], list[Thread]] = {}
    for thread in threads:
        if thread.calls and not thread.crashed:
            alike.setdefault(thread.calls, []).append(thread)
    for calls, (first, *rest) in itertools.islice(alike.items(), _MOST_THREADS):
        more = f" and {len(rest)} more with the same stack" if rest else ""
        yield Stack(_name(first) + more, _stretches(calls), main=False)
    if len(alike) > _MOST_THREADS:
        left_out = counted(len(alike) - _MOST_THREADS, "more stack")
        yield Stack(f"{left_out}, which `{store_command('show')}` prints", (), main=False)


def _name(thread: Thread) -> str:
    if thread.id is not None and thread.id == thread.pid:
        return "Main thread"
    name = thread.name and f"({thread.name})"
    return " ".join(
        str(part) for part in ("Task" if thread.is_task else "Thread", thread.id, name) if part
    )


def _folded_stack(title: str, calls: list[Call]) -> Stack:
    """Return a stack with its plumbing frames folded, except for the innermost frame.

    A plumbing frame is one that no signature would be named after.
    """
    marked = [replace(call, plumbing=_is_plumbing(call)) for call in calls]
    if all(call.plumbing for call in marked):
        return Stack(title, _stretches(calls))
    return Stack(title, _stretches([calls[0], *marked[1:]]))


@lru_cache(maxsize=8192)
def _is_plumbing(call: Call) -> bool:
    if call.python:
        return bool(sort_python_stack([call.python], _NO_GLOBS).plumbing)
    return not (call.native and blamed_frame([call.native]))


def _stretches(calls: Sequence[Call]) -> tuple[Stretch, ...]:
    if len(calls) > 2 * _ENDS:
        gap = Stretch((), f"{counted(len(calls) - 2 * _ENDS, 'frame')} left out")
        return (*_stretches(calls[:_ENDS]), gap, *_stretches(calls[-_ENDS:]))
    stretches = []
    for plumbing, group in itertools.groupby(calls, key=lambda call: call.plumbing):
        some = list(group)
        lines = tuple(_line(call, len(list(same))) for call, same in itertools.groupby(some))
        stretches.append(Stretch(lines, counted(len(some), "plumbing frame") if plumbing else None))
    return tuple(stretches)


def _line(call: Call, times: int) -> Line:
    if frame := call.python:
        place = ":".join(str(part) for part in (frame.file, frame.line) if part is not None)
        return Line("Python", frame.function or "?", _INSTALLED.sub("…/", place), place, times)
    if not (native := call.native):
        return Line("native", "?", "", "", times)
    offset = "" if native.function or native.offset is None else f"+{native.offset:#x}"
    function, place = native.function or "?", (native.module or "") + offset + source_of(native)
    short = one_line(bare_name(function) or function, 200)
    return Line("native", short, place, one_line(function, 1000), times)
