"""Reports what other threads, tasks and processes do while one is paused, and what they share."""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_MOST_FRAMES = 12
_MOST_PAUSES = 24
_MOST_LINES = 3000  # of others, in one pause
_MOST_EVENTS = 200_000  # of each thread, which then runs at full speed
_VISITS_IN_OTHER_PROCESSES = (
    5  # another process cannot know of the pause, so it reports its first visits
)
_WAITS = ("/threading.py", "/multiprocessing/connection.py")  # where Python's timed waits end
_getpid = os.getpid


def install(_: object) -> None:
    concurrency, witness = tools.shared("concurrency"), _Witness()
    concurrency.when_concurrent(lambda: tools.tracer().trace_from_here(lambda: _Watcher(witness)))
    tools.shared("awaits").before_resuming(lambda *_: concurrency.begin())
    tools.pause_listeners.append(witness.begin_pause)
    os.register_at_fork(after_in_child=lambda: setattr(witness, "preparing", _thread.RLock()))


class _Pause:
    """The lines of the paused functions, by the state that they use."""

    def __init__(self, frames: list[Any], accesses: Any) -> None:
        is_task = frames[0].f_back is None and frames[0].f_code.co_flags & 0x80
        self.thread = None if is_task else _thread.get_ident()
        self.seen: set[tuple[Any, int]] = set()
        self.read: set[tuple[int, str]] = set()
        self.users: dict[tuple[int, str], list[tuple[int, Any, int, str, int]]] = {}
        for depth, frame in enumerate(frames):
            for line in accesses.lines_of(frame.f_code):
                for key, (name, use, reads) in accesses.accesses(frame, line).items():
                    self.read.update([key] * reads)
                    self.users.setdefault(key, []).append((depth, frame.f_code, line, name, use))


class _Witness:
    def __init__(self) -> None:
        self.sites, self._accesses = tools.shared("sites"), tools.shared("accesses")
        self.pauses: list[_Pause] = []
        # Other threads wait on this lock, or they would run past before the pause began. It is
        # reentrant because a task's own thread is traced while it holds the lock.
        self.preparing: Any = _thread.RLock()
        self._count = 0
        self._told: set[Any] = set()

    def begin_pause(self, frames: list[Any], seconds: float) -> Callable[[], None]:
        self._count += 1
        kept = [f for f in frames if self.sites.can_hold_a_site(f.f_code.co_filename)]
        if self._count > _MOST_PAUSES or not kept:
            return lambda: None
        with self.preparing:
            pause = self._prepared(kept[:_MOST_FRAMES], seconds)
            self.pauses.append(pause)
        return lambda: self.pauses.remove(pause)

    def _prepared(self, frames: list[Any], seconds: float) -> _Pause:
        pause = _Pause(frames, self._accesses)
        is_task = pause.thread is None
        name = f"the task of {frames[-1].f_code.co_name}" if is_task else _name_of_this_thread()
        for depth, frame in enumerate(frames):
            details = {"depth": depth, "who": str(_getpid()), "seconds": seconds, "value": name}
            rank = int(not tools.is_own(frame.f_code.co_filename))
            self.sites.report("paused", frame.f_code, frame.f_lineno, rank=rank, **details)
        return pause

    def on_line(self, frame: Any) -> None:
        place, here = (frame.f_code, frame.f_lineno), _thread.get_ident()
        for pause in list(self.pauses):
            if pause.thread == here or place in pause.seen or len(pause.seen) > _MOST_LINES:
                continue
            pause.seen.add(place)
            if len(pause.seen) <= 20 and not self.sites.is_standard(place[0].co_filename):
                self.sites.report("meanwhile", *place)
            for key, (_, use, reads) in self._accesses.accesses(frame, frame.f_lineno).items():
                if reads or key in pause.read:  # state that both sides only write cannot matter
                    self._report_users(pause.users.get(key, []), use, place)

    def _report_users(self, users: list[Any], their_use: int, theirs: tuple[Any, int]) -> None:
        """Report the paused lines that share state with another line, each with a rank.

        The rank is 3 if one of the two lines writes, 2 if another line of the paused function does,
        and 1 if the state is a lock.
        """
        write = self._accesses.WRITE
        written_in = {code for _, code, _, _, use in users if use == write}
        for depth, code, line, name, use in users:
            rank = 3 if write in (use, their_use) else 2 if code in written_in else use
            if rank and (code, line, rank, theirs) not in self._told:
                self._told.add((code, line, rank, theirs))
                details = {"depth": depth, "rank": rank, "value": name}
                self.sites.report(
                    "shared", code, line, other=self.sites.described(*theirs), **details
                )


def _name_of_this_thread() -> str:
    thread = sys.modules["threading"].current_thread() if "threading" in sys.modules else None
    is_main = not thread or thread.name == "MainThread"
    name = "the main thread" if is_main or not thread else f"the thread {thread.name}"
    return name if tools.shared("concurrency").is_first_process() else f"{name} of a child process"


class _Watcher:
    def __init__(self, witness: _Witness) -> None:
        self.is_done, self._events = False, 0
        self._witness, self._sites = witness, witness.sites
        self._visits: dict[tuple[Any, int], int] = {}
        self._has_other_processes = tools.shared("concurrency").has_other_processes

    def wants(self, code: Any) -> bool:
        path = code.co_filename
        return self._has_waits(path) or bool(self._sites.can_hold_a_site(path))

    def _has_waits(self, path: str) -> bool:
        return path.endswith(_WAITS) and bool(self._sites.is_standard(path))

    def before_line(self, frame: Any) -> None:
        path, place = frame.f_code.co_filename, (frame.f_code, frame.f_lineno)
        self._events += 1
        self.is_done = self._events > _MOST_EVENTS
        if self._witness.preparing.acquire(timeout=1):
            self._witness.preparing.release()
        if self._witness.pauses and not self._has_waits(path):
            self._witness.on_line(frame)
        if tools.is_own(path) and self._has_other_processes():
            self._visits[place] = self._visits.get(place, 0) + 1
            if self._visits[place] <= _VISITS_IN_OTHER_PROCESSES:
                self._sites.report("elsewhere", *place, who=str(_getpid()))

    def on_return(self, frame: Any, value: Any) -> None:
        """Report a wait whose time ran out."""
        code = frame.f_code
        if code.co_name not in ("wait", "join") or not self._has_waits(code.co_filename):
            return
        names = frame.f_locals
        if not names.get("timeout") or (
            frame.f_back.f_code.co_name == "wait"
            and frame.f_back.f_code.co_filename == code.co_filename
        ):
            return
        has_expired = value in (False, []) if code.co_name == "wait" else names["self"].is_alive()
        caller = self._sites.caller(frame)
        if has_expired and caller:
            self._sites.report("expired", caller.f_code, caller.f_lineno)
