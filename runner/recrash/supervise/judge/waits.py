"""What a hung program's threads and tasks are waiting for."""

import os
import re
from collections.abc import Iterator, Sequence

from recrash.model.attempt import Call, Thread
from recrash.model.crash import PythonFrame
from recrash.model.patterns import regex
from recrash.supervise.process.journal import Task

_TAKES_A_LOCK = regex(r"PyThread_acquire_lock|_PyMutex_Lock|_PyRecursiveMutex|lock_PyThread")
_MOST_NAMED = 6


def is_idle_event_loop(stack: Sequence[PythonFrame]) -> bool:
    names = [frame.function for frame in stack[:2]]
    is_native_loop = bool(stack) and re.search(
        r"/(asyncio/runners|uvloop/__init__)\.py$", stack[0].file or ""
    )
    return names == ["select", "_run_once"] or bool(is_native_loop)


def stuck_task(tasks: Sequence[Task]) -> Task:
    """Return the task that is most likely stuck. Ties go by name, since tasks have no order."""

    def rank(task: Task) -> tuple[object, ...]:
        sleeps = any(frame.function == "sleep" for frame in task.stack[:1])
        names = [frame.function or "" for frame in task.stack]
        return (
            task.waits_for_tasks,
            sleeps and not task.is_awaited,
            not task.is_awaited,
            sleeps,
            names,
        )

    return min(tasks, key=rank)


def as_thread(task: Task, pid: int | None, is_stuck: bool) -> Thread:
    calls = tuple(Call(python=frame) for frame in task.stack)
    return Thread(pid, None, task.name, is_stuck, calls, is_task=True)


def lock_notes(threads: Sequence[Thread]) -> Iterator[str]:
    waiting = sorted(filter(None, map(_wait_for_a_lock, threads)))
    if waiting:
        more = f"; and {len(waiting) - _MOST_NAMED} more" if waiting[_MOST_NAMED:] else ""
        yield f"waiting for a lock: {'; '.join(waiting[:_MOST_NAMED])}{more}"


def _wait_for_a_lock(thread: Thread) -> str | None:
    """Describe the lock that a thread waits for, or return None if it waits for none.

    Waits for an event, a queue or a thread do not count, though they are built on locks.
    """
    depth = next((n for n, call in enumerate(thread.calls) if call.python), None)
    frame = None if depth is None else thread.calls[depth].python
    native = (call.native.function or "" for call in thread.calls[:depth] if call.native)
    if not frame or (frame.file or "").endswith("/threading.py"):
        return None
    if not any(map(_TAKES_A_LOCK.search, native)):
        return None
    name = "the main thread" if thread.id == thread.pid else thread.name or f"thread {thread.id}"
    return f"{name} at {os.path.basename(frame.file or '')}:{frame.line} in {frame.function}"
