"""The store's folder: who may read it, and the room that it keeps for pruning."""

import contextlib
import os
import stat
from pathlib import Path

_RESERVE, _RESERVE_BYTES = ".reserve", 2 * 2**20
_PRIVATE = ("recrash.db", "recrash.db-wal", "recrash.db-shm", "logs", ".bundles")


def keep_private(folder: Path) -> None:
    """Take away other users' access to the store's files.

    The group loses its access too, unless the folder was set up for a group to share.
    """
    shared = stat.S_ISGID | stat.S_IWGRP
    is_shared = folder.stat().st_mode & shared == shared
    others = stat.S_IRWXO | (0 if is_shared else stat.S_IRWXG)
    for path in (folder / name for name in _PRIVATE):
        with contextlib.suppress(OSError):  # it is not there, or is someone else's
            if (mode := stat.S_IMODE(path.stat().st_mode)) & others:
                path.chmod(mode & ~others)


def keep_reserve(folder: Path) -> None:
    """Keep a file that holds some disk space in reserve for `prune`.

    Even deleting rows takes room, which a full disk has only once this file is removed.
    """
    path = folder / _RESERVE
    with contextlib.suppress(OSError):
        if not path.exists() or path.stat().st_size < _RESERVE_BYTES:
            with path.open("wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)
                else:
                    file.write(os.urandom(_RESERVE_BYTES))


def use_reserve(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / _RESERVE).unlink()
