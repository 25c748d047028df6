"""Which system this is, and the C library's calls that Python does not wrap."""

import os
import signal
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ctypes

FAULTS = frozenset(
    getattr(signal, name)
    for name in ("SIGABRT", "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")
    if hasattr(signal, name)
)
REAL_SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)  # noqa: TID251
SYSTEMS = ("linux", "macos", "windows")
ARCHITECTURES = ("x86_64", "arm64")
PLATFORMS = (*SYSTEMS, *ARCHITECTURES, *(f"{s}-{a}" for s in SYSTEMS for a in ARCHITECTURES))
MAXRSS_UNIT = 1 if REAL_SYSTEM == "macos" else 1024  # bytes, as the real kernel counts them


def system() -> str:
    """Return the system's name: linux, macos or windows.

    For tests, RECRASH_PLATFORM forces another, such as macos-arm64.
    """
    return os.environ.get("RECRASH_PLATFORM", "").partition("-")[0] or REAL_SYSTEM


def platform_names() -> tuple[str, str, str]:
    """Return the names in `platforms` that match this machine, with the most exact last."""
    import platform

    forced = os.environ.get("RECRASH_PLATFORM", "").partition("-")[2]
    architecture = usual_spelling(forced or platform.machine())
    return system(), architecture, f"{system()}-{architecture}"


def usual_spelling(platform: str) -> str:
    """Return a platform's name as recrash spells it, such as macos-arm64 for darwin-aarch64."""
    others = {"darwin": "macos", "mac": "macos", "osx": "macos", "aarch64": "arm64"}
    others |= {"amd64": "x86_64", "x64": "x86_64"}
    parts = platform.lower().replace("x86-64", "x86_64").split("-")
    return "-".join(others.get(part, part) for part in parts)


@cache
def libc() -> "ctypes.CDLL":
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def read_proc(path: str) -> bytes:
    """Return the content of a file under /proc, or no bytes if its process is gone."""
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
    """Return the first word after `name:` in text laid out like /proc/PID/status, or else 0."""
    words = (b"\n" + status).partition(b"\n" + name + b":")[2].split(None, 1)
    return words[0] if words else b"0"
