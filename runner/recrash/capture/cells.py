"""Finds the notebook cell that a frame is in.

A kernel names each cell's file after a hash of its source.
"""

import struct
from collections.abc import Iterable

from recrash.model.patterns import regex

CELL_FILE = regex(r"/ipykernel_\d+/(\d+)\.py$")
INPUT = regex(r"_i(\d+)")  # the globals in which IPython keeps the sources
_SEED, _MIX = 0xC70F6907, 0x5BD1E995


def cell_name(file: str, inputs: Iterable[tuple[int, str]]) -> str:
    """Return a cell's name as the notebook's tracebacks show it, or `file` if it is not found.

    `inputs` has the cells' numbers and sources, the latest first.
    """
    wanted = CELL_FILE.search(file)
    for number, source in inputs if wanted else ():
        # IPython drops the line breaks at the end.
        if wanted and any(
            _murmur2((source + "\n" * n).encode()) == int(wanted[1]) for n in range(4)
        ):
            return f"Cell In[{number}]"
    return file


def _murmur2(data: bytes) -> int:
    whole, value = len(data) & ~3, _SEED ^ len(data)
    for (word,) in struct.iter_unpack("<I", data[:whole]):
        word = word * _MIX % 2**32
        value = value * _MIX % 2**32 ^ (word ^ word >> 24) * _MIX % 2**32
    if data[whole:]:
        value = (value ^ int.from_bytes(data[whole:], "little")) * _MIX % 2**32
    value = (value ^ value >> 13) * _MIX % 2**32
    return value ^ value >> 15
