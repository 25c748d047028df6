"""The ptrace requests that capture uses. See ptrace(2)."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from recrash.system import libc

_CONT, _GETEVENTMSG, _GETSIGINFO, _GETREGSET = 7, 0x4201, 0x4202, 0x4204
_SEIZE, _INTERRUPT, _DETACH = 0x4206, 0x4207, 17
_NT_PRSTATUS, _POKEUSER = 1, 6
_DR0, _DR7, _WATCH_4_BYTE_WRITES = 848, 848 + 7 * 8, 0xD0001  # in `struct user`

_RAX, _ORIG_RAX, _X86_64_REGISTER_BYTES = 10 * 8, 15 * 8, 27 * 8
_ERESTARTNOHAND = 514  # the kernel's own: repeat the call, unless a handler runs
_ERESTARTSYS, _ERESTARTNOINTR = 512, 513  # repeat it if the handler allows; repeat it always
_ARGUMENTS = tuple(8 * n for n in (14, 13, 12, 7, 9, 8))  # rdi, rsi, rdx, r10, r8 and r9
_HasNotBegun = Callable[[int, int, tuple[int, ...]], bool]  # by thread, call and arguments
_CLOSE = 3  # the descriptor is gone even when the call fails
WAIT_FOR_THREADS_TOO = 0x40000000  # __WALL
EVENT_EXIT, EVENT_STOP = 6, 128
_FOLLOW_FORK, _FOLLOW_VFORK, _FOLLOW_CLONE, _STOP_AT_EXIT, _EXITKILL = 2, 4, 8, 0x40, 1 << 20
_OPTIONS = _FOLLOW_FORK | _FOLLOW_VFORK | _FOLLOW_CLONE | _STOP_AT_EXIT | _EXITKILL


@dataclass(frozen=True)
class SignalInfo:
    number: int
    address: int | None  # of the fault, if the kernel sent the signal for one
    sender: int | None  # the pid, if a process sent it

    @classmethod
    def unpack(cls, siginfo: bytes) -> "SignalInfo":
        number, _, code, address = struct.unpack_from("iiiP", siginfo)
        if code <= 0:
            return cls(number, None, address & 0xFFFFFFFF)
        return cls(number, None if code == 0x80 else address, None)  # SI_KERNEL gives no address


@cache
def _ptrace() -> Callable[..., int]:
    call = libc().ptrace
    call.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
    call.restype = ctypes.c_long
    return call


def seize(pid: int, outlives: bool = False) -> str | None:
    """Trace a thread and all that it starts. Return the reason if that fails.

    They are killed when this process ends, unless `outlives` is set.
    """
    if _ptrace()(_SEIZE, pid, None, _OPTIONS & ~(_EXITKILL * outlives)) == 0:
        return None
    return os.strerror(ctypes.get_errno())


def resume(tid: int, signal: int = 0) -> None:
    _ptrace()(_CONT, tid, None, signal)


def detach(tid: int, signal: int = 0) -> None:
    _ptrace()(_DETACH, tid, None, signal)


def restart_interrupted_call(tid: int) -> None:
    """Make an x86-64 thread repeat a system call that is about to fail with EINTR."""
    raw = registers(tid) or b""
    if len(raw) == _X86_64_REGISTER_BYTES:
        (result,), (call,) = (struct.unpack_from("q", raw, at) for at in (_RAX, _ORIG_RAX))
        if result == -errno.EINTR and call >= 0 and call != _CLOSE:
            _ptrace()(_POKEUSER, tid, _RAX, -_ERESTARTNOHAND % 2**64)


def restart_despite_handler(tid: int, has_not_begun: _HasNotBegun) -> None:
    """Make an x86-64 thread repeat its interrupted system call, if that had not begun."""
    raw = registers(tid) or b""
    if len(raw) == _X86_64_REGISTER_BYTES:
        (result,), (call,) = (struct.unpack_from("q", raw, at) for at in (_RAX, _ORIG_RAX))
        arguments = tuple(struct.unpack_from("Q", raw, at)[0] for at in _ARGUMENTS)
        if result == -_ERESTARTSYS and has_not_begun(tid, call, arguments):
            _ptrace()(_POKEUSER, tid, _RAX, -_ERESTARTNOINTR % 2**64)


def interrupt(tid: int) -> bool:
    return _ptrace()(_INTERRUPT, tid, None, None) == 0


def trap_writes(tid: int, address: int | None) -> bool:
    """Set, or with None clear, an x86-64 debug register that traps writes to four bytes."""
    if address is None:
        return _ptrace()(_POKEUSER, tid, _DR7, 0) == 0
    return all(
        _ptrace()(_POKEUSER, tid, register, value) == 0
        for register, value in ((_DR0, address), (_DR7, _WATCH_4_BYTE_WRITES))
    )


def exit_status(tid: int) -> int:
    """Return the exit status of a thread that is stopped at its exit."""
    status = ctypes.c_ulong()
    _ptrace()(_GETEVENTMSG, tid, None, ctypes.byref(status))
    return status.value


def signal_info(tid: int) -> SignalInfo | None:
    siginfo = ctypes.create_string_buffer(128)
    if _ptrace()(_GETSIGINFO, tid, None, siginfo) != 0:
        return None
    return SignalInfo.unpack(siginfo.raw)


def registers(tid: int) -> bytes | None:
    """Return the general registers of a stopped thread, laid out as in a core file."""
    buffer = ctypes.create_string_buffer(512)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    if _ptrace()(_GETREGSET, tid, _NT_PRSTATUS, vector) != 0:
        return None
    return buffer.raw[: vector[1]]
