"""A seccomp filter that hands system calls to a listener. See seccomp_unotify(2)."""

import ctypes
import errno
import os
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from recrash.system import libc

# Each call's number on x86-64 and on aarch64, which lacks the older forms.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "bind": (49, 200), "listen": (50, 201), "connect": (42, 203), "sendto": (44, 206),
    "sendmsg": (46, 211), "sendmmsg": (307, 269), "io_uring_setup": (425, 425),
    "seccomp": (317, 277), "flock": (73, 32), "fcntl": (72, 25),
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437),
    "truncate": (76, 45), "mkdir": (83, None), "mkdirat": (258, 34), "rmdir": (84, None),
    "mknod": (133, None), "mknodat": (259, 33), "unlink": (87, None), "unlinkat": (263, 35),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "chdir": (80, 49), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "execve": (59, 221),
}  # fmt: skip
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column, and AUDIT_ARCH
_OLDEST_KERNEL = (5, 8)  # the first to say when a filter has no process left

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NO_NEW_PRIVILEGES = 1, 38
_KEEP_SPECULATION, NEW_LISTENER, _UNINTERRUPTED_ONCE_RECEIVED = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_SAME_CPU = 1
_NOTICE, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


@dataclass(frozen=True)
class Trigger:
    """A system call to stop: always, or by the low half of one argument."""

    name: str
    argument: int | None = None
    any_bit: int = 0
    one_of: tuple[int, ...] = ()


@cache
def names() -> dict[int, str]:
    """Return the names of the calls that can be stopped on this machine, by number."""
    machine = _MACHINES.get(os.uname().machine)
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if not machine or release < _OLDEST_KERNEL or struct.calcsize("P") != 8:
        return {}
    return {n: name for name, each in _NUMBERS.items() if (n := each[machine[0]]) is not None}


@cache
def _numbers() -> dict[str, int]:
    return {name: number for number, name in names().items()}


@cache
def compile_filter(triggers: tuple[Trigger, ...]) -> bytes:
    architecture = _MACHINES[os.uname().machine][1]
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _ALLOW)]
    program.append((_LOAD, 0, 0, 0))
    for trigger in triggers:
        if trigger.name in _numbers():
            body = [*_test_of_argument(trigger), (_RETURN, 0, 0, _NOTIFY)]
            program += [(_IF_EQUAL, 0, len(body), _numbers()[trigger.name]), *body]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *each) for each in program)


def _test_of_argument(trigger: Trigger) -> Iterable[tuple[int, int, int, int]]:
    """Yield instructions that allow the call, or jump past their end if its argument matches."""
    if trigger.argument is not None:
        tests = [(_IF_EQUAL, value) for value in trigger.one_of] or [(_IF_ANY_BIT, trigger.any_bit)]
        yield _LOAD, 0, 0, 16 + 8 * trigger.argument
        for index, (test, value) in enumerate(tests):
            yield test, len(tests) - index, 0, value
        yield _RETURN, 0, 0, _ALLOW


def install(program: bytes, may_drop_privileges: bool) -> int:
    """Filter the calling thread and all that it starts, for good, and return the listener.

    Without CAP_SYS_ADMIN, they must first give up what sudo and the like would grant them.
    """
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    flags = _KEEP_SPECULATION | NEW_LISTENER | _UNINTERRUPTED_ONCE_RECEIVED
    while (listener := libc().syscall(_numbers()["seccomp"], _SET_FILTER, flags, header)) < 0:
        error = ctypes.get_errno()
        if error == errno.EINVAL and flags & _UNINTERRUPTED_ONCE_RECEIVED:  # before Linux 5.19
            flags &= ~_UNINTERRUPTED_ONCE_RECEIVED
        elif error == errno.EACCES and may_drop_privileges:
            forbid_new_privileges()
            may_drop_privileges = False
        else:
            raise OSError(error, os.strerror(error), "seccomp")
    libc().ioctl(listener, ctypes.c_ulong(_SET_FLAGS), _WAKE_ON_SAME_CPU)  # from Linux 6.6
    return int(listener)


def forbid_new_privileges() -> None:
    libc().prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def receive(listener: int) -> tuple[int, int, str, tuple[int, ...]]:
    """Return the next stopped call's id, thread, name and arguments.

    Raises OSError if the call has gone.
    """
    import fcntl  # Windows must get as far as being pointed to WSL

    fcntl.ioctl(listener, _RECEIVE, notice := bytearray(_NOTICE.size))
    fields = _NOTICE.unpack(notice)
    return fields[0], fields[1], names()[fields[3]], fields[6:]


def answer(listener: int, call: int, error: int | None) -> None:
    """Fail a call with this errno, or with None let it go on. Raise OSError if it has gone."""
    import fcntl

    reply = _ANSWER.pack(call, 0, -error, 0) if error else _ANSWER.pack(call, 0, 0, _CONTINUE)
    fcntl.ioctl(listener, _SEND, bytearray(reply))
