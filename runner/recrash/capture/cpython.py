"""Python stacks, read from an interpreter's memory.

The usual builds of 3.7 to 3.14 are read here, in well under a millisecond and with no way to
crash on a corrupted heap. pystack, which takes longer than a small attempt, reads the others.
"""

import contextlib
import itertools
import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from recrash.capture import elf
from recrash.capture.cells import CELL_FILE, INPUT, cell_name
from recrash.capture.cpython_layout import FIRST_EXPORTS, LAYOUTS, Layout, line_number
from recrash.capture.snapshot import MACHINE, Module, Snapshot
from recrash.capture.variables import MOST_VARIABLES, Objects, Unreadable
from recrash.model.crash import PythonFrame

MAX_FRAMES = 1100
_MAX_STATES = 10_000  # a corrupted list can be a circle
_TID_IN_PTHREAD = {"x86_64": 720, "aarch64": 208}.get(MACHINE, 0)  # in glibc
_OWNED_BY_C_STACK = 3
_MOST_WITH_VARIABLES = 60


@dataclass(frozen=True)
class Activation:
    """One Python frame on a thread's stack."""

    frame: PythonFrame
    from_native: bool  # the outermost of the frames that one call of the evaluation loop runs
    position_address: int | None = None  # of the word that says which instruction is running
    variables: tuple[tuple[str, str], ...] = ()  # where they were asked for


PythonStacks = Mapping[int, list[Activation]]  # by thread id, innermost first


def find_interpreter(snapshot: Snapshot) -> Module | None:
    """Return the module that holds CPython: libpython, or the executable that it is linked into."""
    modules = snapshot.space.modules
    named = [m for m in modules if os.path.basename(m.path).startswith(("libpython", "python"))]
    for module in (*named, *modules[:1]):
        if "_PyEval_EvalFrameDefault" in elf.exports(module.path):
            return module
    return None


def read_python_stacks(
    snapshot: Snapshot, interpreter: Module, notes: list[str]
) -> PythonStacks | None:
    """Return each thread's Python stack, or None if this build of CPython cannot be read here."""
    try:
        reader, runtime = _reader_of(snapshot, interpreter)
        return reader.stacks(runtime, notes)
    except (Unreadable, KeyError):
        return None


def frame_at(
    snapshot: Snapshot, interpreter: Module, code: int, position: int
) -> PythonFrame | None:
    """Return the place that a frame's code and position name, or None if the code is freed."""
    try:
        return _reader_of(snapshot, interpreter)[0].place(code, position)
    except (Unreadable, KeyError):
        return None


def _reader_of(snapshot: Snapshot, interpreter: Module) -> tuple["_Reader", int]:
    exports = elf.exports(interpreter.path)
    runtime = interpreter.start + exports["_PyRuntime"]
    layout = _layout(snapshot, runtime, exports)
    return _Reader(snapshot, layout, interpreter.start + exports["PyCode_Type"]), runtime


def _layout(snapshot: Snapshot, runtime: int, exports: Mapping[str, int]) -> Layout:
    header = snapshot.read(runtime, 80)
    if len(header) < 80:
        raise Unreadable
    if not header.startswith(b"xdebugpy"):
        return LAYOUTS[next(minor for minor, symbol in FIRST_EXPORTS if symbol in exports)]
    _, version, free_threaded, _, _, first, _, _, following, threads = struct.unpack("10Q", header)
    if free_threaded:
        raise Unreadable
    layout = LAYOUTS[version >> 16 & 0xFF]
    return replace(layout, interpreters=first, next_interpreter=following, threads=threads)


class _Reader:
    def __init__(self, snapshot: Snapshot, layout: Layout, code_type: int) -> None:
        self._snapshot, self._layout, self._code_type = snapshot, layout, code_type
        self._places: dict[tuple[int, int], PythonFrame] = {}
        self._objects = Objects(self._bytes, layout)
        self._word, self._text = self._objects.word, self._objects.text

    def stacks(self, runtime: int, notes: list[str]) -> PythonStacks:
        stacks: dict[int, list[Activation]] = {}
        layout, unreadable = self._layout, False
        for interpreter in self._chain(runtime + layout.interpreters, layout.next_interpreter):
            for state in self._chain(interpreter + layout.threads, 8):
                tid = self._tid(self._word(state + layout.pthread))
                try:
                    for activation in self._activations(state) if tid else ():
                        stacks.setdefault(tid, []).append(activation)
                except Unreadable:
                    unreadable = True  # what was read further in still stands
        if unreadable and not stacks:
            raise Unreadable
        if unreadable:
            notes.append("a Python stack could be read only in part")
        return stacks

    def _bytes(self, address: int, size: int) -> bytes:
        data = self._snapshot.read(address, size) if 0 <= size < 1 << 24 else None
        if data is None or len(data) < size:
            raise Unreadable
        return data

    def _chain(self, head: int, link: int) -> Iterator[int]:
        seen = {0}
        item = self._word(head)
        while item not in seen and len(seen) < _MAX_STATES:
            seen.add(item)
            yield item
            item = self._word(item + link)

    def _tid(self, pthread: int) -> int:
        """Return a thread's id from the C library's record, which stays correct after a fork."""
        record = self._snapshot.read(pthread, 1024)
        for at in (_TID_IN_PTHREAD, *range(0, len(record), 4)):
            if (tid := int.from_bytes(record[at : at + 4], "little")) in self._snapshot.registers:
                return tid
        return 0

    def _activations(self, state: int) -> Iterator[Activation]:
        layout = self._layout
        address = self._word(state + layout.frame)
        if layout.frame_in_cframe is not None and address:
            address = self._word(address + layout.frame_in_cframe)
        for depth in range(MAX_FRAMES):
            if not address:
                return
            frame = self._bytes(address, max(layout.position + 8, layout.owner + 1))
            back = _field(frame, layout.back)
            if layout.minor < 12 or frame[layout.owner] < _OWNED_BY_C_STACK:
                place = self.place(_field(frame, layout.code), _field(frame, layout.position))
                if place.file and CELL_FILE.search(place.file):
                    place = replace(place, file=cell_name(place.file, self._inputs(address)))
                is_wanted = self._snapshot.wants_variables and depth < _MOST_WITH_VARIABLES
                variables = self._variables(address, place) if is_wanted else ()
                from_native = self._from_native(frame, back)
                yield Activation(place, from_native, address + layout.position, variables)
            address = back

    def _from_native(self, frame: bytes, back: int) -> bool:
        layout = self._layout
        if layout.minor < 11 or not back:
            return True
        if layout.minor == 11:
            return bool(frame[layout.owner])  # `is_entry`
        return self._bytes(back + layout.owner, 1)[0] >= _OWNED_BY_C_STACK

    def _inputs(self, frame: int) -> Iterator[tuple[int, str]]:
        with contextlib.suppress(Unreadable):
            for name, value in self._objects.globals(frame):
                if found := INPUT.fullmatch(name or ""):
                    yield int(found[1]), self._text(value) or ""

    def _variables(self, frame: int, place: PythonFrame) -> tuple[tuple[str, str], ...]:
        with contextlib.suppress(Unreadable):
            found = self._objects.variables(frame, place.function == "<module>")
            return tuple(itertools.islice(found, MOST_VARIABLES))
        return ()

    def place(self, code: int, position: int) -> PythonFrame:
        layout, code = self._layout, code & ~7  # 3.14 tags its pointers
        if layout.minor >= 11:
            offset = position - code - layout.instructions
        else:
            offset = struct.unpack("i4x", struct.pack("Q", position))[0] << (layout.minor == 10)
        if (code, offset) not in self._places:
            self._places[code, offset] = self._read_place(code, offset)
        return self._places[code, offset]

    def _read_place(self, address: int, offset: int) -> PythonFrame:
        layout = self._layout
        code = self._bytes(address, layout.line_table + 8)
        if _field(code, 8) != self._code_type:
            raise Unreadable
        table = _field(code, layout.line_table)
        lines = self._bytes(table + 32, self._word(table + 16))
        first_line = struct.unpack_from("i", code, layout.first_line)[0]
        return PythonFrame(
            self._text(_field(code, layout.name)),
            self._text(_field(code, layout.filename)),
            line_number(layout.minor, lines, first_line, offset),
        )


def _field(record: bytes, offset: int) -> int:
    return int.from_bytes(record[offset : offset + 8], "little")
