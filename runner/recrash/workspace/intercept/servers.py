"""Counts the servers that a job slot's processes reach, and refuses those that they may not."""

import contextlib
import errno
import os
import re
import socket
import stat
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from recrash.model.attempt import Contact
from recrash.model.job import Prepared
from recrash.model.patterns import regex
from recrash.model.servers import UNREADABLE, host_and_port
from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.interceptor import LATER, Policy
from recrash.workspace.intercept.listeners import (
    Address,
    is_this_machine,
    listening_at,
    listening_by_name,
    plain_address,
)
from recrash.workspace.intercept.seccomp import Trigger
from recrash.workspace.locks import Lock, acquire
from recrash.workspace.paths import is_within
from recrash.workspace.temporary import TemporaryFolder

_NAME_SERVERS, _FIRST_DISPLAY = (53, 5353, 5355), 6000
# Connecting a UDP socket sends nothing. With these ports it is the usual way to ask which
# address this machine has.
_ROUTE_QUERIES = (0, 1, 80)
_MOST_MESSAGES, _MESSAGE_BYTES = 1024, 64
# These do not count as servers: they look up names, show windows, serve a GPU or take logs.
_SYSTEM_SOCKETS = regex(
    r"(/var)?/run/(nscd|\.nscd_socket|avahi-daemon|samba/winbindd|nslcd|nvidia[^/]*"
    r"|systemd/(resolve|userdb|machine|journal))(/.*)?|/var/lib/sss/pipes/nss|/dev/log"
    r"|@?/tmp/\.(X11|ICE)-unix/.*|.*/wayland-\d+|/tmp/nvidia-mps/.*|@cuda-uvmfd-.*"
)
_CALLS = (
    *map(Trigger, ("bind", "listen", "connect", "sendmsg", "sendmmsg")),
    Trigger("sendto", 5, any_bit=0xFFFFFFFF),  # with an address
)


class ServerPolicy(Policy):
    """Tells the slot's own servers, whose sockets it has seen bound, from those outside.

    `is_private(path)` says whether a socket there can only be the slot's own, and
    `make_reachable(path)` lets the slot's processes connect to one that is not.
    `is_installing(thread)` says whether a process does a wrapper's set-up, which is not counted.
    """

    def __init__(
        self,
        is_private: Callable[[str], bool],
        make_reachable: Callable[[str], None],
        is_installing: Callable[[int], bool],
    ) -> None:
        self._is_installing = is_installing
        self._is_private, self._make_reachable = is_private, make_reachable
        self._own: set[int | str] = set()  # inodes, and the paths of Unix sockets
        self._contacts: Counter[tuple[str, bool]] = Counter()
        self._only_connected: dict[str, int] = {}  # UDP servers, with their ports
        self._tcp_ports: set[int] = set()
        self._turn: Lock | None = None
        self._has_kept_waiting = False
        self._group: tuple[str, TemporaryFolder] | None = None

    def fit_to(self, prepared: Prepared) -> None:
        repro = prepared.repro
        self._access, self._shared = prepared.server_access, (*repro.servers, *repro.share)
        self._env: Mapping[str, str] = {**os.environ, **repro.env}
        self._refuses = prepared.is_kept_from_servers
        # Through a ring, a process could connect with no system call.
        self.triggers = (*_CALLS, Trigger("io_uring_setup")) if self._refuses else _CALLS

    @property
    def has_reached_one(self) -> bool:
        return any(not is_refused for _, is_refused in list(self._contacts))

    def has_kept_waiting(self) -> bool:
        """Tell whether a process has had to wait for its turn since this was last asked."""
        has_waited, self._has_kept_waiting = self._has_kept_waiting, False
        return has_waited

    def end_attempt(self) -> tuple[Contact, ...]:
        """Return the attempt's contacts and forget them, and let another attempt have its turn."""
        contacts, self._contacts = self._contacts, Counter()
        # getaddrinfo connects a UDP socket to each of a name's addresses, only to sort them.
        sorted_only = {s for s, port in self._only_connected.items() if port in self._tcp_ports}
        self._only_connected, self._tcp_ports = {}, set()
        if self._turn:
            self._turn.release()
        self._turn = None
        return tuple(
            Contact(server.removesuffix(" udp"), count, is_refused)
            for (server, is_refused), count in contacts.items()
            if server not in sorted_only
        )

    def close(self) -> None:
        if self._group:
            self._group[1].close()

    def decide(self, call: Call) -> int | None:
        if call.name == "io_uring_setup":
            return errno.ENOSYS  # as in Docker, so libraries know how to do without
        try:
            outside = list(self._outside_servers(call))
        except ConnectionRefusedError:
            return errno.ECONNREFUSED
        except PermissionError:
            is_sent_to_peer = call.name in ("bind", "listen", "sendmsg")
            outside = [(UNREADABLE, False)] * (self._refuses and not is_sent_to_peer)
        if outside and self._is_installing(call.thread):
            return None
        refused = [server for server, is_shared in outside if self._refuses and not is_shared]
        if outside and not refused and not self._try_to_take_turn():
            self._has_kept_waiting = True
            return LATER
        self._contacts.update((each, bool(refused)) for each in refused or dict(outside))
        return errno.ECONNREFUSED if refused else None

    def _try_to_take_turn(self) -> bool:
        """Try to take the turn at servers, and return whether this attempt may go on.

        Attempts that began together, before any had reached a server, wait for each other.
        """
        if self._access.takes_turns and not self._turn:
            self._turn = acquire(self._in_group("servers.lock"), create=True)
        return bool(self._turn) or not self._access.takes_turns

    def _is_own(self, inode: int) -> bool:
        """Tell whether an attempt of this command bound the socket with this inode.

        Attempts that meet at a fixed port get in each other's way, but harm no real server.
        """
        if inode in self._own:
            return True
        return bool(self._access.group) and self._in_group(str(inode)).exists()

    def _in_group(self, name: str) -> Path:
        """Return a path in the folder that all the job slots of one command share."""
        if not self._group or self._group[0] != self._access.group:
            self.close()
            self._group = self._access.group or "", TemporaryFolder(self._access.group)
        return self._group[1].path / name

    def _outside_servers(self, call: Call) -> Iterator[tuple[str, bool]]:
        """Yield the outside servers that a call would reach, each with whether it is shared."""
        if call.name == "listen":
            self._own.add(os.stat(call.descriptor(0)).st_ino)
        for address in _addresses(call):
            self._own.add(os.stat(call.descriptor(0)).st_ino)  # sending binds a socket too
            family = int.from_bytes(address[:2], "little")
            is_abstract = family == socket.AF_UNIX and address[2:3] == b"\0"
            has_port = family in (socket.AF_INET, socket.AF_INET6) and any(address[2:4])
            if call.name == "bind" and (is_abstract or has_port) and self._access.group:
                self._in_group(str(os.stat(call.descriptor(0)).st_ino)).touch()
            if family == socket.AF_UNIX and address[2:]:
                yield from self._unix_server(call, os.fsdecode(address[2:]))
            elif call.name != "bind" and family == socket.AF_INET and len(address) >= 8:
                yield from self._ip_server(call, plain_address(address[4:8]), address[2:4])
            elif call.name != "bind" and family == socket.AF_INET6 and len(address) >= 24:
                yield from self._ip_server(call, plain_address(address[8:24]), address[2:4])

    def _unix_server(self, call: Call, name: str) -> Iterator[tuple[str, bool]]:
        if name.startswith("\0"):
            server = name.replace("\0", "@")
            bound = set() if call.name == "bind" else listening_by_name(call.thread, server)
            is_outside = bool(bound) and not any(map(self._is_own, bound))
        else:
            server = call.resolve(call.absolute(name.partition("\0")[0]))
            if call.name == "bind" and not os.path.lexists(call.path_through_proc(server)):
                self._own.add(server)
            if call.name == "bind" or server in self._own or self._is_private(server):
                return
            if is_outside := stat.S_ISSOCK(os.stat(server).st_mode):
                self._make_reachable(server)
        gpu_folder = self._env.get("CUDA_MPS_PIPE_DIRECTORY")
        is_gpus = gpu_folder and is_within(server, os.path.realpath(gpu_folder))
        if is_outside and not (is_gpus or _SYSTEM_SOCKETS.fullmatch(server)):
            yield server, server in self._shared

    def _ip_server(self, call: Call, host: Address, packed: bytes) -> Iterator[tuple[str, bool]]:
        port = int.from_bytes(packed)
        is_tcp = b"TCP" in os.getxattr(call.descriptor(0), "system.sockprotoname")
        is_only_connected = call.name == "connect" and not is_tcp
        if port in _NAME_SERVERS or (is_only_connected and port in _ROUTE_QUERIES):
            return
        if is_this_machine(host) and not self._is_outside_server(call, host, port, is_tcp):
            return
        display = re.fullmatch(r"(.+):(\d+)(\.\d+)?", self._env.get("DISPLAY", ""))
        if display and _is_at(f"{display[1]}:{_FIRST_DISPLAY + int(display[2])}", host, port):
            return
        server = f"[{host}]:{port}" if host.version == 6 else f"{host}:{port}"
        if is_only_connected:
            self._only_connected[server := f"{server} udp"] = port
        elif is_tcp:
            self._tcp_ports.add(port)
        yield server, self._refuses and self._is_shared(host, port)

    def _is_shared(self, host: Address, port: int) -> bool:
        return any(_is_at(each, host, port) for each in self._shared)

    def _is_outside_server(self, call: Call, host: Address, port: int, is_tcp: bool) -> bool:
        """Tell whether a call to this local address would reach a server not the attempts' own.

        Raises ConnectionRefusedError for a call that is to fail as it should anyway.
        """
        if os.readlink(f"/proc/{call.thread}/ns/net") != os.readlink("/proc/self/ns/net"):
            return not host.is_loopback
        try:
            listening = listening_at(host, port, is_tcp)
        except OSError:
            return True
        if is_tcp and not listening and self._refuses and not self._is_shared(host, port):
            raise ConnectionRefusedError  # or a firewall's rule could forward it to a server
        return not all(map(self._is_own, listening))


def _addresses(call: Call) -> Iterator[bytes]:
    """Return each `struct sockaddr` that the call names."""
    places = []
    if call.name in ("bind", "connect"):
        places = [(call.arguments[1], call.integer(2))]
    elif call.name == "sendto":
        places = [(call.arguments[4], call.integer(5))]
    elif call.name != "listen":
        count = 1 if call.name == "sendmsg" else min(call.integer(2), _MOST_MESSAGES)
        headers = call.read(call.arguments[1], _MESSAGE_BYTES * count)
        starts = range(0, len(headers) - 12, _MESSAGE_BYTES)
        places = [struct.unpack_from("Pi", headers, start) for start in starts]
    return (call.read(start, min(size, 128)) for start, size in places if start and size > 0)


def _is_at(server: str, host: Address, port: int) -> bool:
    """Tell whether a HOST:PORT stands for this address.

    The name is looked up each time, since it may move.
    """
    name, its_port = host_and_port(server) or ("", -1)
    if its_port not in (port, None):
        return False
    with contextlib.suppress(OSError, UnicodeError):
        found = {plain_address(str(each[4][0])) for each in socket.getaddrinfo(name, None)}
        return host in found or (_is_localhost(host) and any(map(_is_localhost, found)))
    return False


def _is_localhost(address: Address) -> bool:
    return str(address) in ("127.0.0.1", "::1", "0.0.0.0", "::")
