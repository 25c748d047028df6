"""Gives each fork its own copy of what its parent has open, so that no fork affects another."""

from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK
_PIPE_BYTES = 1 << 20  # the most that a pipe holds


class Descriptors:
    """The parent's open descriptors, each with a way to copy it for a fork.

    Those in `own` are left out. `output` is the `stat` result of the parent's output.
    """

    def __init__(self, own: tuple[int, ...], output: os.stat_result) -> None:
        self.unshareable: list[str] = []  # the names of those that no fork can have a copy of
        self._outputs: list[int] = []
        self._renewals: list[Callable[[], None]] = []
        self._polls: list[Callable[[], None]] = []  # these watch the others, so they come last
        groups: dict[tuple[object, ...], list[int]] = {}
        for number in sorted(set(map(int, os.listdir("/proc/self/fd"))).difference(own)):
            try:
                status = os.fstat(number)
            except OSError:  # the descriptor that listed the folder
                continue
            if os.path.samestat(status, output):
                self._outputs.append(number)
            elif not stat.S_ISCHR(status.st_mode):
                key = _name(number), status.st_dev, status.st_ino
                groups.setdefault(key, []).append(number)
        self._sockets: list[list[int]] = []
        for numbers in groups.values():
            self._add(numbers)
        self._pair_sockets()

    def renew(self, output: int) -> None:
        """Replace each descriptor with a fork's own copy, and the parent's output with `output`."""
        _put(output, self._outputs)
        for renewal in (*self._renewals, *self._polls):
            renewal()

    def _add(self, numbers: list[int]) -> None:
        status, name = os.fstat(numbers[0]), _name(numbers[0])
        if stat.S_ISREG(status.st_mode) and not status.st_nlink:
            self._add_nameless(numbers)
        elif name.startswith("/") and stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR):
            for number in numbers:
                self._add_named(number, name)
        elif name.startswith("pipe:"):
            self._add_pipe(numbers)
        elif name.startswith("socket:"):
            self._sockets.append(numbers)
        elif name == "anon_inode:[eventpoll]":
            for number in numbers:
                self._add_poll(number)
        else:
            self.unshareable.append(name)

    def _add_nameless(self, numbers: list[int]) -> None:
        """Arrange to copy a file that has no name, such as one that pytest captures into."""
        with open(f"/proc/self/fd/{numbers[0]}", "rb") as file:
            content = file.read()
        offset = os.lseek(numbers[0], 0, os.SEEK_CUR)

        def renew() -> None:
            own = _nameless_file()
            os.write(own, content)
            os.lseek(own, offset, os.SEEK_SET)
            _put(own, numbers)

        self._renewals.append(renew)

    def _add_named(self, number: int, path: str) -> None:
        """Arrange to reopen a file by name, since the view that it was opened in may be gone."""
        flags, offset = _flags(number), int(_fdinfo(number)[0][1])

        def renew() -> None:
            try:
                own = os.open(path, flags)
            except FileNotFoundError:  # a script's parent made it in a view that is gone
                return
            os.lseek(own, offset, os.SEEK_SET)
            _put(own, [number])

        self._renewals.append(renew)

    def _add_pipe(self, numbers: list[int]) -> None:
        readers = [n for n in numbers if _flags(n) & os.O_ACCMODE == os.O_RDONLY]
        writers = [n for n in numbers if n not in readers]
        content = _drain(readers[0]) if readers else b""

        def renew() -> None:
            reader, writer = os.pipe()
            os.write(writer, content)
            _put(reader, readers)
            _put(writer, writers)

        self._renewals.append(renew)

    def _pair_sockets(self) -> None:
        """Find the socket pairs, which event loops use to wake themselves.

        Any other socket leads outside the process, and cannot be copied.
        """
        unnamed = [each for each in self._sockets if _is_unnamed_stream(each[0])]
        left = [each for each in self._sockets if each not in unnamed]
        pending = {each[0]: _drain(each[0]) for each in unnamed}
        while unnamed:
            ours = unnamed.pop()
            theirs = _peer_among(unnamed, ours[0])
            if theirs:
                unnamed.remove(theirs)
                self._add_pair((ours, theirs), pending)
            else:
                left.append(ours)
        self.unshareable += ["a socket"] * len(left)

    def _add_pair(self, ends: tuple[list[int], list[int]], pending: dict[int, bytes]) -> None:
        def renew() -> None:
            pair = [end.detach() for end in sys.modules["_socket"].socketpair()]
            for own, other in zip(pair, ends[::-1]):
                os.write(own, pending[other[0]])
            for own, numbers in zip(pair, ends):
                _put(own, numbers)

        self._renewals.append(renew)

    def _add_poll(self, number: int) -> None:
        watched = [(int(f[1]), int(f[3], 16), f[5]) for f in _fdinfo(number) if f[0] == "tfd:"]
        # Python's epoll stores the descriptor as an entry's data, and cannot store anything else.
        if "select" not in sys.modules or any(int(data[-8:], 16) != n for n, _, data in watched):
            self.unshareable.append("an event loop")
            return

        def renew() -> None:
            with sys.modules["select"].epoll() as own:
                for descriptor, events, _ in watched:
                    own.register(descriptor, events)
                _put(os.dup(own.fileno()), [number])

        self._polls.append(renew)


def _put(own: int, numbers: list[int]) -> None:
    """Duplicate `own` onto each of `numbers`, keeping their flags, and then close it."""
    for number in numbers:
        is_blocking = os.get_blocking(number)
        os.dup2(own, number, os.get_inheritable(number))
        os.set_blocking(number, is_blocking)
    os.close(own)


def _name(number: int) -> str:
    return os.readlink(f"/proc/self/fd/{number}")


def _fdinfo(number: int) -> list[list[str]]:
    """Return the words of each line of fdinfo. The offset comes first, then the flags."""
    with open(f"/proc/self/fdinfo/{number}", errors="replace") as file:
        return [line.split() for line in file]


def _flags(number: int) -> int:
    return int(_fdinfo(number)[1][1], 8) & _KEPT_FLAGS


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("recrash")
    with __import__("tempfile").TemporaryFile() as file:
        return os.dup(file.fileno())


def _drain(number: int) -> bytes:
    """Read what is available without blocking."""
    was_blocking = os.get_blocking(number)
    os.set_blocking(number, False)
    try:
        return os.read(number, _PIPE_BYTES)
    except BlockingIOError:
        return b""
    finally:
        os.set_blocking(number, was_blocking)


def _is_unnamed_stream(number: int) -> bool:
    low_level: Any = sys.modules.get("_socket")
    if not low_level:
        return False
    was_blocking = os.get_blocking(number)  # which a default timeout would change
    socket = low_level.socket(fileno=number)
    try:
        is_local = (socket.family, socket.type) == (low_level.AF_UNIX, low_level.SOCK_STREAM)
        return is_local and not socket.getsockname() and not socket.getpeername()
    except OSError:
        return False
    finally:
        os.set_blocking(socket.detach(), was_blocking)


def _peer_among(others: list[list[int]], number: int) -> list[int] | None:
    """Return the socket among `others` that receives a byte written to `number`."""
    if not others:
        return None
    try:
        os.write(number, b".")
    except OSError:
        return None
    return next((each for each in others if _drain(each[0])), None)
