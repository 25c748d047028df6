"""Whether a hang is a fork's wait for threads that only its parent has."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recrash.model.attempt import Thread
from recrash.model.crash import PythonFrame
from recrash.model.patterns import regex
from recrash.workspace.paths import own_frames

_RUNTIME = regex(r"lib(c|stdc\+\+|c\+\+|pthread|gcc_s)[.-]|ld-|\[vdso|(lib)?python")
_OPENMP = regex(r"lib[gi]?omp")  # whose waits spin, or call the kernel themselves
_SLEEPS = regex(r"futex|cond_\w*wait|sem_\w*wait|lock_wait|mutex_lock|nanosleep|^syscall$")


class LostThreads(NamedTuple):
    library: str
    fork: PythonFrame  # the user's line that forked
    wait: PythonFrame | None  # and the one that waits


def lost_threads(threads: Sequence[Thread]) -> LostThreads | None:
    """Find a fork that waits in a library, and lacks threads that another process has in it.

    Any threads that the fork has started in that library must be asleep too.
    """
    for thread in sorted(threads, key=lambda each: not each.crashed):
        stack = [call.python for call in thread.calls if call.python]
        forks = (n for n, f in enumerate(stack) if (f.file or "").endswith("/popen_fork.py"))
        at, library = next(forks, None), _library_waited_in(thread)
        if at is None or not library or not (forked := own_frames(stack[at:])):
            continue
        pools = [each for each in threads if each.id != each.pid and _calls_in(library, each)]
        own = [each for each in pools if each.pid == thread.pid]
        lost = {_calls_in(library, e) for e in pools} - {_calls_in(library, e) for e in own}
        if lost and all(map(_sleeps, own)):
            return LostThreads(library, forked[0], next(iter(own_frames(stack[:at])), None))
    return None


def fork_notes(threads: Sequence[Thread]) -> Iterator[str]:
    if lost := lost_threads(threads):
        line = f"{os.path.basename(lost.fork.file or '')}:{lost.fork.line}"
        yield f"a fork from {line} waits in {lost.library}, whose threads a fork does not get"


def _calls_in(library: str, thread: Thread) -> tuple[int | None, ...]:
    frames = (call.native for call in thread.calls if call.native)
    return tuple(frame.offset for frame in frames if frame.module == library)


def _sleeps(thread: Thread) -> bool:
    return any(
        call.native and _SLEEPS.search(call.native.function or "") for call in thread.calls[:1]
    )


def _library_waited_in(thread: Thread) -> str | None:
    inner = itertools.takewhile(lambda call: not call.python, thread.calls)
    frames = [call.native for call in inner if call.native]
    library = next((f.module for f in frames if f.module and not _RUNTIME.match(f.module)), None)
    return library if library and (_sleeps(thread) or _OPENMP.match(library)) else None
