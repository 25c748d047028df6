"""With address randomisation off, moves the repro's objects to one of many fixed places.

Where start-up leaves Python's heap depends on the lengths of paths and variables, and on what was
cached. Using up that heap, and starting the next at a round address, makes a layout the same
from any folder.
"""

from __future__ import annotations

import gc
import mmap
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ROUND = 2**28
_PROBE = 2**26 + 17 * mmap.PAGESIZE  # larger than any gap between the mappings so far
_MOST_OBJECTS = 40_000  # another allocator may never get past the padding
_HEADER = sys.getsizeof(b"")


def install(layout: int) -> None:
    """Move the heap at the repro's first line, when start-up has freed all that it will."""

    def on_call(frame: Any, event: str, argument: Any) -> None:
        if frame.f_globals.get("__name__") == "__main__" and event == "call":
            sys.setprofile(None)
            _move_heap(layout)

    sys.setprofile(on_call)


def _move_heap(layout: int) -> None:
    mixed = (layout + 1) * 0x9E3779B97F4A7C15 >> 16
    # Mappings grow downward, so what is mapped next lies just below the padding.
    probe = mmap.mmap(-1, _PROBE, prot=0)
    floor = _address_of_probe()
    padding = mmap.mmap(-1, floor % _ROUND + _ROUND + mixed % 16381 * mmap.PAGESIZE, prot=0)
    kept: list[object] = [None] * _MOST_OBJECTS
    gc.collect()  # which also empties the interpreter's lists of spare objects
    slots = iter(range(_MOST_OBJECTS))
    for size in range(512, 0, -16):
        wanted = (mixed >> 14) % (size // 16 + 61) + 1
        for slot in slots:
            kept[slot] = _block(size)
            wanted -= id(kept[slot]) < floor
            if not wanted:
                break
    vars(sys)["_recrash_layout"] = (kept, probe, padding, globals())  # kept until Python ends


def _address_of_probe() -> int:
    with open("/proc/self/maps", "rb") as maps:
        spans = ([int(edge, 16) for edge in line.split()[0].split(b"-")] for line in maps)
        return next(start for start, end in spans if end - start == _PROBE)


def _block(size: int) -> object:
    if size > _HEADER:
        return bytes(size - _HEADER)
    return complex(size) if size > 16 else object()
