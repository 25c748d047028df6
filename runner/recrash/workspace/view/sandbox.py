"""Refuses a process's writes outside some paths: Landlock on Linux, sandbox-exec on macOS."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache

from recrash.system import libc, system
from recrash.workspace.intercept.seccomp import forbid_new_privileges

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14


class Sandbox:
    """Allows writes at and below these paths only."""

    def __init__(self, writable: Sequence[str]) -> None:
        self._writable = writable
        self._ruleset = _landlock_ruleset(writable) if system() == "linux" else None

    def command(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
        """Return the command line that starts a program in the sandbox. Only macOS changes it."""
        if self._ruleset is not None:
            return tuple(argv)
        # macOS withholds these from its own programs, and so from what those start.
        withheld = [f"{name}={value}" for name, value in env.items() if name.startswith("DYLD_")]
        through_env = ("/usr/bin/env", *withheld) if withheld else ()
        return (_sandbox_exec() or "", "-p", sandbox_profile(self._writable), *through_env, *argv)

    def apply(self) -> None:
        """Apply Landlock, where it is used, to the calling thread and all it starts, for good."""
        if self._ruleset is not None:
            forbid_new_privileges()
            if libc().syscall(_RESTRICT_SELF, self._ruleset, 0):
                raise OSError(ctypes.get_errno(), "Landlock could not be applied")

    def close(self) -> None:
        if self._ruleset is not None:
            os.close(self._ruleset)


def can_sandbox() -> bool:
    if system() == "linux":
        return _landlock_version() > 1  # the first refuses every rename between folders
    return _sandbox_exec() is not None


@cache
def _sandbox_exec() -> str | None:
    """Return the path of sandbox-exec if it works, which it does not inside another sandbox."""
    path = shutil.which("sandbox-exec", path=os.pathsep.join(("/usr/bin", *os.get_exec_path())))
    probe = (path or "", "-p", sandbox_profile(["/dev"]), "/usr/bin/true")
    return path if path and not subprocess.run(probe, capture_output=True).returncode else None


def sandbox_profile(writable: Sequence[str]) -> str:
    paths = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in writable)
    return f"(version 1) (allow default) (deny file-write*) (allow file-write* {paths})"


def _landlock_version() -> int:
    return int(libc().syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))


def _landlock_ruleset(writable: Sequence[str]) -> int:
    version = _landlock_version()
    on_files = _WRITE_FILE | _TRUNCATE * (version >= 3)
    on_folders = on_files | _REMOVE_AND_MAKE | _REFER
    handled = struct.pack("Q", on_folders)
    ruleset: int = libc().syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        raise OSError(ctypes.get_errno(), "Landlock could not be set up")
    # A rule needs a file that is there. For one that comes and goes, its folder stands in.
    for path in (each if os.path.exists(each) else os.path.dirname(each) for each in writable):
        descriptor = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, descriptor)
        libc().syscall(_ADD_RULE, ruleset, 1, rule, 0)
        os.close(descriptor)
    return ruleset
