"""Files, lines and inlined calls for native frames, from debug information. See libdw.h."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from recrash.capture import elf
from recrash.capture.unwind import libdw
from recrash.model.attempt import Call
from recrash.model.crash import NativeFrame
from recrash.parse import demangle

_INLINED, _FUNCTION = 0x1D, 0x2E
_COMPILED_IN, _CALL_FILE, _CALL_LINE, _LINKAGE_NAME = 0x1B, 0x58, 0x59, 0x6E
_MOST_OPEN = 32
_Record = c_void_p * 4  # as large as Dwarf_Die and Dwarf_Attribute

_Source = tuple["_File", int]  # of debug information, and what to add to an offset
_Scope = tuple[str | None, str | None, int | None]  # function, file and line


class SourceLines:
    """Adds lines to the frames of one process. `paths` gives each module's file, by its name."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._source = cache(lambda module: _source(paths[module]) if module in paths else None)

    def frames(self, frames: Sequence[NativeFrame]) -> tuple[NativeFrame, ...]:
        return tuple(each for frame in frames for each in self._expanded(frame))

    def calls(self, calls: Sequence[Call]) -> tuple[Call, ...]:
        found: list[Call] = []
        for call in calls:
            if call.native and self._source(call.native.module):
                found += (
                    Call(native=f, plumbing=call.plumbing) for f in self._expanded(call.native)
                )
            else:
                found.append(call)
        return tuple(found)

    def _expanded(self, frame: NativeFrame) -> tuple[NativeFrame, ...]:
        source = self._source(frame.module)
        return _with_inlined(frame, source) if source else (frame,)


def _source(path: str) -> _Source | None:
    if debug := elf.debug_file(path):
        with contextlib.suppress(OSError):
            status = os.stat(debug[0])
            return _File(debug[0], status.st_size, status.st_mtime_ns), debug[1]
    return None


@lru_cache(maxsize=4096)
def _with_inlined(frame: NativeFrame, source: _Source) -> tuple[NativeFrame, ...]:
    """Return the calls that were inlined into a frame, innermost first, and then the frame."""
    if frame.offset is None or not (reader := _reader(source[0])):
        return (frame,)
    if not (scopes := reader.scopes(frame.offset + source[1])):
        return (frame,)
    *inlined, (function, file, line) = scopes
    own = replace(frame, file=file, line=line)
    if function and not frame.function:
        own = replace(own, function=function, stripped=True)
    return *(NativeFrame(n, frame.module, frame.offset, f, at, True) for n, f, at in inlined), own


class _File:
    """A file as a cache key, under which each attempt's copy of a library is the same file."""

    def __init__(self, path: str, size: int, time: int) -> None:
        self.path, self._key = path, (os.path.basename(path), size, time)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _File) and other._key == self._key


@lru_cache(maxsize=_MOST_OPEN)
def _reader(file: _File) -> "_Reader | None":
    library = _library()
    return _Reader(library, file.path) if library else None


@cache
def _library() -> ctypes.CDLL | None:
    library, pointer = libdw(), c_void_p
    for name, result, *arguments in (
        ("begin", pointer, c_int, c_int),
        ("end", c_int, pointer),
        ("addrdie", pointer, pointer, c_uint64, pointer),
        ("getsrc_die", pointer, pointer, c_uint64),
        ("lineno", c_int, pointer, pointer),
        ("linesrc", c_char_p, pointer, pointer, pointer),
        ("getscopes", c_int, pointer, c_uint64, pointer),
        ("getscopes_die", c_int, pointer, pointer),
        ("tag", c_int, pointer),
        ("diename", c_char_p, pointer),
        ("attr_integrate", pointer, pointer, c_int, pointer),
        ("formstring", c_char_p, pointer),
        ("formudata", c_int, pointer, pointer),
        ("getsrcfiles", c_int, pointer, pointer, pointer),
        ("filesrc", c_char_p, pointer, c_size_t, pointer, pointer),
    ):
        if library:
            function = getattr(library, f"dwarf_{name}")
            function.restype, function.argtypes = result, arguments
    return library


class _Reader:
    def __init__(self, library: ctypes.CDLL, path: str) -> None:
        self._dw, self._session = library, None
        self._known: dict[int, list[_Scope]] = {}
        self._file = open(path, "rb")  # noqa: SIM115
        self._session = library.dwarf_begin(self._file.fileno(), 0)

    def __del__(self) -> None:
        self._dw.dwarf_end(self._session)

    def scopes(self, address: int) -> list[_Scope]:
        if address not in self._known:
            self._known[address] = list(self._scopes(address)) if self._session else []
        return self._known[address]

    def _scopes(self, address: int) -> Iterator[_Scope]:
        dw, unit, number = self._dw, _Record(), c_int()
        row = dw.dwarf_addrdie(self._session, address, unit) and dw.dwarf_getsrc_die(unit, address)
        if not row:
            return
        dw.dwarf_lineno(row, byref(number))
        file, line = self._path(unit, dw.dwarf_linesrc(row, None, None)), number.value
        for entry in self._around(unit, address):
            if dw.dwarf_tag(entry) == _FUNCTION:
                yield self._name(entry), file, line or None
                return
            if dw.dwarf_tag(entry) == _INLINED:
                yield self._name(entry), file, line or None
                files = c_void_p()
                dw.dwarf_getsrcfiles(unit, byref(files), None)
                called_in = dw.dwarf_filesrc(files, self._number(entry, _CALL_FILE), None, None)
                file, line = self._path(unit, called_in), self._number(entry, _CALL_LINE)
        yield None, file, line or None

    def _around(self, unit: Any, address: int) -> list[Any]:
        """Return the debug entries that hold an address, innermost first."""

        def taken(count: int) -> list[Any]:
            entries = [_Record(*found[n]) for n in range(count)]
            if count > 0:
                ctypes.CDLL(None).free(found)
            return entries

        found = POINTER(_Record)()
        # Beyond an inlined call, the first search goes on where that was defined.
        innermost = taken(self._dw.dwarf_getscopes(unit, address, byref(found)))[:1]
        return taken(self._dw.dwarf_getscopes_die(innermost[0], byref(found))) if innermost else []

    def _attribute(self, entry: Any, name: int) -> Any:
        record = _Record()
        return record if self._dw.dwarf_attr_integrate(entry, name, record) else None

    def _number(self, entry: Any, name: int) -> int:
        value = c_uint64()
        self._dw.dwarf_formudata(self._attribute(entry, name), byref(value))
        return value.value

    def _name(self, entry: Any) -> str | None:
        linkage = self._dw.dwarf_formstring(self._attribute(entry, _LINKAGE_NAME)) or b""
        name = linkage if linkage.startswith(b"_Z") else self._dw.dwarf_diename(entry)
        return demangle(name.decode("utf-8", "replace")) if name else None

    def _path(self, unit: Any, name: bytes | None) -> str | None:
        folder = self._dw.dwarf_formstring(self._attribute(unit, _COMPILED_IN)) or b""
        whole = os.path.join(folder if folder.startswith(b"/") else b"", name or b"")
        return os.path.normpath(whole).decode("utf-8", "replace") if name else None
