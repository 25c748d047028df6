"""Where each CPython keeps its frames, and how it encodes line numbers.

The offsets are `offsetof` in each version's headers, for the usual 64-bit builds with a GIL.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Layout:
    minor: int
    # In the runtime, and in an interpreter. From 3.13 on the process itself lists these three.
    interpreters: int = 32
    next_interpreter: int = 0
    threads: int = 8
    # In a thread's state.
    pthread: int = 176
    frame: int = 24
    frame_in_cframe: int | None = None
    # In a frame.
    back: int = 24
    code: int = 32
    position: int = 104
    owner: int = 0
    globals: int = 48
    locals: int = 360
    # In a code object.
    filename: int = 104
    name: int = 112
    first_line: int = 40
    line_table: int = 120
    instructions: int = 0
    local_names: int = 72
    # In a string.
    ascii_text: int = 48
    wide_text: int = 72


_3_11 = Layout(
    11, 40, threads=16, pthread=152, frame=56, frame_in_cframe=8, back=48, position=56, owner=68,
    filename=112, name=120, first_line=72, line_table=136, instructions=184,
    globals=8, locals=72, local_names=96,
)  # fmt: skip
_3_12 = replace(
    _3_11, minor=12, threads=72, pthread=136, frame_in_cframe=0, back=8, code=0, owner=70,
    first_line=68, instructions=192, ascii_text=40, wide_text=56, globals=24,
)  # fmt: skip
_3_13 = replace(_3_12, minor=13, pthread=152, frame=72, frame_in_cframe=None, instructions=200)

LAYOUTS = {
    7: Layout(7, 24, filename=96, name=104, first_line=36, line_table=112, local_names=64),
    8: Layout(8),
    9: Layout(9),
    10: Layout(10, position=96, locals=352),
    11: _3_11,
    12: _3_12,
    13: _3_13,
    14: replace(_3_13, minor=14, owner=74, instructions=208, locals=80),
}

# A symbol that each version was the first to export, newest first.
FIRST_EXPORTS = (
    (12, "PyErr_GetRaisedException"),
    (11, "Py_Version"),
    (10, "PyIter_Send"),
    (9, "PyCMethod_New"),
    (8, "PyConfig_Read"),
    (7, "_PyRuntime"),
)


def line_number(minor: int, table: bytes, first_line: int, offset: int) -> int | None:
    """Return the line of the instruction at a byte offset."""
    if offset < 0:
        return first_line
    if minor < 10:
        return _line_before_3_10(table, first_line, offset)
    line, end = first_line, 0
    for size, step in _spans_3_10(table) if minor == 10 else _spans(table):
        line, end = line + (step or 0), end + size
        if offset < end:
            return None if step is None else line
    return None


def _signed(byte: int) -> int:
    return byte - 256 * (byte > 127)


def _line_before_3_10(table: bytes, line: int, offset: int) -> int:
    start = 0
    for size, step in zip(table[::2], table[1::2], strict=False):
        start += size
        if start > offset:
            break
        line += _signed(step)
    return line


def _spans_3_10(table: bytes) -> Iterator[tuple[int, int | None]]:
    for size, step in zip(table[::2], table[1::2], strict=False):
        yield size, None if step == 128 else _signed(step)


def _spans(table: bytes) -> Iterator[tuple[int, int | None]]:
    """Yield (size in bytes, line step) for each entry of a line table from 3.11 on.

    Only the first byte of an entry has its top bit set.
    """
    for index, byte in enumerate(table):
        if byte < 128:
            continue
        form, size = byte >> 3 & 15, ((byte & 7) + 1) * 2
        if form == 15:
            yield size, None
        elif form >= 13:
            yield size, _varint(table[index + 1 : index + 7])
        else:
            yield size, max(form - 10, 0)


def _varint(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 63) << 6 * index
        if not byte & 64:
            break
    return -(value >> 1) if value & 1 else value >> 1
