"""Which sockets on this machine would get what is sent to an address. See sock_diag(7)."""

import socket
import struct
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from recrash.system import read_proc

Address = IPv4Address | IPv6Address

_SOCK_DIAG, _BY_FAMILY, _DUMP = 4, 20, 0x301
_LISTENING, _ANY_STATE = 1 << 10, 0xFFFFFFFF
_HEADER = struct.Struct("IHHII")


def plain_address(packed: bytes | str) -> Address:
    """Parse an address, and turn an IPv4-mapped IPv6 address into the IPv4 one."""
    address = ip_address(packed)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


@lru_cache(maxsize=256)
def is_this_machine(address: Address) -> bool:
    if address.is_loopback or address.is_unspecified:
        return True
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((str(address), 1))  # which sends nothing, and chooses the sender
            return plain_address(probe.getsockname()[0]) == address
    except OSError:
        return False


def listening_at(address: Address, port: int, is_tcp: bool) -> set[int]:
    """Return the inodes of the sockets that fit an address best, as the kernel would choose."""
    protocol, states = (6, _LISTENING) if is_tcp else (17, _ANY_STATE)
    if address.is_unspecified:
        address = ip_address("127.0.0.1" if address.version == 4 else "::1")
    families = (socket.AF_INET, socket.AF_INET6)[address.version == 6 :]
    bound = [each for family in families for each in _bound(family, protocol, states, port)]
    for wanted in (address, IPv4Address(0), IPv6Address(0)):
        if inodes := {inode for local, inode in bound if local == wanted}:
            return inodes
    return set()


def listening_by_name(thread: int, name: str) -> set[int]:
    """Return the inodes of the Unix sockets with this abstract name, which starts with `@`."""
    rows = (line.split(None, 7) for line in read_proc(f"{thread}/net/unix").splitlines())
    wanted = name.encode(errors="surrogateescape")
    return {int(row[6]) for row in rows if row[7:] == [wanted]}


def _bound(family: int, protocol: int, states: int, port: int) -> Iterator[tuple[Address, int]]:
    request = struct.pack("BBxxI", family, protocol, states) + struct.pack("!H46x", port)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP, 0, 0) + request)
        while True:
            messages, at = kernel.recv(65536), 0
            while at < len(messages):
                size, kind, *_ = _HEADER.unpack_from(messages, at)
                body = messages[at + _HEADER.size : at + size]
                if kind != _BY_FAMILY:  # the end, with its error if it had one
                    if error := struct.unpack_from("i", body)[0]:
                        raise OSError(-error, "the sockets cannot be listed")
                    return
                if int.from_bytes(body[4:6]) == port:
                    local = plain_address(body[8 : 12 if family == socket.AF_INET else 24])
                    yield local, struct.unpack_from("I", body, 68)[0]
                at += (size + 3) & ~3
