"""What other linkers, kernels, C libraries and processors do, as near as it can be had here."""

import itertools
import platform
import struct
import subprocess
import sys

import pytest

from recrash.capture import core_files as cores
from recrash.capture import cpython, hang, tracer, unwind
from recrash.capture.core import Core
from recrash.capture.snapshot import AddressSpace, Region, Registers, Snapshot
from recrash.capture.source_lines import SourceLines
from recrash.capture.stacks import ThreadStack
from recrash.model.attempt import Call
from recrash.model.crash import NativeFrame
from supervising import compile_library, functions, linux_only

pytestmark = linux_only

PT_LOAD, PT_GNU_RELRO, PAGE = 1, 0x6474E552, 0x10000
UNPADDED = """
PHDRS { head PT_LOAD FILEHDR PHDRS FLAGS(4); code PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6);
        dynamic PT_DYNAMIC; frames PT_GNU_EH_FRAME; }
SECTIONS {
  . = SIZEOF_HEADERS;
  .dynsym : { *(.dynsym) } :head
  .eh_frame_hdr : { *(.eh_frame_hdr) } :head :frames
  .eh_frame : { *(.eh_frame) } :head
  . += CONSTANT(MAXPAGESIZE);
  .text : { *(.text*) } :code
  . += CONSTANT(MAXPAGESIZE);
  .dynamic : { *(.dynamic) } :data :dynamic
}
"""


@pytest.mark.parametrize("capture", ["ptrace", "core"])
def test_a_library_whose_code_starts_in_its_first_page(attempt, calling, write, request, capture):
    """As lld links a small one."""
    if capture == "core":
        request.getfixturevalue("core_files")
    source = write("small.c", "void poke(void) { *(volatile int *)24 = 1; }")
    script = write("unpadded.ld", UNPADDED)
    flags = ("-nostdlib", "-Wl,-z,noseparate-code,--build-id=none", "-T", script)
    library = compile_library(source, source.parent, *flags, compiler="gcc")
    made = attempt(calling("faults.poke()", path=library), capture=capture)
    assert made.crash.native_stack[0].function == "poke"
    assert "_PyEval_EvalFrameDefault" in functions(made.crash.native_stack)


def test_a_library_with_a_segment_added_at_the_end_of_its_file(attempt, calling, library, tmp_path):
    """As patchelf leaves those in wheels: further into the file than into memory."""
    data = bytearray(library.read_bytes())
    table, count = struct.unpack_from("<Q16xH", data, 32)
    headers = {
        at: struct.unpack_from("<2I6Q", data, at) for at in range(table, table + 56 * count, 56)
    }
    spare = max(at for at, header in headers.items() if header[0] == PT_GNU_RELRO)
    end = max(header[3] + header[6] for header in headers.values() if header[0] == PT_LOAD)
    address = -(-end // PAGE) * PAGE
    offset = address + -(-len(data) // PAGE) * PAGE
    struct.pack_into("<2I6Q", data, spare, PT_LOAD, 4, offset, address, address, 8, 8, PAGE)
    (patched := tmp_path / library.name).write_bytes(data.ljust(offset + 8, b"\0"))
    ordinary, rewritten = (
        attempt(calling("faults.segv()", path=path)).crash for path in (library, patched)
    )
    assert ordinary.native_stack[0].function
    assert rewritten.native_stack == ordinary.native_stack


def test_a_core_whose_segments_are_ordered_by_size(tmp_path, core_files):
    if cores.core_pattern() not in ("core", "core.%p"):
        pytest.skip("core files go elsewhere here")
    code = "import os\ndef doomed(): os.abort()\ndoomed()"
    command = ["sh", "-c", 'ulimit -c $(ulimit -Hc); exec "$@"', "sh", sys.executable, "-c", code]
    subprocess.run(command, cwd=tmp_path)
    (path,) = tmp_path.iterdir()
    with open(path, "r+b", buffering=0) as file:
        table, count = struct.unpack_from("<Q16xH", file.read(64), 32)
        file.seek(table + 56)  # after the notes' own
        loads = [file.read(56) for _ in range(count - 1)]
        file.seek(table + 56)
        file.write(b"".join(sorted(loads, key=lambda load: struct.unpack_from("<Q", load, 32))))
        stacks = Core(file).death().stacks
    assert functions(stacks.python) == ["doomed", "<module>"]
    assert "abort" in functions(stacks.native)


@pytest.mark.parametrize(
    ("pattern", "uses_pid", "name", "is_core", "in_the_way"),
    [
        ("core", 0, "core", False, True),
        ("core", 1, "core", False, False),
        ("core.%e", 0, "core.python", True, True),
        ("core.%e", 0, "core.py", False, False),
        ("core.%e", 1, "core.python.7", True, False),
        ("core.%e.%t", 0, "core.python.7", True, False),
    ],
)
def test_which_files_a_core_could_replace(
    monkeypatch, tmp_path, core_files, pattern, uses_pid, name, is_core, in_the_way
):
    settings = {"core_pattern": pattern, "core_uses_pid": uses_pid}
    monkeypatch.setattr(cores, "read_proc", lambda path: f"{settings[path[11:]]}\n".encode())
    monkeypatch.setattr(cores, "FRESH_SECONDS", -1)
    (tmp_path / name).write_bytes(b"\x7fELF".ljust(16) + b"\x04" if is_core else b"my notes")
    assert bool(cores.CoreFiles(str(tmp_path), "").obstacle) == in_the_way


@pytest.fixture
def unknown_build(monkeypatch):
    """So that pystack reads it."""
    monkeypatch.setattr(cpython, "LAYOUTS", {})


def test_pystack_reads_the_core_of_a_script_that_was_run_by_its_name(
    attempt, write, unknown_build, core_files
):
    script = write("doomed", f"#!{sys.executable}\nimport os\ndef doomed(): os.abort()\ndoomed()")
    script.chmod(0o755)
    crash = attempt([script], capture="core").crash
    assert functions(crash.python_stack) == ["doomed", "<module>"]


def test_pystack_reads_a_process_whose_main_thread_has_exited(attempt, unknown_build):
    code = """
        import ctypes, os, threading
        def late():
            while "zombie" not in open("/proc/self/status").read(): pass
            os.abort()
        threading.Thread(target=late).start()
        ctypes.CDLL(None).pthread_exit(0)
    """
    assert functions(attempt(code).crash.python_stack[:1]) == ["late"]


def test_a_wait_is_seen_beneath_the_helpers_of_glibc_2_41():
    def thread(pid, module, *names):
        frames = [NativeFrame(name, "libc.so.6") for name in (None, None, *names[:-1])]
        calls = tuple(Call(native=frame) for frame in (*frames, NativeFrame(names[-1], module)))
        return hang.Sampled(pid, [ThreadStack(pid, None, calls, (), SourceLines({}))])

    shell, program = thread(1, "bash", "wait4", "execute"), thread(2, "tool", "read", "load")
    assert hang.choose_thread([shell, program]) is program


@pytest.mark.parametrize(("pc", "running"), [(4, True), (8, False), (12, False), (16, True)])
def test_on_aarch64_a_thread_at_or_after_svc_is_in_a_system_call(monkeypatch, pc, running):
    monkeypatch.setattr(tracer, "MACHINE", "aarch64")
    nop, svc = bytes.fromhex("1f2003d5"), bytes.fromhex("010000d4")
    code = nop * 2 + svc + nop * 2
    registers = {7: Registers(pc=pc)}
    snapshot = Snapshot(7, AddressSpace(()), lambda at, n: code[at : at + n], registers, {})
    assert tracer.was_running(snapshot, 7) == running


SIGNING = """
.cfi_startproc simple
.cfi_return_column 30
.cfi_def_cfa 31, 16
.cfi_offset 30, -8
.cfi_escape 0x2d  # DW_CFA_AARCH64_negate_ra_state
.globl signs
signs: .skip 64
.cfi_endproc
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="relabels an x86-64 library")
def test_on_aarch64_a_signed_return_address_is_followed(monkeypatch, write):
    """libdw unwinds for the machine that a file names, wherever it runs."""
    monkeypatch.setattr(unwind, "MACHINE", "aarch64")
    source = write("signing.s", SIGNING)
    library = compile_library(source, source.parent, "-nostdlib", compiler="gcc")
    content = library.read_bytes()
    library.write_bytes(content[:18] + struct.pack("<H", 183) + content[20:])  # EM_AARCH64
    base, sp = 0xFFFF_8000_0000, 0x10000
    symbols = subprocess.check_output(["readelf", "-sW", library], text=True).splitlines()
    pc = base + next(int(line.split()[1], 16) for line in symbols if line.endswith(" signs"))
    stack = struct.pack("<4Q", 0, 0x2B << 48 | pc + 32, 0, 0)
    space = AddressSpace([Region(base, base + 0x4000, True, 0, str(library))])
    registers = Registers((*itertools.repeat(0, 31), sp), pc + 8, sp)
    unwinder = unwind.Unwinder(Snapshot(7, space, lambda at, n: stack * (at == sp), {}, {}))
    assert [frame.address - pc for frame in unwinder.frames(registers)] == [8, 31]
    unwinder.close()
