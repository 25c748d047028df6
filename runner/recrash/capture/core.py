"""Stacks from a Linux core file, for where tracing is denied or turned off."""

import bisect
import contextlib
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import BinaryIO

from recrash.capture import elf
from recrash.capture.evidence import Death, Stacks
from recrash.capture.hang import Sampled, choose_thread, common_stacks, stacks_of
from recrash.capture.ptrace import SignalInfo
from recrash.capture.snapshot import AddressSpace, Region, Registers, Snapshot
from recrash.capture.stacks import C_LIBRARY, StackReader

_PT_LOAD, _PT_NOTE, _ET_CORE = 1, 4, 4
_NT_PRSTATUS, _NT_PRPSINFO, _NT_SIGINFO, _NT_FILE = 1, 3, 0x53494749, 0x46494C45
_REGISTERS_IN_PRSTATUS = 112
_HEADER_BYTES = 1024  # they hold the layout and the build id


class Core:
    """A core file.

    Raises ValueError for a file that is no core, or is cut short before its notes end.
    """

    def __init__(self, file: BinaryIO, executable: str | None = None) -> None:
        self._file, self._executable = file, executable
        try:
            self._parse()
        except (struct.error, KeyError, IndexError, StopIteration) as error:
            raise ValueError(f"{file.name} is not a whole core file") from error

    def _parse(self) -> None:
        header = self._at(0, 64)
        if header[:6] != b"\x7fELF\x02\x01" or header[16] != _ET_CORE:
            raise ValueError(f"{self._file.name} is not a core file")
        table, count = struct.unpack_from("<Q16xH", header, 32)
        segments = list(struct.iter_unpack("<IIQQQQQQ", self._at(table, 56 * count)))
        # Linux 6.12 orders them by size, and so do later ones with `kernel.core_sort_vma`.
        self._loads = sorted((s for s in segments if s[0] == _PT_LOAD), key=lambda s: s[3])
        self._starts = [segment[3] for segment in self._loads]
        self._notes: dict[int, list[bytes]] = {}
        notes = next(segment for segment in segments if segment[0] == _PT_NOTE)
        for kind, content in _split_notes(self._at(notes[2], notes[5])):
            self._notes.setdefault(kind, []).append(content)
        process = self._notes[_NT_PRPSINFO][0]
        self.pid, _, self.group, _ = struct.unpack_from("<4i", process, 24)
        self.name = process[40:56].partition(b"\0")[0].decode("utf-8", "replace")
        self.signal = SignalInfo.unpack(self._notes.get(_NT_SIGINFO, [bytes(128)])[0])
        self.is_whole = all(
            s[2] + s[5] <= os.fstat(self._file.fileno()).st_size for s in self._loads
        )
        # The thread that died comes first.
        self._registers = {
            struct.unpack_from("<i", status, 32)[0]: Registers.unpack(
                status[_REGISTERS_IN_PRSTATUS:]
            )
            for status in self._notes[_NT_PRSTATUS]
        }

    def _at(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def _read(self, address: int, size: int) -> bytes:
        index = bisect.bisect_right(self._starts, address) - 1
        _, _, offset, start, _, stored, _, _ = self._loads[index]
        if index < 0 or address >= start + stored:
            return b""
        data = self._at(offset + address - start, min(size, start + stored - address))
        if 0 < len(data) < size:
            data += self._read(address + len(data), size - len(data))
        return data

    @cached_property
    def _mapped(self) -> list[tuple[int, int, int, str]]:
        """The start, end, offset and path of each part of a file. The executable comes first."""
        listing = self._notes.get(_NT_FILE, [bytes(16)])[0]
        count, page = struct.unpack_from("<QQ", listing)
        spans = struct.iter_unpack("<QQQ", listing[16 : 16 + 24 * count])
        paths = [os.fsdecode(path) for path in listing[16 + 24 * count :].split(b"\0")]
        paths = [(self._executable or path) if path == paths[0] else path for path in paths]
        return [(s[0], s[1], s[2] * page, path) for s, path in zip(spans, paths, strict=False)]

    @property
    def program(self) -> str | None:
        return self._mapped[0][3] if self._mapped else None

    @cached_property
    def changed(self) -> list[str]:
        """The programs and libraries that are gone, or whose headers differ from the core's."""
        found = []
        # A small library's first page is mapped again, further on, as its writable data.
        firsts = {path: start for start, _, at, path in sorted(self._mapped)[::-1] if not at}
        for path, start in reversed(firsts.items()):
            if (then := self._read(start, _HEADER_BYTES)).startswith(b"\x7fELF"):
                now = b""
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    now = file.read(len(then))
                found += [path] if now != then else []
        return found

    def last_words(self) -> str:
        """Return the message that glibc printed as it aborted, which it also keeps in memory."""
        for start, _, offset, path in self._mapped:
            is_usable = not offset and path not in self.changed
            if is_usable and os.path.basename(path).startswith(C_LIBRARY):
                at = elf.exports(path).get("__abort_msg")
                address = int.from_bytes(self._read(start + at, 8), "little") if at else 0
                if address:
                    return (
                        self._read(address + 4, 2000).partition(b"\0")[0].decode(errors="replace")
                    )
        return ""

    def _regions(self) -> Iterator[Region]:
        """Yield the memory regions, giving each changed file a path that cannot be read.

        Another build's symbols would name the wrong functions.
        """
        changed = {path: f"/dev/null/{os.path.basename(path)}" for path in self.changed}
        files = {s: (end, offset, changed.get(p, p)) for s, end, offset, p in self._mapped}
        stored = {s[3]: (s[3] + s[6], bool(s[1] & 1)) for s in self._loads}
        for start in sorted(files.keys() | stored.keys()):
            end, offset, path = files.get(start, (0, 0, ""))
            # gdb leaves out the parts that it could read from the files, which is the code.
            yield Region(start, *stored.get(start, (end, True)), offset, path)

    def _reader(self, variables: bool) -> StackReader:
        space = AddressSpace(self._regions())
        path = f"/proc/self/fd/{self._file.fileno()}"  # its name may be gone already
        return StackReader(
            Snapshot(self.pid, space, self._read, self._registers, {}, path, variables)
        )

    def death(self, variables: bool = False) -> Death:
        tid, registers = next(iter(self._registers.items()))
        with self._reader(variables) as reader:
            frames = reader.unwinder.frames(registers)
            handlers = [index for index, frame in enumerate(frames) if frame.interrupted]
            if handlers and self.signal.sender == self.pid:  # a handler raised it again
                frames = frames[handlers[-1] :]
            stacks = reader.death(tid, frames, self.signal.address)
        return Death(self.pid, self.name, self.signal.number, self.signal.address, stacks)

    def hang(self, variables: bool = False) -> Stacks:
        with self._reader(variables) as reader:
            threads = [Sampled(self.pid, [stack]) for stack in reader.threads({})]
        stuck = choose_thread(threads)
        note = "a core file shows one instant, so a busy loop may be caught at different places"
        found = stacks_of(threads, stuck, *common_stacks(stuck.samples))
        return replace(found, source="core", notes=(note,))


def _split_notes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        name_size, size, kind = struct.unpack_from("<III", data, at)
        start = at + 12 + (name_size + 3 & ~3)
        if data[at + 12 : start].startswith(b"CORE"):
            yield kind, data[start : start + size]
        at = start + (size + 3 & ~3)
