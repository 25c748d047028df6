"""A process at one instant, whether it is stopped or in a core file."""

import bisect
import mmap
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from recrash.system import read_proc

MACHINE = os.uname().machine
# Where DWARF's registers 0, 1, … are in the kernel's `user_regs_struct`, then the pc and the sp.
_REGISTERS = {
    "x86_64": ((10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16), 16, 19),
    "aarch64": (tuple(range(32)), 32, 31),
}

# Gives the bytes at an address: fewer than were asked for, where there are none.
Read = Callable[[int, int], bytes]


@dataclass(frozen=True)
class Registers:
    dwarf: tuple[int, ...] = ()
    pc: int = 0
    sp: int = 0

    @classmethod
    def unpack(cls, raw: bytes) -> "Registers":
        if MACHINE not in _REGISTERS or len(raw) < 27 * 8:  # or a 32-bit program
            return cls()
        words = struct.unpack_from(f"{len(raw) // 8}Q", raw)
        order, pc, sp = _REGISTERS[MACHINE]
        return cls(tuple(words[index] for index in order), words[pc], words[sp])

    def before_call(self, read: Read) -> "Registers":
        """Return the caller's registers, given that the callee has run no instruction yet."""
        if MACHINE == "aarch64":
            return Registers(self.dwarf, self.dwarf[30] - 4, self.sp)
        pc, sp = max(int.from_bytes(read(self.sp, 8), "little") - 1, 0), self.sp + 8
        return Registers((*self.dwarf[:7], sp, *self.dwarf[8:16], pc), pc, sp)


@dataclass(frozen=True)
class Module:
    path: str
    start: int
    end: int


@dataclass(frozen=True)
class Region:
    start: int
    end: int
    executable: bool
    offset: int
    path: str  # empty where no file is mapped


class AddressSpace:
    """A map of the code that is loaded in a process."""

    def __init__(self, regions: Iterable[Region]) -> None:
        self._code: list[tuple[Region, Module | None]] = []
        loaded_at: dict[str, int] = {}
        modules: dict[int, Module] = {}
        before = None
        for region in regions:
            if region.offset == 0 and region.path:
                if not _shares_first_page(before, region):
                    loaded_at[region.path] = region.start
                before = region
            if not region.executable:
                continue
            module = None
            if region.path.startswith(("/", "[vdso]")) and region.path in loaded_at:
                module = Module(region.path, loaded_at[region.path], region.end)
                modules[module.start] = module
            self._code.append((region, module))
        self._starts = [region.start for region, _ in self._code]
        self.end = self._code[-1][0].end if self._code else 0
        self.modules: Sequence[Module] = list(modules.values())

    def find(self, address: int) -> tuple[bool, Module | None]:
        """Return whether an address holds code, and its module. Generated code has none."""
        index = bisect.bisect_right(self._starts, address) - 1
        if index < 0 or address >= self._code[index][0].end:
            return False, None
        return True, self._code[index][1]


def _shares_first_page(before: Region | None, region: Region) -> bool:
    """Tell whether a region is the code of a file whose headers were mapped just before it.

    lld does not pad a file, so a small one's headers and code are both mapped from offset 0.
    """
    if before is None or before.path != region.path or before.executable:
        return False
    return region.executable and before.end - before.start == mmap.PAGESIZE


@dataclass(frozen=True)
class Snapshot:
    pid: int
    space: AddressSpace
    read: Read
    registers: Mapping[int, Registers]  # by thread id
    names: Mapping[int, str]
    core_file: str | None = None
    wants_variables: bool = False


class LiveMemory:
    """The memory of a traced process. `tid` is any thread of it that has not exited."""

    def __init__(self, tid: int) -> None:
        self._tid = tid
        try:
            self._file = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
        except OSError:
            self._file = -1

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._file, size, address)
        except (OSError, OverflowError):
            return b""

    def address_space(self) -> AddressSpace:
        return AddressSpace(_regions(os.fsdecode(read_proc(f"{self._tid}/maps"))))

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)


def _regions(maps: str) -> Iterable[Region]:
    for line in maps.split("\n")[:-1]:
        span, permissions, offset, _, _, *path = line.split(None, 5)
        executable = permissions[2] == "x"
        if executable or (path and offset == "00000000"):
            start, _, end = span.partition("-")
            yield Region(int(start, 16), int(end, 16), executable, int(offset, 16), "".join(path))
