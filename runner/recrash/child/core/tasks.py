"""Reports an event loop's tasks, each with its chain of awaits, just before the time is up."""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_TASKS, _DEEPEST = 200, 100
_NEVER = float("inf")
_now = time.monotonic


def watch(journal: Any) -> None:
    timeout, idle_limit = journal.settings["timeout"], journal.settings["idle_limit"]
    events: Any = sys.modules["asyncio.events"]
    set_running_loop = events._set_running_loop
    timers: dict[int, Any] = {}
    due = journal.settings["began"] + timeout - min(0.15 * timeout, 1) if timeout else _NEVER
    told: dict[int, Any] = {}

    def set_timer(loop: Any) -> None:
        # An idle attempt may be stopped at any time, so its tasks are reported periodically.
        seconds = min(max(0, due - _now()), idle_limit / 2 if idle_limit else _NEVER)
        timers[_thread.get_ident()] = loop.call_later(seconds, report, loop)

    def on_start_or_stop(loop: Any) -> None:
        set_running_loop(loop)
        timer: Any = timers.pop(_thread.get_ident(), None)
        if timer:
            timer.cancel()
        # A loop with a clock of its own would skip ahead to the timer.
        if type(loop).__module__.startswith(("asyncio.", "uvloop")):
            set_timer(loop)

    def report(loop: Any) -> None:
        thread = getattr(_thread, "get_native_id", os.getpid)()
        tasks = _described(sys.modules["asyncio"].all_tasks(loop))
        if told.get(thread) != tasks:
            told[thread] = tasks
            journal.write("tasks", thread, tasks, None)
        if idle_limit and _now() < due:
            set_timer(loop)

    events._set_running_loop = on_start_or_stop


def _described(tasks: Any) -> list[Any]:
    children = {task: _awaited_tasks(task, tasks) for task in tasks}
    # The loop stops when the first task is done.
    awaited = [t for t in tasks if any("_run_until_complete_cb" in _name(c) for c in _callbacks(t))]
    for task in awaited:
        awaited += [child for child in children[task] if child not in awaited[:_MOST_TASKS]]
        if len(awaited) > _MOST_TASKS:
            break
    chosen = list(dict.fromkeys([*awaited, *tasks]))[:_MOST_TASKS]
    return [
        (str(getattr(t, "get_name", str)()), _awaits(t._coro), bool(children[t]), t in awaited)
        for t in chosen
    ]


def _callbacks(task: Any) -> list[Any]:
    return [callback for callback, _ in task._callbacks or ()]


def _name(callback: Any) -> str:
    return str(getattr(getattr(callback, "func", callback), "__qualname__", ""))


def _awaited_tasks(task: Any, tasks: Any) -> list[Any]:
    """Return the tasks that a task awaits, directly or by gather, wait, wait_for or TaskGroup."""
    waiter = task._fut_waiter
    found = [waiter, *getattr(waiter, "_children", ())]
    for frame in _frames(task._coro)[-2:]:
        if "/asyncio/task" in frame.f_code.co_filename:
            names = frame.f_locals
            found += [
                names.get("fut"),
                *names.get("fs", ()),
                *getattr(names.get("self"), "_tasks", ()),
            ]
    return [each for each in found if each in tasks]


def _frames(coroutine: Any) -> list[Any]:
    frames: list[Any] = []
    while len(frames) < _DEEPEST:
        kind = {"coroutine": "cr", "generator": "gi"}.get(type(coroutine).__name__)
        if not kind or not getattr(coroutine, f"{kind}_frame"):
            break
        frames.append(getattr(coroutine, f"{kind}_frame"))
        coroutine = coroutine.cr_await if kind == "cr" else coroutine.gi_yieldfrom
    return frames


def _awaits(coroutine: Any) -> list[tuple[str, str, int]]:
    return [(f.f_code.co_name, f.f_code.co_filename, f.f_lineno) for f in _frames(coroutine)[::-1]]
