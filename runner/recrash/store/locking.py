"""How a store keeps its writers apart, which depends on the file system that it is on."""

import contextlib
import os
import time
from enum import Enum
from pathlib import Path

from recrash.workspace.mounts import mount_of

MARK = ".network"  # in a store that has been used over a network. It holds a Locking's value.
_STALE_SECONDS = 600.0


class Locking(Enum):
    SHARED_MEMORY = "shared memory"  # SQLite's write-ahead log, which works on one machine only
    FILE_LOCKS = "file locks"  # its rollback journal
    LOCK_FOLDER = "lock folder"  # the same, where a file lock does not reach other machines


def locking_for(folder: Path) -> Locking:
    """Return the most careful locking that any machine has needed for this store.

    The choice is kept in the folder, because the file server itself sees only a local disk.
    """
    mount = mount_of(os.path.realpath(folder))
    needed = Locking.SHARED_MEMORY
    if mount.is_network:
        needed = Locking.FILE_LOCKS if mount.shares_locks else Locking.LOCK_FOLDER
    marked = Locking.SHARED_MEMORY
    with contextlib.suppress(OSError, ValueError):
        marked = Locking((folder / MARK).read_text())
    chosen = max(needed, marked, key=list(Locking).index)
    if chosen is not marked:
        with contextlib.suppress(OSError):
            (folder / MARK).write_text(chosen.value)
    return chosen


def remove_stale_lock(database: Path) -> None:
    """Remove a lock folder that is older than any transaction: a killed process left it."""
    with contextlib.suppress(OSError):
        lock = Path(f"{database}.lock")
        if time.time() - lock.stat().st_mtime > _STALE_SECONDS:
            lock.rmdir()
