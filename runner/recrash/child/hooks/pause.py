"""Makes threads and asyncio tasks wait at the given lines.

An entry is a site's name, perhaps with a way of waiting after it. Or it is a length such as `60ms`,
or `singly`, with which nothing pauses while something else is paused, or such as `from visit 2`.
With `outside events`, an await takes longer only if a timer, a descriptor or a thread ends it.
With `others first`, the main thread naps before each line of a test or a script.
The ways `stalls` and `holds others` are in shared/stalls.py.
"""

from __future__ import annotations

import _thread
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_FIRST_VISITS, _LAST_VISIT = 5, 128  # between them, a pause comes at each power of two
_LONGEST = 0.014  # seconds
_MOST_IN_ALL, _MOST_IF_LONG = 1.2, 2.0  # or a long list of lines would look like a hang
_MOST_UNEVEN = 0.05
_LONGEST_TURN = 0.5  # a line that takes longer may be waiting for the thread that waits for it
_TOGETHER, _IN_TURN, _SINGLY, _FROM = " together", " in turn", "singly", "from visit "
_OTHERS_FIRST, _NAP, _MOST_NAPS = "others first", 0.002, 100
_OUTSIDE, _ONCE = "outside events", (" stalls", " holds others")
# A test may mock these, or forbid them in an event loop.
_sleep, _urandom, _now = time.sleep, os.urandom, time.monotonic
_Lock, _acquire = _thread.allocate_lock, _thread.LockType.acquire


def install(entries: tuple[str, ...]) -> None:
    once = tuple(entry for entry in entries if entry.endswith(_ONCE))
    concurrency, plan = tools.shared("concurrency"), _Plan(tuple(set(entries).difference(once)))
    if once:
        tools.shared("stalls").install(once, plan.longest, plan.skipped + 1)
    if _OTHERS_FIRST in entries and plan.longest:
        tools.tracer().trace_main_thread(_Napper())
    if not plan.lines.has_any:
        return
    concurrency.when_concurrent(lambda: tools.tracer().trace_from_here(lambda: _Pauser(plan)))
    tools.shared("awaits").before_resuming(_Pauser(plan).before_resuming)
    os.register_at_fork(after_in_child=plan.start_anew)


class _Plan:
    """The settings and the state of the pauses, which all threads share."""

    def __init__(self, entries: tuple[str, ...]) -> None:
        self.longest = next((int(e[:-2]) / 1000 for e in entries if e.endswith("ms")), _LONGEST)
        self.lines = tools.shared("named_lines").NamedLines(entries, is_quiet=not self.longest)
        self._singly, self.only_outside = _SINGLY in entries, _OUTSIDE in entries
        self.skipped = next((int(e[len(_FROM) :]) - 1 for e in entries if e.startswith(_FROM)), 0)
        self.start_anew()

    def start_anew(self) -> None:
        self.turn: Any = _thread.RLock()
        self.too_slow: set[str] = set()
        self._waiter: list[Any] = []
        self._paused, self._until = 0.0, 0.0

    @property
    def is_taken(self) -> bool:
        return self._singly and _now() < self._until

    def length(self) -> float:
        """Return the next pause's length, or 0 once the limit on all pauses is reached.

        Lengths are uneven, to separate the threads. Pauses that overlap count once toward the
        limit.
        """
        if self._paused > max(_MOST_IN_ALL, min(8 * self.longest, _MOST_IF_LONG)):
            return 0.0
        less = min(0.7 * self.longest, _MOST_UNEVEN) * _urandom(1)[0] / 255
        seconds, now = self.longest - less, _now()
        if tools.pause_listeners:  # which slow the other threads down
            seconds += min(2 * seconds, 0.5)
        self._paused += max(0.0, now + seconds - max(now, self._until))
        self._until = max(self._until, now + seconds)
        return seconds

    def meet(self, seconds: float) -> None:
        """Release a thread that is waiting here, or else wait for one to arrive."""
        own = _Lock()
        try:
            self._waiter.pop().release()
        except IndexError:
            _acquire(own)
            self._waiter.append(own)
            if not _acquire(own, timeout=seconds):
                self._waiter[:] = [lock for lock in self._waiter if lock is not own]


class _Napper:
    def __init__(self) -> None:
        self.is_done, self._naps = False, 0
        self.wants = tools.shared("sites").is_outermost
        self._is_concurrent = tools.shared("concurrency").is_concurrent

    def before_line(self, frame: Any) -> None:
        if self._is_concurrent():
            self._naps += 1
            self.is_done = self._naps >= _MOST_NAPS
            _sleep(_NAP)


class _Pauser:
    is_done = False

    def __init__(self, plan: _Plan) -> None:
        self._plan = plan
        self._visits: dict[str, int] = {}
        self._entries: dict[int, tuple[Any, list[str]]] = {}  # by the id of their code
        self._has_turn: list[Any] = []  # the frames whose lines hold it
        self._is_concurrent = tools.shared("concurrency").is_concurrent

    def wants(self, code: Any) -> bool:
        """Tell whether code has lines with pauses left, so that a hot loop regains its speed."""
        if id(code) not in self._entries:
            self._entries[id(code)] = code, self._plan.lines.in_code(code)
        return any(self._visits.get(e, 0) < _LAST_VISIT for e in self._entries[id(code)][1])

    def on_return(self, frame: Any, value: Any) -> None:
        if self._has_turn and self._has_turn[-1][0] is frame:
            self._has_turn.pop()[1].release()

    def before_line(self, frame: Any) -> None:
        self.on_return(frame, None)
        plan = self._plan
        entry = plan.lines.at(frame)
        if not (entry and self._is_concurrent()) or entry in plan.too_slow:
            return
        plan.lines.reached(entry)
        if entry.endswith(_IN_TURN):
            if plan.turn.acquire(timeout=_LONGEST_TURN):
                self._has_turn.append((frame, plan.turn))
            else:
                plan.too_slow.add(entry)
        elif self._is_due(entry):
            self._pause(frame, plan.meet if entry.endswith(_TOGETHER) else _sleep)

    def _is_due(self, entry: str) -> bool:
        visit = self._visits.get(entry, 0) + 1 - self._plan.skipped
        if visit > 0 and self._plan.is_taken:
            return False
        self._visits[entry] = self._visits.get(entry, 0) + 1
        is_early = 0 < visit <= _FIRST_VISITS
        return is_early or (0 < visit <= _LAST_VISIT and not visit & (visit - 1))

    def _pause(self, frame: Any, wait: Callable[[float], None]) -> None:
        seconds = self._plan.length()
        end = tools.announce_pause(frame, seconds)
        if self._plan.longest:  # even a wait of no length would let other threads run
            wait(seconds)
        end()

    def before_resuming(
        self, frames: list[Any], is_by_a_task: bool
    ) -> tuple[float, Callable[[], None]] | None:
        """Return a delay for an await at a named line, during which the loop runs other tasks."""
        if not self._plan.longest or (is_by_a_task and self._plan.only_outside):
            return None
        for number, frame in enumerate(frames):
            entry = self._plan.lines.at(frame)
            if entry and not entry.endswith((_TOGETHER, _IN_TURN)):
                self._plan.lines.reached(entry)
                if not self._is_due(entry):
                    return None
                seconds = self._plan.length()
                return seconds, tools.announce_pause(frames[number:], seconds)
        return None
