"""Orders what os.listdir and os.scandir return, and so glob, os.walk and pathlib too."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


class _Entries:
    """A stand-in for the iterator that os.scandir returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> Any:
        __tracebackhide__ = True
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def install(order: str | int) -> None:
    real_listdir, real_scandir = os.listdir, os.scandir

    def listdir(path: Any = None) -> list[Any]:
        __tracebackhide__ = True
        return _ordered(real_listdir(path), order)

    def scandir(path: Any = None) -> _Entries:
        __tracebackhide__ = True
        with real_scandir(path) as entries:
            return _Entries(_ordered(list(entries), order))

    # Without this, shutil would decide that the system cannot list by descriptor.
    os.supports_fd.add(tools.replace(os, "listdir", listdir))
    os.supports_fd.add(tools.replace(os, "scandir", scandir))


def _ordered(entries: list[Any], order: str | int | None) -> list[Any]:
    split = tools.split_of("listing_order") if len(entries) > 1 else None
    frame = split and split.caller()
    order = split.setting_at(frame, order) if split else order

    def key(entry: Any) -> Any:
        name = os.fsencode(getattr(entry, "name", entry))
        return _scrambled(name, order) if isinstance(order, int) else name

    if order not in (None, "idle"):
        entries.sort(key=key, reverse=order == "reversed")
    if split:
        split.report(frame, lambda: [getattr(entry, "name", entry) for entry in entries[:12]])
    return entries


def _scrambled(name: bytes, seed: int) -> int:
    """Return a seeded hash of a name that, like a file system's, is the same in every process."""
    value = seed + 1
    for byte in name:
        value = (value ^ value >> 29 ^ byte) * 0x9E3779B97F4A7C15 % 2**64
    return value
