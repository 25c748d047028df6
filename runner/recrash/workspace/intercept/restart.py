"""Distinguishes a call that was interrupted while intercepted from one that was really waiting.

Both fail with EINTR, but a program is prepared for that only where the call itself can wait.
"""

import os
import socket
import stat

from recrash.system import read_proc, status_field
from recrash.workspace.intercept import seccomp
from recrash.workspace.intercept.call import Call

_LOCK_NOW = 4  # LOCK_NB
_WAITING_LOCKS = (7, 38)  # F_SETLKW and F_OFD_SETLKW
_FLAGS_OF_SEND = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}
_PATH_OF_OPEN = {"open": (0, None), "creat": (0, None), "openat": (1, 0), "openat2": (1, 0)}


def has_not_begun(thread: int, number: int, arguments: tuple[int, ...]) -> bool:
    """Tell whether an interrupted call is one that is intercepted and cannot have been waiting."""
    name = seccomp.names().get(number)
    try:
        return name is not None and not _can_wait(Call(thread, name, arguments))
    except OSError:
        return True


def _can_wait(call: Call) -> bool:
    if call.name == "flock":
        return not call.arguments[1] & _LOCK_NOW
    if call.name == "fcntl":
        return call.integer(1) in _WAITING_LOCKS
    if call.name in _FLAGS_OF_SEND:
        information = read_proc(f"{call.thread}/fdinfo/{call.integer(0)}")
        is_blocking = not int(status_field(information, b"flags"), 8) & os.O_NONBLOCK
        return is_blocking and not call.arguments[_FLAGS_OF_SEND[call.name]] & socket.MSG_DONTWAIT
    if call.name == "connect":  # a TCP socket is listed once it has begun to connect
        inode = b" %d " % os.stat(call.descriptor(0)).st_ino
        return any(inode in read_proc(f"{call.thread}/net/{each}") for each in ("tcp", "tcp6"))
    if call.name in _PATH_OF_OPEN:
        index, folder = _PATH_OF_OPEN[call.name]
        path = call.resolve(call.absolute(call.text(index), folder))
        return stat.S_IFMT(os.stat(call.path_through_proc(path)).st_mode) in (
            stat.S_IFIFO,
            stat.S_IFCHR,
        )
    return False
