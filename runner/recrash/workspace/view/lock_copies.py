"""Makes the locks that other programs hold on real files hold in a view too.

A lock is on a file, and a view's file is another one. So before an attempt's call that takes or
tests a lock goes on, the view's file gets the locks that the real one has, for as long as it does.
"""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.interceptor import Policy
from recrash.workspace.intercept.seccomp import Trigger
from recrash.workspace.temporary import TemporaryFolder

_RANGE_COMMANDS = (5, 6, 7, 36, 37, 38)  # F_GETLK, F_SETLK, F_SETLKW, and their OFD forms
_RANGE = struct.Struct("hhqqi4x")
_END = 2**63
_PROBING = "0" * 16  # names the temporary folder in which all job slots take turns

_FLOCK, _FCNTL = Trigger("flock"), Trigger("fcntl", 1, one_of=_RANGE_COMMANDS)
_MANY_CALLS = 1000  # which cost an attempt some 30 ms

_Held = tuple[int, int, int]  # its kind, its start and its end


@dataclass
class _Copy:
    real: str
    is_ranged: bool  # by fcntl, and not by flock
    descriptor: int  # of the view's file
    held: tuple[_Held, ...] = ()


class LockCopies(Policy):
    """The policy that repeats other programs' locks on the view's files.

    `real_path` gives the real file behind a path in the view.
    """

    triggers: tuple[Trigger, ...] = (_FLOCK, _FCNTL)

    def __init__(self, real_path: Callable[[str], str]) -> None:
        self._real_path = real_path
        self._copies: dict[tuple[int, int, bool], _Copy] = {}
        self._repro, self._calls = "", 0  # to fcntl, in its latest attempt
        self._ranged: set[str] = set()  # the real files in which its attempts lock ranges

    def begin_attempt(self, repro: str) -> bool:
        """Choose the triggers for a new attempt, and return whether they have changed.

        SQLite locks several times for each query. So for a program that has proved to lock that
        often, the calls are stopped only if one of its files is locked when the attempt begins.
        """
        if repro != self._repro:
            self._repro, self._calls, self._ranged = repro, 0, set()
        is_busy, before = self._calls >= _MANY_CALLS, self.triggers
        self._calls *= is_busy
        is_free = is_busy and not any(_locks_on(path, True) for path in list(self._ranged))
        self.triggers = (_FLOCK,) if is_free else (_FLOCK, _FCNTL)
        return self.triggers != before

    def decide(self, call: Call) -> int | None:
        opened, is_ranged = call.descriptor(0), call.name == "fcntl"
        real = self._real_path(os.readlink(opened))
        self._calls += is_ranged
        if not (os.path.isfile(real) or os.path.isdir(real)) or os.path.samefile(real, opened):
            return None
        self._ranged.update([real] * is_ranged)
        status = os.stat(opened)
        key = (status.st_dev, status.st_ino, is_ranged)
        held = _locks_on(real, is_ranged)
        if held and key not in self._copies:
            mode = os.O_RDWR if is_ranged and os.access(opened, os.W_OK) else os.O_RDONLY
            self._copies[key] = _Copy(real, is_ranged, os.open(opened, mode))
        if key in self._copies:
            self._update(key, held)
        return None

    def tick(self) -> bool:
        for key, copy in list(self._copies.items()):
            self._update(key, _locks_on(copy.real, copy.is_ranged))
        return bool(self._copies)

    def _update(self, key: tuple[int, int, bool], held: tuple[_Held, ...]) -> None:
        import fcntl

        copy = self._copies[key]
        if not held:
            os.close(self._copies.pop(key).descriptor)
            return
        released = [(fcntl.F_UNLCK, start, end) for _, start, end in set(copy.held) - set(held)]
        for kind, start, end in (*released * copy.is_ranged, *held):
            with contextlib.suppress(OSError):  # an attempt had it first
                if copy.is_ranged:
                    fcntl.fcntl(copy.descriptor, fcntl.F_OFD_SETLK, _range(kind, start, end))
                else:
                    fcntl.flock(copy.descriptor, kind | fcntl.LOCK_NB)
        copy.held = held


def _locks_on(path: str, is_ranged: bool) -> tuple[_Held, ...]:
    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return ()
    try:
        return tuple(_ranges_held(file) if is_ranged else _whole_file_held(file))
    except OSError:
        return ()
    finally:
        os.close(file)


def _ranges_held(file: int) -> Iterator[_Held]:
    import fcntl

    unknown = [(0, _END)]
    for start, end in unknown:
        answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _range(fcntl.F_WRLCK, start, end))
        kind, _, first, length, _ = _RANGE.unpack(answer)
        if kind != fcntl.F_UNLCK:
            yield kind, first, (last := first + length if length else _END)
            unknown += ((a, b) for a, b in ((start, first), (last, end)) if a < b)


def _whole_file_held(file: int) -> Iterator[_Held]:
    """Yield the flock that another program holds on a file, if any.

    flock cannot be asked, only tried. Two slots that tried at once would see each other.
    """
    import fcntl

    with contextlib.closing(TemporaryFolder(_PROBING)) as folder, folder.turn("flock"):
        for tried, held in ((fcntl.LOCK_SH, fcntl.LOCK_EX), (fcntl.LOCK_EX, fcntl.LOCK_SH)):
            try:
                fcntl.flock(file, tried | fcntl.LOCK_NB)
                fcntl.flock(file, fcntl.LOCK_UN)
            except BlockingIOError:
                yield held, 0, _END
                return


def _range(kind: int, start: int, end: int) -> bytes:
    return _RANGE.pack(kind, os.SEEK_SET, start, 0 if end == _END else end - start, 0)
