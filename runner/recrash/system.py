"""Which system this is, and the C library's calls that Python does not wrap."""

import ctypes
import os
import signal
import sys
from functools import cache

FAULTS = frozenset(
    getattr(signal, name)
    for name in ("SIGABRT", "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")
    if hasattr(signal, name)
)
_REAL_SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


def system() -> str:
    """linux, macos or windows. RECRASH_PLATFORM forces another system's path, to test it."""
    return os.environ.get("RECRASH_PLATFORM") or _REAL_SYSTEM


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def read_proc(path: str) -> bytes:
    """A whole file of /proc, or nothing if its process is gone."""
    try:
        file = os.open(f"/proc/{path}", os.O_RDONLY)
    except OSError:
        return b""
    try:
        return b"".join(iter(lambda: os.read(file, 65536), b""))
    except OSError:
        return b""
    finally:
        os.close(file)


def status_field(status: bytes, name: bytes) -> bytes:
    """The first word after `name:` in a file laid out like /proc/PID/status."""
    words = status.partition(b"\n" + name + b":")[2].split(None, 1)
    return words[0] if words else b"0"
