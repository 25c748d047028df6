"""Makes one answer from a server on this machine arrive late.

Each TCP connection to a loopback address goes through a relay in this process, which holds the
answer with the chosen number back. An answer is what a server sends first, or next after a request.
"""

from __future__ import annotations

import _thread
import contextlib
import itertools
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_LOOPBACK = ("127.", "::1", "localhost")
_CHUNK = 65536
_sleep, _start_thread = time.sleep, _thread.start_new_thread


def install(setting: tuple[float, int]) -> None:
    """Delay an answer. `setting` holds the seconds, and the answer's number."""
    seconds, chosen = setting
    answers = itertools.count(1)

    def before_answer() -> None:
        if next(answers) == chosen:
            _sleep(seconds)

    tools.when_imported("socket", lambda socket: _watch(socket, before_answer))


def _watch(socket: Any, before_answer: Callable[[], None]) -> None:
    plain = socket.socket.__base__
    servers: dict[Any, Any] = {}  # by the address of the relay that stands in for each

    def relayed(sock: Any, address: Any) -> Any:
        """Return the address of a relay to this server, or its own if it is to be left alone."""
        is_tcp = sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == 1
        if not (is_tcp and type(address) is tuple and str(address[0]).startswith(_LOOPBACK)):
            return address
        server, listener = plain(sock.family), plain(sock.family)
        try:
            server.settimeout(sock.gettimeout() or None)
            server.connect(address)
            server.settimeout(None)
            listener.bind((server.getpeername()[0], 0))
            listener.listen(1)
        except OSError:  # the program's own call will say why
            server.close()
            listener.close()
            return address
        servers[listener.getsockname()] = server.getpeername()
        own = listener.getsockname()
        _start_thread(_relay, (plain, listener, server, before_answer))
        return own

    def through_a_relay(connect: Any) -> Any:
        def call(sock: Any, address: Any) -> Any:
            __tracebackhide__ = True
            return connect(sock, relayed(sock, address))

        return call

    def getpeername(sock: Any) -> Any:
        __tracebackhide__ = True
        address = plain.getpeername(sock)
        return servers.get(address, address)

    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, through_a_relay(getattr(socket.socket, name)))
    socket.socket.getpeername = getpeername


def _relay(plain: Any, listener: Any, server: Any, before_answer: Callable[[], None]) -> None:
    with contextlib.closing(listener):
        listener.settimeout(None)
        client = plain(listener.family, listener.type, 0, listener._accept()[0])
    is_due, has_ended = [True], _thread.allocate_lock()

    def on_request() -> None:
        is_due[0] = True

    def on_answer() -> None:
        if is_due[0]:
            is_due[0] = False
            before_answer()

    def pass_requests_on() -> None:
        _pass_on(client, server, on_request)
        has_ended.release()

    with contextlib.closing(client), contextlib.closing(server):
        client.settimeout(None)
        for each in (client, server):
            each.setsockopt(6, 1, 1)  # TCP_NODELAY, or the relay would add delays of its own
        has_ended.acquire()
        _start_thread(pass_requests_on, ())
        _pass_on(server, client, on_answer)
        has_ended.acquire()


def _pass_on(source: Any, target: Any, before_each: Callable[[], None]) -> None:
    """Copy from one socket to another until the stream ends, and then end the other's."""
    with contextlib.suppress(OSError):
        for data in iter(lambda: source.recv(_CHUNK), b""):
            before_each()
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(1)
