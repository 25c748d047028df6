"""The files that a process is in the middle of writing."""

import contextlib
import os
import stat

from recrash.system import read_proc, status_field
from recrash.workspace.paths import is_frameworks_own

_MOST_DESCRIPTORS = 256
_STANDARD_STREAMS = 3


def files_being_written(pid: int) -> list[str]:
    """Return the regular files that a process has open only to write, and not to append."""
    found = []
    with contextlib.suppress(OSError):
        numbers = sorted(map(int, os.listdir(f"/proc/{pid}/fd")))
        for number in (n for n in numbers[:_MOST_DESCRIPTORS] if n >= _STANDARD_STREAMS):
            flags = int(status_field(read_proc(f"{pid}/fdinfo/{number}"), b"flags"), 8)
            if flags & os.O_ACCMODE == os.O_WRONLY and not flags & os.O_APPEND:
                status = os.stat(link := f"/proc/{pid}/fd/{number}")
                found += [os.readlink(link)] * (
                    stat.S_ISREG(status.st_mode) and status.st_nlink > 0
                )
    return [path for path in found if not is_frameworks_own(path)]
