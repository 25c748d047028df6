"""One-line complaints with which allocators and other runtimes end a process."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from recrash.model.crash import Crash, Kind
from recrash.parse.finding import Finding, Lines, Role, holding

_GLIBC = (
    r"(?:free|malloc|realloc|munmap_chunk|malloc_consolidate|mremap_chunk|_?int_\w++|tcache_\w++)"
    r"\(\): (?:invalid|double|corrupt|unaligned|unsorted|memory|mismatch|smallbin|largebin|too)"
    r"[\w ()>-]*+|double free or corruption(?: \([\w!]++\))?"
    r"|corrupted (?:size vs\. prev_size[\w ]*+|double-linked list)"
)


class Complaint(NamedTuple):
    needles: tuple[str, ...]  # any of which finds the line quickly
    kind: Kind
    pattern: str  # its group is the message
    example: str  # which the tests run


COMPLAINTS = (
    Complaint(
        ("(): ", "corrupt"),
        Kind.MEMORY,
        rf"({_GLIBC})(?:$|: 0x| \*\*\*)",
        "free(): invalid next size (fast)",
    ),
    Complaint(
        ("malloc: ",),
        Kind.MEMORY,
        r"malloc: \*\*\* error for object 0x\w++: (.*)",
        "python(41,0x1) malloc: *** error for object 0x600: pointer being freed was not allocated",
    ),
    Complaint(
        ("malloc: ",),
        Kind.MEMORY,
        r"\) malloc: ((?:Incorrect checksum|Heap corruption|[Dd]ouble free|Corruption).*)",
        "python(41,0x1) malloc: Heap corruption detected",
    ),
    Complaint(
        ("detected ***",),
        Kind.MEMORY,
        r"\*\*\* ((?:stack smashing|buffer overflow) detected)",
        "*** stack smashing detected ***: terminated",
    ),
    Complaint(
        ("Sanitizer: ",),
        Kind.MEMORY,
        r"ERROR: (AddressSanitizer: (?!SEGV)(?:attempting )?[\w-]++)",
        "==41==ERROR: AddressSanitizer: heap-use-after-free on address 0x602",
    ),
    Complaint(
        ("Sanitizer: ",),
        Kind.MEMORY,
        r"WARNING: ((?:Thread|Memory)Sanitizer: [a-z -]*[a-z])",
        "WARNING: ThreadSanitizer: data race (pid=41)",
    ),
    Complaint(
        (": runtime error: ",),
        Kind.FATAL,
        r"\.(?:[ch]|[ch]pp|cc|cxx|src|pyx):\d++(?::\d++)?: (runtime error: .*)",
        "mesh.c:7:12: runtime error: shift exponent 40 is too large",
    ),
    Complaint(
        ("== Invalid ", "== Mismatched "),
        Kind.MEMORY,
        r"^==\d++== (Invalid (?:read|write|free)|Mismatched free)",
        "==41== Invalid write of size 8",
    ),
    Complaint(
        ("collective operation timeout",),
        Kind.CPP_EXCEPTION,
        r"^(?!\W*+what\(\)|\S*Error).*(Watchdog caught collective operation timeout)",
        "[E ProcessGroupNCCL.cpp:41] [Rank 0] Watchdog caught collective operation timeout: Work",
    ),
    Complaint(
        ("tcmalloc",),
        Kind.MEMORY,
        r"tcmalloc\.cc:\d++\] (Attempt to free invalid pointer)",
        "src/tcmalloc.cc:333] Attempt to free invalid pointer 0x7f",
    ),
    Complaint(
        ("allocation of",),
        Kind.MEMORY,
        r"^(memory allocation of \d++ bytes failed)",
        "memory allocation of 4096 bytes failed",
    ),
    Complaint(
        ("OMP: Error",),
        Kind.FATAL,
        r"(OMP: Error #\d++: .*)",
        "OMP: Error #34: System unable to allocate necessary resources",
    ),
    Complaint(
        ("libgomp: ",),
        Kind.FATAL,
        r"^(libgomp: (?:Thread creation failed|Out of memory).*)",
        "libgomp: Thread creation failed: Resource temporarily unavailable",
    ),
    Complaint(("LLVM ERROR",), Kind.FATAL, r"^(LLVM ERROR: .*)", "LLVM ERROR: out of memory"),
    Complaint(
        ("FATAL ERROR",),
        Kind.FATAL,
        r"^((?:Intel (?:one)?MKL )?FATAL ERROR: .*)",
        "Intel MKL FATAL ERROR: Cannot load libmkl_avx2.so.",
    ),
    Complaint(
        ("fatal runtime",),
        Kind.FATAL,
        r"^fatal runtime error: (.*)",
        "fatal runtime error: stack overflow",
    ),
    Complaint(
        ("Fatal glibc",),
        Kind.FATAL,
        r"^(Fatal glibc error: .*)",
        "Fatal glibc error: malloc assertion failure in sysmalloc",
    ),
    Complaint(
        ("Fatal error: ",),
        Kind.FATAL,
        r"\.swift:\d++: (Fatal error: .*)",
        "Mesh/Load.swift:12: Fatal error: Index out of range",
    ),
    Complaint(
        ("QThread", "QWidget"),
        Kind.FATAL,
        r"^(QThread: Destroyed while .*|QWidget: Must con.*)",
        "QThread: Destroyed while thread is still running",
    ),
    Complaint(
        ("Qt platform",),
        Kind.FATAL,
        r"^(This application failed to start because .*)",
        "This application failed to start because no Qt platform plugin could be initialized.",
    ),
    Complaint(
        ("symbol lookup",),
        Kind.FATAL,
        r": (symbol lookup error: .*)",
        "python: symbol lookup error: libmesh.so: undefined symbol: load",
    ),
    Complaint(
        ("loading shared",),
        Kind.FATAL,
        r": (error while loading shared libraries: .*)",
        "python: error while loading shared libraries: libmesh.so: cannot open",
    ),
    Complaint(
        ("dyld",),
        Kind.FATAL,
        r"^dyld(?:\[\d++\])?: ((?:Symbol not found|Library not loaded).*)",
        "dyld[41]: Library not loaded: @rpath/libmesh.dylib",
    ),
)


def aborts(lines: Lines) -> Iterator[Finding]:
    for needles, kind, pattern, _ in COMPLAINTS:
        for number, text in holding(lines, *needles):
            if found := re.search(pattern, text[:600]):
                yield Finding(Role.REASON, number, number + 1, Crash(kind, message=found[1]))
