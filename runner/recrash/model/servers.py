"""Reads and writes the servers among the values of `share`, which also holds paths."""

import os
from collections import Counter
from collections.abc import Callable, Iterable

from recrash.model.errors import BadInput
from recrash.model.patterns import regex
from recrash.model.text import counted, one_line

ANY_SERVER = "network"
UNREADABLE = "a server whose address could not be read"
_MOST_NAMED = 4
_ANY = (ANY_SERVER, "*:*")
_HOST_AND_PORT = regex(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]+)):(\d+|\*)")


def host_and_port(text: str) -> tuple[str, int | None] | None:
    """Split a HOST:PORT, or return None if it is not one. The port is None for `*`."""
    found = _HOST_AND_PORT.fullmatch(text)
    return (found[1] or found[2], None if found[3] == "*" else int(found[3])) if found else None


def is_server(text: str) -> bool:
    """Tell whether a value of `share` names a server other than by a path."""
    return text in _ANY or text.startswith("@") or bool(host_and_port(text))


def named_servers(servers: Iterable[str], with_counts: bool = False) -> str:
    """List servers in words, the most used first: `db:5432 (3 times) and /app.sock (1 time)`."""
    names = [
        one_line(server, 200) + f" ({counted(count, 'time')})" * with_counts
        for server, count in Counter(servers).most_common()
    ]
    if names[_MOST_NAMED + 1 :]:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def split_shares(
    typed: Iterable[str], absolute: Callable[[str], str | os.PathLike[str]], place: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split the values of `share` into real paths and servers. Raises BadInput."""
    paths, servers = [], []
    for text in typed:
        if "://" in text:
            raise BadInput(f"{text} is a URL", "Share its HOST:PORT, such as db:5432.", place)
        parts, is_any = host_and_port(text), text in _ANY
        if not is_server(text):
            paths.append(os.path.realpath(absolute(text)))
            continue
        if os.path.lexists(absolute(text)):
            other = f", or '{_ANY[1]}' for any server" if is_any else ""
            problem = f"{text} could be a server, or the file of that name"
            raise BadInput(problem, f"Write ./{text} for the file{other}.", place)
        if parts and (parts[1] or 0) >= 2**16:
            raise BadInput(f"{text} has no valid port", "A port is at most 65535.", place)
        servers.append(ANY_SERVER if is_any else text)
    return tuple(paths), tuple(servers)
