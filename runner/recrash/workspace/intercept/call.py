"""One stopped system call, with what its arguments point to."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass

_LONGEST_PATH, _MOST_LINKS = 4096, 40
_CURRENT_FOLDER = -100  # AT_FDCWD


@dataclass(slots=True)
class Call:
    """A system call that a thread is stopped in.

    Its methods raise PermissionError for a process that may not be looked into.
    """

    thread: int
    name: str
    arguments: tuple[int, ...]

    def integer(self, index: int) -> int:
        """Return an argument as a C `int`."""
        return (self.arguments[index] + 2**31) % 2**32 - 2**31

    def read(self, address: int, size: int) -> bytes:
        """Read the process's memory, as far as it is mapped."""
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            return b""
        finally:
            os.close(memory)

    def text(self, index: int) -> str:
        return os.fsdecode(self.read(self.arguments[index], _LONGEST_PATH).partition(b"\0")[0])

    def descriptor(self, index: int) -> str:
        """Return the path in /proc of the file descriptor that is the argument at this index."""
        number = self.integer(index)
        return f"/proc/{self.thread}/" + ("cwd" if number == _CURRENT_FOLDER else f"fd/{number}")

    def absolute(self, path: str, folder: int | None = None) -> str:
        """Return a path that the call names, made absolute.

        `folder` is the argument that a relative path starts from, if the call has one.
        """
        if path.startswith("/"):
            return path
        start = f"/proc/{self.thread}/cwd" if folder is None else self.descriptor(folder)
        return f"{os.readlink(start)}/{path}" if path else start

    def path_through_proc(self, path: str) -> str:
        """Return a path through /proc to what the process sees at `path`, which has no links."""
        return f"/proc/{self.thread}/root{path}"

    def resolve(
        self,
        path: str,
        follows_last: bool = True,
        replace_link: Callable[[str, str, bool], bool] = lambda *_: False,
    ) -> str:
        """Return an absolute path with its links resolved as the process would follow them.

        `replace_link(link, target, is_last)` may replace a link, and returns whether it did.
        """
        done, links, rest = "", 0, [part for part in reversed(path.split("/")) if part]
        follows_last = follows_last or path.endswith("/")
        while rest:
            name = rest.pop()
            if name in (".", ".."):
                done = done if name == "." else done.rpartition("/")[0]
                continue
            is_self = done == "/proc" and name in ("self", "thread-self")
            here = f"{done}/{self.thread if is_self else name}"
            target = _link_target(self.path_through_proc(here))
            if not target or replace_link(here, target, not rest) or not (rest or follows_last):
                done = here
            elif here.startswith("/proc/") and (target[0] != "/" or target.endswith("(deleted)")):
                done = here  # a pipe, or a file with no name
            elif (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            else:
                done = "" if target.startswith("/") else done
                rest += (part for part in reversed(target.split("/")) if part)
        return done or "/"


def _link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None
