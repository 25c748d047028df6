"""Lets a hook see where a task is awaiting, and make that await take longer.

It knows the loops of asyncio, uvloop and trio, and so anyio's too.
"""

from __future__ import annotations

import _thread
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Delay = tuple[float, Callable[[], None]]
    ResumeListener = Callable[[list[Any], bool], Delay | None]

tools: Any = None  # the helper sets it

_sleep, _now = time.sleep, time.monotonic
_TURN = 0.0005  # seconds for which a delayed task of trio's leaves the loop idle
_listeners: list[ResumeListener] = []
_in_a_step: set[int] = set()  # threads that are running a task, or a callback it scheduled


def before_resuming(listener: ResumeListener) -> None:
    """Call `listener` with a task's frames, innermost first, each time the task is to resume.

    The listener is also told whether another task woke it, as opposed to a timer, a descriptor or a
    thread. It may return a delay in seconds, during which other tasks run, and a function to call
    when that ends.
    """
    _listeners.append(listener)
    if len(_listeners) == 1:
        tools.when_imported("asyncio", _watch_asyncio)
        tools.when_imported("uvloop", _watch_uvloop)
        tools.when_imported("trio._core._run", _watch_trio)


def has_other_tasks() -> bool:
    """Tell whether this thread's loop has several tasks. A trio loop always has."""
    asyncio: Any = sys.modules.get("asyncio")
    return not (asyncio and asyncio._get_running_loop()) or len(asyncio.all_tasks()) > 1


def _watch_asyncio(asyncio: Any) -> None:
    run = asyncio.Handle._run
    by_tasks: set[int] = set()  # the ids of the handles that a task's step has scheduled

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
        delay = tools.aside(_delay_for_asyncio, task, is_by_a_task) if is_step else None
        if not delay:
            run_and_mark(handle, is_step or is_by_a_task)
            return

        def resume() -> None:
            delay[1]()
            run_and_mark(handle, True)

        handle._loop.call_later(delay[0], resume)

    asyncio.Handle._run = _run


def _watch_uvloop(uvloop: Any) -> None:
    """Wrap uvloop's `call_soon`, which tasks look up by name, since its handles are compiled."""
    call_soon, task_kind = uvloop.Loop.call_soon, sys.modules["asyncio"].Task

    def marking(marks: bool, callback: Any, *arguments: Any) -> None:
        __tracebackhide__ = True
        _in_a_step.update([_thread.get_ident()] * marks)
        try:
            callback(*arguments)
        finally:
            _in_a_step.discard(_thread.get_ident())

    def soon(loop: Any, callback: Any, *arguments: Any, context: Any = None) -> Any:
        __tracebackhide__ = True
        task, is_by_a_task = getattr(callback, "__self__", None), _thread.get_ident() in _in_a_step
        if not isinstance(task, task_kind):
            return call_soon(loop, marking, is_by_a_task, callback, *arguments, context=context)

        def step() -> None:
            __tracebackhide__ = True
            delay = tools.aside(_delay_for_asyncio, task, is_by_a_task)
            if not delay:
                marking(True, callback, *arguments)
                return

            def resume() -> None:
                __tracebackhide__ = True
                delay[1]()
                marking(True, callback, *arguments)

            loop.call_later(delay[0], resume, context=context)

        return call_soon(loop, step, context=context)

    uvloop.Loop.call_soon = soon


def _watch_trio(core: Any) -> None:
    """Wrap trio's scheduler, so that a delayed task skips its turns until it is due."""
    reschedule = core.Runner.reschedule
    delayed: dict[Any, tuple[float, Callable[[], None], Any, Any]] = {}

    def give_up_the_turn(_: Any) -> Any:
        _sleep(_TURN)
        return core.CancelShieldedCheckpoint

    def reschedule_or_delay(runner: Any, task: Any, *arguments: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        reschedule(runner, task, *arguments, **keywords)
        is_by_a_task = hasattr(core.GLOBAL_RUN_CONTEXT, "task")
        is_asked = task not in delayed and task is not runner.init_task
        delay = tools.aside(_delay_for, _awaiting(task.coro), is_by_a_task) if is_asked else None
        if delay:
            delayed[task] = _now() + delay[0], delay[1], task._next_send_fn, task._next_send
        if task in delayed and _now() < delayed[task][0]:
            task._next_send_fn = give_up_the_turn
        elif task in delayed:
            _, end, task._next_send_fn, task._next_send = delayed.pop(task)
            end()

    core.Runner.reschedule = reschedule_or_delay


def _delay_for_asyncio(task: Any, is_by_a_task: bool) -> Delay | None:
    frames = _awaiting(task._coro)
    return _delay_for(frames, is_by_a_task and not _stands_for_a_wait(frames, task._loop))


def _delay_for(frames: list[Any], is_by_a_task: bool) -> Delay | None:
    answers = [listener(frames, is_by_a_task) for listener in _listeners] if frames else []
    return next(filter(None, answers), None)


def _stands_for_a_wait(frames: list[Any], loop: Any) -> bool:
    """Tell whether a script's own `sleep(0)` is the only thing that is ready to run.

    Only outside events can then overtake it. A script writes `sleep(0)` where real work would wait,
    but a test means exactly one turn of the loop, so tests do not count.
    """
    is_sleep = len(frames) > 1 and frames[0].f_code.co_name == "sleep"
    is_own = is_sleep and tools.is_own(frames[1].f_code.co_filename)
    is_a_test = "_pytest" in sys.modules or "unittest" in sys.modules
    return is_own and not (is_a_test or getattr(loop, "_ready", True))


def _awaiting(coroutine: Any) -> list[Any]:
    """Return a coroutine's frames, innermost first.

    A task that has not begun has none, and so is never delayed: tasks do start in order.
    """
    frames = []
    while getattr(coroutine, "cr_await", None) is not None:
        frames.append(coroutine.cr_frame)
        coroutine = coroutine.cr_await
    return frames[::-1]
