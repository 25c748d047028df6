"""Ways to tell which lines made what a program holds.

Each one's `measure` gives a total, and amounts by (own line, innermost line, depth). A line is a
path and a number, and the innermost is the first outside the standard library.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable

tools: Any = None  # the helper sets it

_FRAMES = 80
_LONGEST_LOAD = 5.0  # seconds; until then, a line that has run only once is taken to load data
_MOST_AT_ONCE = 64  # descriptors that one line opens


def _holder(lines: Iterable[tuple[str, int]]) -> Any:
    """Return the key to charge for a stack, or None if an import or recrash made the thing.

    `lines` is the stack, innermost first.
    """
    sites, inner = tools.shared("sites"), None
    for line in lines:
        if line[0].startswith("<frozen importlib") or line[0].endswith("/hooks/held.py"):
            return None
        if sites.can_hold_a_site(line[0]) and not sites.is_standard(line[0]):
            inner = inner or line
            if tools.is_own(line[0]):
                return line, inner, 0
    return inner and (inner, inner, 0)


def _holder_of(frame: Any) -> Any:
    lines = []
    while frame:
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return _holder(lines)


def _counted(holders: Iterable[Any]) -> tuple[int, dict[Any, int]]:
    held: dict[Any, int] = {}
    for holder in filter(None, holders):
        held[holder] = held.get(holder, 0) + 1
    return sum(held.values()), held


class Objects:
    """Python's objects, and the buffers that NumPy reports to tracemalloc."""

    def __init__(self) -> None:
        self._tracer: Any = __import__("_tracemalloc")
        self._calls = 0

    def measure(self) -> tuple[int, dict[Any, int]]:
        self._calls += 1
        if self._calls > 1 and not self._tracer.is_tracing():  # the imports seem to be over
            self._tracer.start(_FRAMES)
        stacks: dict[int, list[Any]] = {}
        for trace in self._tracer._get_traces():
            stacks.setdefault(id(trace[2]), [trace[2], 0])[1] += trace[1]
        held: dict[Any, int] = {}
        for stack, size in stacks.values():
            holder = _holder(stack)
            if holder:
                held[holder] = held.get(holder, 0) + size
        return sum(held.values()), held


class Threads:
    def __init__(self) -> None:
        self._started: list[tuple[Any, Any]] = []
        tools.when_imported("threading", self._watch)

    def _watch(self, threading: Any) -> None:
        real_start = threading.Thread.start

        def start(thread: Any) -> None:
            __tracebackhide__ = True
            real_start(thread)
            self._started.append((thread, _holder_of(sys._getframe(1))))

        threading.Thread.start = start

    def measure(self) -> tuple[int, dict[Any, int]]:
        known = len(self._started)
        self._started[:known] = [each for each in self._started[:known] if each[0].is_alive()]
        return _counted(holder for _, holder in self._started[:])


class _OwnLines:
    is_done = False

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))


class Descriptors(_OwnLines):
    """A count of open descriptors by the line that opened them.

    A new descriptor takes the lowest free number, so watching that number finds native ones too.
    """

    def __init__(self) -> None:
        self._made: dict[int, tuple[int | None, Any]] = {}  # with its inode
        self._sites = tools.shared("sites")  # now, since loading it opens a file
        self._lowest, self._running = _lowest_free(), None
        tools.tracer().trace_from_here(lambda: self)
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_audit)

    def _on_audit(self, event: str, arguments: Any) -> None:
        if event in ("open", "socket.__new__"):
            self._note(_holder_of(sys._getframe().f_back))

    def before_line(self, frame: Any) -> None:
        line = frame.f_code.co_filename, frame.f_lineno
        self._sites.described_line(*line)  # later there may be no way to read its text
        self._note((line, line, 0))

    def _note(self, upcoming: Any) -> None:
        lowest = _lowest_free()
        self._made.pop(lowest, None)
        for number in range(self._lowest, min(lowest, self._lowest + _MOST_AT_ONCE)):
            inode = _inode(number)
            if number == self._lowest or self._made.get(number, (inode,))[0] != inode:
                self._made[number] = inode, self._running
        self._lowest, self._running = lowest, upcoming

    def measure(self) -> tuple[int, dict[Any, int]]:
        made = list(self._made.items())
        return _counted(holder for number, (inode, holder) in made if _inode(number) == inode)


def _lowest_free() -> int:
    try:
        number = os.dup(1)
    except OSError:
        return -1
    os.close(number)
    return number


def _inode(number: int) -> int | None:
    try:
        return os.fstat(number).st_ino
    except OSError:
        return None


class Resident(_OwnLines):
    """The process's growth during each of the main thread's own lines, calls included."""

    def __init__(self) -> None:
        self._grown: dict[Any, int] = {}
        self._open: dict[int, tuple[Any, int]] = {}  # by frame: its line, and the size before it
        self._repeated: set[Any] = set()
        self._began = time.monotonic()
        self._page = os.sysconf("SC_PAGE_SIZE")
        self._reopen()
        os.register_at_fork(after_in_child=self._reopen)
        tools.tracer().trace_main_thread(self)

    def _reopen(self) -> None:
        self._file = os.open("/proc/self/statm", os.O_RDONLY)

    def _size(self) -> int:
        return int(os.pread(self._file, 64, 0).split()[1]) * self._page

    def before_line(self, frame: Any) -> None:
        size = self.on_return(frame, None)
        line = frame.f_code.co_filename, frame.f_lineno
        holder = line, line, len(self._open)
        self._open[id(frame)] = holder, size
        if holder in self._grown:
            self._repeated.add(holder)

    def on_return(self, frame: Any, value: Any) -> int:
        size = self._size()
        holder, before = self._open.pop(id(frame), (None, 0))
        if holder:
            self._grown[holder] = self._grown.get(holder, 0) + size - before
        return size

    def measure(self) -> tuple[int, dict[Any, int]]:
        size, held = self._size(), dict(self._grown)
        for holder, before in list(self._open.values()):
            held[holder] = held.get(holder, 0) + size - before
        if time.monotonic() - self._began < _LONGEST_LOAD:
            held = {holder: n for holder, n in held.items() if holder in self._repeated}
        text = tools.shared("sites").described_line
        imports = ("import ", "from ")
        return size, {h: n for h, n in held.items() if not text(*h[0])[3].startswith(imports)}
