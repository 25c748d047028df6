"""Finds out which files processes read, native code included. See inotify(7)."""

import contextlib
import itertools
import os
import struct
from collections.abc import Iterator, Sequence

from recrash.system import libc, system
from recrash.workspace.paths import BYTECODE, is_litter

_READ, _CLOSED_UNWRITTEN, _OVERFLOW, _OF_A_FOLDER = 0x1, 0x10, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")
_MOST_WATCHED = 20_000


class ReadWatch:
    """Watches some folders, as this process sees them, until it is closed."""

    def __init__(self, folders: Sequence[str]) -> None:
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._events: int = libc().inotify_init1(flags) if system() == "linux" else -1
        self._paths: dict[int, str] = {}
        self._read: dict[str, None] = {}  # the latest last
        self._is_whole = self._events >= 0
        places = itertools.chain.from_iterable(map(_places_in, folders if self._is_whole else ()))
        for count, path in enumerate(places):
            watch = libc().inotify_add_watch(self._events, os.fsencode(path), _CLOSED_UNWRITTEN)
            if count == _MOST_WATCHED or (watch < 0 and os.access(path, os.R_OK)):
                self._is_whole = False
                break
            if watch not in self._paths:
                self._paths[watch] = path
        self._pending()  # discard the events of the search itself
        # Reads are watched only after the search, which would fill the queue with them. They are
        # needed because a file that is opened for update is never closed as unwritten.
        for path in self._paths.values():
            libc().inotify_add_watch(self._events, os.fsencode(path), _CLOSED_UNWRITTEN | _READ)

    def collect(self) -> None:
        """Take in the pending events. Call this often, since the system keeps only so many."""
        for watch, mask, name in self._pending():
            self._is_whole &= not mask & _OVERFLOW
            if watch in self._paths and not mask & _OF_A_FOLDER:
                path = os.path.join(self._paths[watch], name).rstrip("/")
                self._read[path] = self._read.pop(path, None)

    def paths(self) -> tuple[str, ...] | None:
        """Return the files that were read, or None if some may have been missed.

        Cached bytecode stands for its source.
        """
        self.collect()
        return tuple(dict.fromkeys(map(_source_of, self._read))) if self._is_whole else None

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)

    def _pending(self) -> list[tuple[int, int, str]]:
        events = []
        with contextlib.suppress(BlockingIOError):
            while self._events >= 0 and (data := os.read(self._events, 2**20)):
                at = 0
                while at < len(data):
                    watch, mask, _, size = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + size
                    events.append((watch, mask, os.fsdecode(data[at - size : at].rstrip(b"\0"))))
        return events


def _places_in(top: str) -> Iterator[str]:
    """Yield what to watch below a folder: its folders, and its links to files.

    The events of a link's target do not come to the folder that holds the link.
    """
    pending, seen = [top], {os.path.realpath(top)}
    for folder in pending:
        yield folder
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir() and (entry.name == BYTECODE or not is_litter(entry.path)):
                    if (real := os.path.realpath(entry.path)) not in seen:
                        seen.add(real)
                        pending.append(entry.path)
                elif entry.is_symlink() and entry.is_file():
                    yield entry.path


def _source_of(path: str) -> str:
    folder, name = os.path.split(path)
    if os.path.basename(folder) != BYTECODE:
        return path
    return f"{os.path.dirname(folder)}/{name.partition('.')[0]}.py"
