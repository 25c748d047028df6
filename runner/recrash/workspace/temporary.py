"""Temporary folders that do not pile up, however their users die."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recrash.model.patterns import regex
from recrash.system import system
from recrash.workspace.folders import remove_tree
from recrash.workspace.locks import Lock, acquire
from recrash.workspace.mounts import VIEW_SOURCE, mount_of

_NAME = regex(r"recrash-\d+-[0-9a-f]{16,}")
_IN_USE = "in-use.lock"


class TemporaryFolder:
    """A temporary folder that is shared by the processes of one user that give the same name.

    The last of them removes it. If they are killed, the next run does. A name is 16 or more
    hexadecimal digits.
    """

    def __init__(self, name: str | None = None) -> None:
        self.path = _path(name or os.urandom(8).hex())
        self._lock = self._join()

    @contextlib.contextmanager
    def turn(self, name: str) -> Iterator[Path]:
        """Lock a folder inside this one and yield it, waiting while another process has it."""
        lock = acquire(self.path / f"{name}.lock", create=True, wait=True)
        with lock or contextlib.nullcontext():
            (self.path / name).mkdir(exist_ok=True)
            yield self.path / name

    def close(self) -> None:
        self._lock.release()
        _remove_if_unused(self.path)

    def _join(self) -> Lock:
        while True:  # It may be removed between any two of these lines.
            with contextlib.suppress(FileExistsError):
                self.path.mkdir(stat.S_IRWXU)
            with contextlib.suppress(FileNotFoundError):
                if not _is_ours(self.path):
                    raise PermissionError(f"{self.path} belongs to someone else")
                if lock := acquire(self.path / _IN_USE, shared=True, wait=True, create=True):
                    return lock


def remove_abandoned() -> None:
    """Remove the temporary folders whose users were killed, or whose machine lost power."""
    parent = _parent()
    names = list(filter(_NAME.fullmatch, os.listdir(parent)))
    # Inside a view, the locks of the run that made the view cannot be seen.
    if names and not (system() == "linux" and mount_of(str(parent)).source == VIEW_SOURCE):
        for name in names:
            _remove_if_unused(parent / name)


def _path(name: str) -> Path:
    return _parent() / f"recrash-{os.getuid()}-{name}"


def _parent() -> Path:
    """Return the folder that temporary folders are made in.

    An attempt's TMPDIR lies below it. Below macOS's usual one, a socket's path would be too long.
    """
    usual = tempfile.gettempdir()
    return Path("/tmp" if system() == "macos" and "/var/folders/" in usual else usual).resolve()


def _is_ours(folder: Path) -> bool:
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and os.getuid() == found.st_uid


def _remove_if_unused(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if _is_ours(folder) and (lock := acquire(folder / _IN_USE, create=True)):
            with lock:
                # Rename it first, or another process could join it while it is being emptied.
                remove_tree(folder.rename(_path(os.urandom(8).hex())))
