"""Knows whether other threads, processes or asyncio tasks may be running beside this one."""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    ResumeListener = Callable[[list[Any], bool], tuple[float, Callable[[], None]] | None]

tools: Any = None  # the helper sets it

_FIRST = "RECRASH_FIRST_PROCESS"
_IS_FIRST = os.environ.setdefault(_FIRST, str(os.getpid())) == str(os.getpid())
_PROCESS = os.getpid()
# A test may replace these with mocks.
_getpid, _waitid = os.getpid, getattr(os, "waitid", None)
_waiting: list[Callable[[], None]] = []
_resume_listeners: list[ResumeListener] = []
_has_children: list[bool] = []


def has_other_processes() -> bool:
    return bool(_has_children and _is_a_parent()) or not _IS_FIRST or _getpid() != _PROCESS


def _is_a_parent() -> bool:
    """Of a process that has not been waited for. Older Pythons on macOS cannot ask."""
    try:
        if _waitid:
            _waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def is_concurrent() -> bool:
    return bool(_thread._count()) or has_other_processes()


def when_concurrent(action: Callable[[], None]) -> None:
    """Acts just before the first thread or process starts. Until then nothing need be traced."""
    _waiting.append(action)
    if len(_waiting) == 1:
        os.register_at_fork(before=_before_a_process)
        tools.when_imported("threading", lambda m: _before(m.Thread, "start", begin))
        tools.when_imported("subprocess", lambda m: _before(m.Popen, "__init__", _before_a_process))
        tools.when_imported(
            "multiprocessing.process", lambda m: _before(m.BaseProcess, "start", _before_a_process)
        )
    if is_concurrent():
        begin()


def begin() -> None:
    for number, action in enumerate(_waiting):
        _waiting[number] = _nothing
        tools.aside(action)


def _nothing() -> None:
    pass


def _before_a_process() -> None:
    _has_children[:] = [True]
    begin()


def _before(owner: Any, name: str, action: Callable[[], None]) -> None:
    original = getattr(owner, name)

    def method(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        action()
        return original(*arguments, **keywords)

    setattr(
        owner,
        name,
        sys.modules["functools"].wraps(original)(method) if "functools" in sys.modules else method,
    )


def before_resuming(listener: ResumeListener) -> None:
    """Shows it where a task is awaiting, innermost first, each time that the task is to go on.

    It is also told whether another task of the loop woke it, and not a timer, a descriptor or a
    thread. It may return seconds for which other tasks are to run first, and what to call then.
    """
    _resume_listeners.append(listener)
    if len(_resume_listeners) == 1:
        tools.when_imported("asyncio", _watch_tasks)


def _watch_tasks(asyncio: Any) -> None:
    run = asyncio.Handle._run
    by_tasks: set[int] = set()  # the ids of the handles that a task's step has set in train

    def run_and_mark(handle: Any, marks: bool) -> None:
        __tracebackhide__ = True
        ready: Any = getattr(handle._loop, "_ready", ())
        before = len(ready)
        run(handle)
        if marks:
            by_tasks.update([id(ready[number]) for number in range(before, len(ready))])

    def _run(handle: Any) -> None:
        task = getattr(handle._callback, "__self__", None)
        is_step, is_by_a_task = isinstance(task, asyncio.Task), id(handle) in by_tasks
        by_tasks.discard(id(handle))
        delay = tools.aside(_delay_for, task, is_by_a_task) if is_step else None
        if not delay:
            run_and_mark(handle, is_step or is_by_a_task)
            return

        def resume() -> None:
            delay[1]()
            run_and_mark(handle, True)

        handle._loop.call_later(delay[0], resume)

    asyncio.Handle._run = _run


def _delay_for(task: Any, is_by_a_task: bool) -> Any:
    frames = _awaiting(task._coro)
    is_by_a_task = is_by_a_task and not _stands_for_a_wait(frames, task._loop)
    answers = [listener(frames, is_by_a_task) for listener in _resume_listeners] if frames else []
    return next(filter(None, answers), None)


def _stands_for_a_wait(frames: list[Any], loop: Any) -> bool:
    """Whether a program's own `sleep(0)` is all that is ready: only outside events can pass it.

    A script writes that where real work would wait. A test means by it one turn of the loop.
    """
    is_sleep = len(frames) > 1 and frames[0].f_code.co_name == "sleep"
    is_own = is_sleep and tools.is_own(frames[1].f_code.co_filename)
    is_a_test = "_pytest" in sys.modules or "unittest" in sys.modules
    return is_own and not (is_a_test or getattr(loop, "_ready", True))


def _awaiting(coroutine: Any) -> list[Any]:
    """None for a task that has not begun: tasks do start in the order that they were made."""
    frames = []
    while getattr(coroutine, "cr_await", None) is not None:
        frames.append(coroutine.cr_frame)
        coroutine = coroutine.cr_await
    return frames[::-1]
