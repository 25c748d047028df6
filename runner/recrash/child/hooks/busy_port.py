"""Makes a port that the repro asks for by number seem to be in use.

With `fixed`, those are the ports that the repro was not given by the system. With `released`, it is
the first one that it was given and then let go. A port that it still holds is left alone.
"""

from __future__ import annotations

import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(setting: str) -> None:
    tools.when_imported("socket", lambda socket: _watch(socket, setting))


def _watch(socket: Any, setting: str) -> None:
    real_bind, sites = socket.socket.bind, tools.shared("sites")
    given: dict[int, Any] = {}  # each with the line that asked the system for it
    taken: list[int] = []  # only one, so that a program which tries another port gets that

    def is_free(sock: Any, address: Any) -> bool:
        probe = socket.socket.__base__(sock.family, sock.type)
        try:
            probe.bind(address)
        except OSError:
            return False
        finally:
            probe.close()
        return True

    def is_taken(sock: Any, address: Any, frame: Any) -> bool:
        port = address[1]
        is_of_the_kind = setting == ("released" if port in given else "fixed")
        if not taken and is_of_the_kind and is_free(sock, address):
            taken.append(port)
            sites.report("port", frame.f_code, frame.f_lineno, amount=port, other=given.get(port))
        return port in taken

    def bind(sock: Any, address: Any) -> None:
        __tracebackhide__ = True
        is_a_port = sock.family in (socket.AF_INET, socket.AF_INET6) and type(address) is tuple
        frame = sites.asker(sys._getframe()) if is_a_port and address[1:] else None
        if frame and address[1] and tools.aside(is_taken, sock, address, frame):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
        real_bind(sock, address)
        if is_a_port and not address[1]:
            given[sock.getsockname()[1]] = frame and sites.described(frame.f_code, frame.f_lineno)

    socket.socket.bind = bind
