"""Symbols of 64-bit ELF files, remembered from one attempt to the next.

libdw scans a whole symbol table for each address, and forgets it with each process. TensorFlow's
tables hold most of a million symbols, so here one pass serves all the addresses of a crash.
"""

import bisect
import contextlib
import mmap
import os
import struct
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from recrash.model.patterns import regex
from recrash.parse import demangle

_SYMTAB, _NOBITS, _DYNSYM, _PT_LOAD = 2, 8, 11, 1
_FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_SYMBOL = struct.Struct("<IBBHQQ")
_SECTION = struct.Struct("<IIQQQQI")
# What a compiler appends to the parts and copies that it makes of a function.
_CLONE = regex(r"(\.(cold|part|isra|constprop|lto_priv|llvm|localalias|warm)(\.\d+)*)+$|@.*")
_BLOCK_BITS = 14
MAX_FILES = 512
_DEBUG_FILES = "/usr/lib/debug"


@dataclass(slots=True)
class _Known:
    functions: dict[int, str | None] = field(default_factory=dict)
    exports: Mapping[str, int] | None = None
    debug: list[tuple[str, int]] | None = None


# Keyed by name, size and time, so that each attempt's copy of a library counts as the same file.
_known: dict[tuple[str, int, int], _Known] = {}


def functions_at(path: str, offsets: Collection[int]) -> Mapping[int, str | None]:
    """Return the function that contains each offset from the load address, or None for it.

    A function that merely lies near an offset is never given.
    """
    known = _known_of(path).functions
    if wanted := sorted({offset for offset in offsets if offset not in known}):
        known.update(dict.fromkeys(wanted))
        with _opened(path) as elf:
            known.update(elf.functions_at(wanted) if elf else {})
    return known


def exports(path: str) -> Mapping[str, int]:
    """Return the offsets of the exported symbols that capture reads: Python's, and a few more."""
    known = _known_of(path)
    if known.exports is None:
        known.exports = {}
        with _opened(path) as elf:
            known.exports = elf.exports((b"Py", b"_Py", b"rec", b"__a")) if elf else {}
    return known.exports


def debug_file(path: str) -> tuple[str, int] | None:
    """Return the file that has a module's debug information, and the module's base address.

    Adding the base to an offset gives an address in that file.
    """
    known = _known_of(path)
    if known.debug is None:
        known.debug = []
        with _opened(path) as elf:
            candidates = (path, *_separate_files(path, elf)) if elf else ()
            if found := next(filter(_has_debug_information, candidates), None):
                known.debug = [("" if found == path else found, elf.base if elf else 0)]
    return next(((found or path, base) for found, base in known.debug), None)


def _separate_files(path: str, elf: "_Elf") -> Iterator[str]:
    """Yield the paths of separate debug files, from the places where gdb looks."""
    if build := elf.section(b".note.gnu.build-id")[16:].hex():
        yield f"{_DEBUG_FILES}/.build-id/{build[:2]}/{build[2:]}.debug"
    if name := os.fsdecode(elf.section(b".gnu_debuglink").partition(b"\0")[0]):
        folder = os.path.dirname(path)
        for beside in (folder, f"{folder}/.debug", _DEBUG_FILES + folder):
            with _opened(f"{beside}/{name}") as other:
                # One from another build would give wrong lines.
                if other and other.section(b".note.gnu.build-id")[16:].hex() == build:
                    yield f"{beside}/{name}"


def _has_debug_information(path: str) -> bool:
    with _opened(path) as elf:
        return bool(elf and elf.section(b".debug_line", most=1))
    return False


def _known_of(path: str) -> _Known:
    try:
        status = os.stat(path)
    except OSError:
        return _Known()
    if len(_known) > MAX_FILES:
        _known.clear()
    key = (os.path.basename(path), status.st_size, status.st_mtime_ns)
    return _known.get(key) or _known.setdefault(key, _Known())


class _Elf:
    def __init__(self, data: mmap.mmap) -> None:
        if data[:6] != b"\x7fELF\x02\x01":
            raise ValueError("not a 64-bit, little-endian ELF file")
        self._data = data
        programs, sections = struct.unpack_from("<QQ", data, 32)
        program_size, program_count, section_size, count = struct.unpack_from("<4H", data, 54)
        segments = (
            struct.unpack_from("<IIQQ", data, programs + n * program_size)
            for n in range(program_count)
        )
        # By the first segment alone: patchelf adds others anywhere in the file.
        start, at = min((start, at) for kind, _, at, start in segments if kind == _PT_LOAD)
        self.base = start - at
        self._sections = [
            _SECTION.unpack_from(data, sections + n * section_size) for n in range(count)
        ]

    def _table(self, *kinds: int) -> tuple[int, int, int]:
        """Return the start, the end and the names' offset of the first table of these kinds."""
        for wanted in kinds:
            for _, kind, _, _, start, size, names in self._sections:
                if kind == wanted:
                    return start, start + size, self._sections[names][4]
        return 0, 0, 0

    def section(self, wanted: bytes, most: int = 4096) -> bytes:
        names = self._sections[struct.unpack_from("<H", self._data, 62)[0]][4]
        for name, kind, _, _, start, size, _ in self._sections:
            if kind != _NOBITS and self._name(names + name) == wanted:
                return self._data[start : start + min(size, most)]
        return b""

    def _name(self, at: int) -> bytes:
        return self._data[at : self._data.find(b"\0", at)]

    def exports(self, prefixes: tuple[bytes, ...]) -> dict[str, int]:
        start, end, names = self._table(_DYNSYM)
        return {
            self._name(names + name).decode("latin-1"): value - self.base
            for name, _, _, section, value, _ in _SYMBOL.iter_unpack(self._data[start:end])
            if section and self._data[names + name : names + name + 3].startswith(prefixes)
        }

    def functions_at(self, offsets: list[int]) -> dict[int, str]:
        start, end, names = self._table(_SYMTAB, _DYNSYM)
        addresses = [offset + self.base for offset in offsets]
        found: dict[int, list[bytes]] = {}
        for index in self._near(addresses, start, end):
            name, info, _, section, value, size = _SYMBOL.unpack_from(self._data, index)
            if section and info & 0xF in _FUNCTION_TYPES:
                first, last = (bisect.bisect_left(addresses, at) for at in (value, value + size))
                for offset in offsets[first:last]:
                    found.setdefault(offset, []).append(self._name(names + name))
        return {offset: _readable(aliases) for offset, aliases in found.items()}

    def _near(self, addresses: list[int], start: int, end: int) -> list[int]:
        """Return the positions of the symbols that start close below an address, or are large."""
        blocks = {(address >> _BLOCK_BITS) - back for address in addresses for back in (0, 1)}
        block = 1 << _BLOCK_BITS
        with memoryview(self._data)[start:end].cast("Q") as words:
            symbols = zip(range(start, end, _SYMBOL.size), words[1::3], words[2::3], strict=True)
            near = [at for at, value, size in symbols if value // block in blocks or size > block]
            del symbols
        return near


def _readable(aliases: list[bytes]) -> str:
    """Return the public one of a function's names, demangled: `raise`, not `__GI_raise`."""
    names = [_CLONE.sub("", alias.decode("utf-8", "replace")) for alias in aliases]
    best = min(names, key=lambda n: (n in ("gsignal", "cfree"), n.startswith("_"), len(n), n))
    return demangle(best)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[_Elf | None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.suppress(ValueError, TypeError, IndexError, struct.error))
        try:
            file = stack.enter_context(open(path, "rb"))
            elf = _Elf(stack.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
        except (OSError, ValueError, struct.error):
            elf = None
        yield elf
