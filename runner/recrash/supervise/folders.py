"""A supervisor's temporary folder, and the scratch folders in it."""

import contextlib
import os
import shutil
import stat
import tempfile

from recrash.envs.folders import remove_tree

ROOT_PREFIX = "recrash-attempts-"


def make_root() -> str:
    """The folder stays locked for as long as this process or a fork of it lives."""
    import fcntl

    root = os.path.realpath(tempfile.mkdtemp(prefix=ROOT_PREFIX))
    with contextlib.suppress(OSError):  # a file system without locks
        fcntl.flock(os.open(root, os.O_RDONLY), fcntl.LOCK_EX)
        os.mkdir(os.path.join(root, "locked"))
    return root


def remove_abandoned_roots() -> None:
    """Those whose guardian was killed too, or whose machine lost power."""
    import fcntl

    folder = tempfile.gettempdir()
    for root in (f"{folder}/{name}" for name in os.listdir(folder) if name.startswith(ROOT_PREFIX)):
        with contextlib.suppress(OSError):
            mark = os.lstat(f"{root}/locked")
            if mark.st_uid != os.getuid():
                continue
            lock = os.open(root, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(root)
            finally:
                os.close(lock)


def make_scratch(stage: str | None, scratch: str, leave_out: str | None = None) -> None:
    os.mkdir(scratch)
    if stage is None:
        return
    with os.scandir(stage) as entries:
        for entry in entries:
            copy = f"{scratch}/{entry.name}"
            if entry.is_symlink():
                os.symlink(os.readlink(entry), copy)
            elif entry.is_dir() and entry.name != leave_out:
                make_scratch(entry.path, copy, leave_out)
            elif entry.is_file():
                _copy_file(entry, copy)


def _copy_file(entry: os.DirEntry[str], copy: str) -> None:
    status = entry.stat()
    shutil.copyfile(entry.path, copy)
    os.chmod(copy, stat.S_IMODE(status.st_mode))
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))  # so that bytecode stays valid
