"""Where the cache is, and copying and removing folders."""

import contextlib
import itertools
import os
import shutil
import stat
from pathlib import Path

from recrash.system import libc

_EXCHANGE = 2
_SPARE_BYTES = 64 * 2**20
_MOST_COPIED_FILES = 100_000


def cache_folder() -> Path:
    if chosen := os.environ.get("RECRASH_CACHE"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("recrash").absolute()


def remove_tree(folder: str | Path) -> None:
    """Remove a file or folder, even if it is unreadable or nested deeper than a path can name."""
    if not os.access(folder, os.F_OK, follow_symlinks=False):
        return
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(folder) if stat.S_ISDIR(os.lstat(folder).st_mode) else os.unlink(folder)
        return
    if os.path.lexists(folder):
        import subprocess

        if not os.path.islink(folder):
            subprocess.run(["chmod", "-R", "u+rwx", folder], stderr=subprocess.DEVNULL)
        subprocess.run(["rm", "-rf", folder], stderr=subprocess.DEVNULL)


def copy_file(source: str, copy: str, more_rights: int = 0) -> None:
    """Copy a file with its mode, and with its times so that bytecode stays valid."""
    status = os.stat(source)
    shutil.copyfile(source, copy)
    os.chmod(copy, status.st_mode & 0o777 | more_rights)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def exchange(new: str, old: str) -> None:
    """Move `new` to the path `old` atomically, even a folder over a link. This needs Linux."""
    import ctypes

    here, call = -100, {"x86_64": 316}.get(os.uname().machine, 276)  # renameat2
    if libc().syscall(call, here, os.fsencode(new), here, os.fsencode(old), _EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), old)
    os.unlink(new)


def copy_folder(source: str | None, copy: str, leave_out: str | None = None) -> None:
    """Copy a folder, keeping links as links. With no source, make an empty folder."""
    os.mkdir(copy)
    if source is None:
        return
    with os.scandir(source) as entries:
        for entry in entries:
            inner = f"{copy}/{entry.name}"
            if entry.is_symlink():
                os.symlink(os.readlink(entry), inner)
            elif entry.is_dir() and entry.name != leave_out:
                copy_folder(entry.path, inner, leave_out)
            elif entry.is_file():
                copy_file(entry.path, inner)


def has_room_for(path: str, folder: str) -> bool:
    """Tell whether a copy of `path` would take less than half of the free space in `folder`."""
    inner = (f"{top}/{name}" for top, _, names in os.walk(path) for name in names)
    paths = [path, *itertools.islice(inner, _MOST_COPIED_FILES)]
    size = sum(os.lstat(each).st_size for each in paths)
    return len(paths) <= _MOST_COPIED_FILES and 2 * size < shutil.disk_usage(folder).free


def is_full(folder: str) -> bool:
    return shutil.disk_usage(folder).free < _SPARE_BYTES


def make_results_folder(folder: Path) -> None:
    """Create a folder that only this user can read and git ignores, unless it exists."""
    if not folder.exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
