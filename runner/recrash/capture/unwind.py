"""Walks native stacks with elfutils' libdw, through the interface in libdwfl.h.

pystack's own native frames name the wrong caller for a function that does not return, which is
the culprit of every abort, and have no cap. So the libdw in its wheel is called directly.
"""

import ctypes
import glob
import importlib.util
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from recrash.capture.snapshot import MACHINE, Registers, Snapshot

MAX_FRAMES = 256
_PAGE = 4096
_SIGNATURE_MASK = -2  # the register number by which libdw takes aarch64's


@dataclass(frozen=True)
class Frame:
    address: int  # inside the instruction that was running: for a caller, inside the call
    interrupted: bool  # by a signal whose handler is further in


@cache
def libdw() -> ctypes.CDLL | None:
    spec = importlib.util.find_spec("pystack")
    package = os.path.dirname(spec.origin) if spec and spec.origin else ""
    bundled = glob.glob(f"{glob.escape(package)}.libs/libdw*.so*") if package else []
    for path in (*bundled, "libdw.so.1"):
        try:
            return _declare(ctypes.CDLL(path))
        except (OSError, AttributeError):
            continue
    return None


def _declare(library: ctypes.CDLL) -> ctypes.CDLL:
    pointer = c_void_p
    for name, result, *arguments in (
        ("begin", pointer, pointer),
        ("end", None, pointer),
        ("report_module", pointer, pointer, c_char_p, c_uint64, c_uint64),
        ("report_end", c_int, pointer, pointer, pointer),
        ("attach_state", c_bool, pointer, pointer, c_int, pointer, pointer),
        ("getthread_frames", c_int, pointer, c_int, pointer, pointer),
        ("thread_state_registers", c_bool, pointer, c_int, ctypes.c_uint, pointer),
        ("thread_state_register_pc", None, pointer, c_uint64),
        ("frame_pc", c_bool, pointer, pointer, pointer),
    ):
        function = getattr(library, f"dwfl_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class _Walk:
    """The state behind libdw's callbacks. There is one, as callbacks are slow to make."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        self.snapshot: Any = None
        self.registers = Registers()
        self.signature_mask = c_uint64()
        self.pages: dict[int, memoryview] = {}
        self.frames: list[tuple[int, bool]] = []
        self._pc, self._activation = c_uint64(), c_bool()
        self._outputs = (byref(self._pc), byref(self._activation))
        self.on_frame = CFUNCTYPE(c_int, c_void_p, c_void_p)(self._on_frame)
        self._callbacks = (
            # Debug files are not looked for: they are slow, and differ between machines.
            CFUNCTYPE(c_int)(lambda: -1),
            CFUNCTYPE(c_int)(lambda: 0),
            CFUNCTYPE(c_bool)(lambda: True),
            CFUNCTYPE(c_bool, c_void_p, c_uint64, POINTER(c_uint64))(self._read_word),
            CFUNCTYPE(c_bool, c_void_p)(self._set_registers),
        )
        find_elf, no_debug_file, *threads = (
            ctypes.cast(function, c_void_p)
            for function in (library.dwfl_linux_proc_find_elf, *self._callbacks)
        )
        self.file_callbacks = (c_void_p * 4)(find_elf, no_debug_file)  # Dwfl_Callbacks
        self.thread_callbacks = (c_void_p * 6)(*threads)  # Dwfl_Thread_Callbacks

    def _read_word(self, _: int, address: int, result: Any) -> bool:
        number, at = divmod(address, _PAGE)
        if (page := self.pages.get(number)) is None:
            page = self.pages[number] = memoryview(self.snapshot.read(number * _PAGE, _PAGE + 8))
        if at + 8 > len(page):
            return False
        result[0] = int.from_bytes(page[at : at + 8], "little")
        return True

    def _set_registers(self, thread: int) -> bool:
        values = (c_uint64 * len(self.registers.dwarf))(*self.registers.dwarf)
        self.library.dwfl_thread_state_register_pc(thread, self.registers.pc)
        if MACHINE == "aarch64":
            mask = byref(self.signature_mask)
            self.library.dwfl_thread_state_registers(thread, _SIGNATURE_MASK, 1, mask)
        return bool(self.library.dwfl_thread_state_registers(thread, 0, len(values), values))

    def _on_frame(self, state: int, _: int) -> int:
        if not self.library.dwfl_frame_pc(state, *self._outputs):
            return 1
        self.frames.append((self._pc.value, self._activation.value))
        return len(self.frames) >= MAX_FRAMES


@cache
def _walk() -> _Walk | None:
    library = libdw()
    return _Walk(library) if library else None


class Unwinder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._walk = walk = _walk()
        if walk is None:
            return
        self._session = walk.library.dwfl_begin(walk.file_callbacks)
        for module in snapshot.space.modules:
            name = module.path
            if name == "[vdso]":  # libdw then reads it from the memory of this live thread
                name = f"[vdso: {next(iter(snapshot.registers), snapshot.pid)}]"
            walk.library.dwfl_report_module(
                self._session, os.fsencode(name), module.start, module.end
            )
        walk.library.dwfl_report_end(self._session, None, None)
        walk.library.dwfl_attach_state(
            self._session, None, snapshot.pid, walk.thread_callbacks, None
        )

    def frames(self, registers: Registers) -> list[Frame]:
        walk, space = self._walk, self._snapshot.space
        if walk is None or not registers.dwarf:
            return []
        if not space.find(registers.pc)[0]:  # a call through a bad pointer has no frame
            registers = registers.before_call(self._snapshot.read)
        walk.snapshot, walk.registers, walk.pages, walk.frames = self._snapshot, registers, {}, []
        # aarch64 signs return addresses, in the bits that no address of code uses.
        walk.signature_mask.value = -1 << space.end.bit_length()
        walk.library.dwfl_getthread_frames(self._session, self._snapshot.pid, walk.on_frame, None)
        frames: list[Frame] = []
        for pc, exact in walk.frames:
            if not space.find(pc - (not exact))[0]:
                break  # the stack is overwritten from here on
            frames.append(Frame(pc - (not exact), exact and bool(frames)))
        return frames

    def close(self) -> None:
        if self._walk:
            self._walk.library.dwfl_end(self._session)
            self._walk.snapshot, self._walk.pages = None, {}
