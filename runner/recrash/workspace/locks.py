"""Locks on files. The kernel drops them however their holder dies, so none is ever stale.

filelock would not do: these are shared between readers, and handed down to programs that build.
"""

import os
from pathlib import Path
from typing import Self


class Lock:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1


def acquire(
    path: Path, *, shared: bool = False, wait: bool = False, create: bool = False
) -> Lock | None:
    """Lock a file, or return None if another process holds it or the file is gone.

    The file may be gone because a holder may remove what it has locked.
    """
    import fcntl  # Windows must get as far as being pointed to WSL

    flags = (os.O_RDONLY if shared and not create else os.O_RDWR) | (os.O_CREAT if create else 0)
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    try:
        lock = Lock(os.open(path, flags, 0o666))
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        fcntl.flock(lock.descriptor, mode)
        if os.path.samestat(os.fstat(lock.descriptor), os.stat(path)):
            return lock
    except (BlockingIOError, FileNotFoundError):
        pass
    except BaseException:
        lock.release()
        raise
    lock.release()
    return None
