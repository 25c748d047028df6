"""Finds the core files of an attempt, wherever the system puts them. See core(5)."""

import contextlib
import glob
import math
import os
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from recrash.capture.core import Core
from recrash.model.patterns import regex
from recrash.system import read_proc

SYSTEMD_SECONDS = 10.0
FRESH_SECONDS = 2.0
_HANDED_OVER = ("|", "@")  # to a program, or to a socket
_FIELD = regex("%.?")
_ONE_OFF_FIELDS = frozenset(("%p", "%P", "%i", "%I", "%t"))
T = TypeVar("T")


def core_pattern() -> str:
    """Return the kernel's core pattern, with the pid that `kernel.core_uses_pid` appends."""
    pattern = os.fsdecode(read_proc("sys/kernel/core_pattern")).rstrip("\n")
    uses_pid = int(read_proc("sys/kernel/core_uses_pid") or 0)
    if uses_pid and not pattern.startswith(_HANDED_OVER) and "%p" not in _FIELD.findall(pattern):
        return f"{pattern}.%p"
    return pattern


def forbid_core_files() -> None:
    """Turn off core files for this process and those that it starts.

    A handler such as apport ignores a limit of 0, so with a handler the limit is set to 1.
    """
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (int(core_pattern()[:1] == "|" and most != 0), most))


def why_no_cores() -> str | None:
    pattern = core_pattern()
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        return "the hard limit on their size is 0"
    if not pattern:
        return "the system writes none"
    if pattern.startswith(_HANDED_OVER) and not _kept_by_systemd(pattern):
        return f"the system hands them to {pattern.lstrip('|@ ').split(' ')[0]}"
    return None


def _kept_by_systemd(pattern: str) -> bool:
    return "systemd-coredump" in pattern and shutil.which("coredumpctl") is not None


class CoreFiles:
    """The core files of processes that run in `cwd`. `private` is this attempt's own folder."""

    def __init__(self, cwd: str, private: str) -> None:
        self._private, self._pattern = private, core_pattern()
        wildcard = _FIELD.sub("*", glob.escape(self._pattern))
        self._wildcard = os.path.join(glob.escape(cwd), wildcard)
        self.obstacle = why_no_cores() or self._file_in_the_way()

    def _file_in_the_way(self) -> str | None:
        """Return a message if the kernel could write a core over an existing file.

        A fresh core does not count: it is another attempt's, and is about to be removed.
        """
        fields = _FIELD.findall(self._pattern)
        if _ONE_OFF_FIELDS.intersection(fields):
            return None
        for path in glob.glob(self._wildcard):
            header, age = _header_and_age(path)
            is_core = header.startswith(b"\x7fELF") and header[16:] == b"\x04"
            # Of all that a pattern such as core.%e matches, only a core is likely to be hit.
            if (is_core or not fields) and (age > FRESH_SECONDS or (header and not is_core)):
                return f"one could replace {path}"
        return None

    def take(self, groups: Collection[int], read: Callable[[Core], T], since: float = 0) -> list[T]:
        """Read and remove the cores of processes in these groups, oldest first."""
        found: list[tuple[float, T]] = []
        for path in filter(os.path.isfile, glob.glob(self._wildcard)):
            with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
                core, status = Core(file), os.fstat(file.fileno())
                if core.group not in groups or status.st_mtime < since:
                    continue
                if os.path.samestat(status, os.stat(path)):
                    os.unlink(path)
                found.append((status.st_mtime, read(core)))
        return [result for _, result in sorted(found, key=lambda dated: dated[0])]

    def fetch(self, pid: int, since: float) -> None:
        """Ask systemd for a process's core, if systemd keeps the cores."""
        if not _kept_by_systemd(self._pattern):
            return
        os.makedirs(self._private, exist_ok=True)
        path = f"{self._private}/core"
        self._wildcard = glob.escape(path)
        command = ["coredumpctl", f"--since=@{int(since)}", f"--output={path}", "dump", str(pid)]
        deadline = time.monotonic() + SYSTEMD_SECONDS
        with contextlib.suppress(subprocess.TimeoutExpired):
            while subprocess.run(command, capture_output=True, timeout=SYSTEMD_SECONDS).returncode:
                if time.monotonic() > deadline:
                    return
                time.sleep(0.25)


def _header_and_age(path: str) -> tuple[bytes, float]:
    """Return a file's first bytes and its age in seconds.

    Anything that is not a readable file counts as old, and a file that has just gone as new.
    """
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(17), time.time() - os.fstat(file.fileno()).st_mtime
    return b"", math.inf if os.path.lexists(path) else 0
