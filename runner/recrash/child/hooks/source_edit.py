"""Shifts the lines read from a module's file, once that module of the repro has begun to run.

They come from a private copy with no name, so the file itself is never changed, wherever the
repro runs and however it ends.
"""

from __future__ import annotations

import builtins
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

# A test may mock these, or forbid them in an event loop.
_open, _FileIO, _stat, _urandom = builtins.open, io.FileIO, os.stat, os.urandom
_create, _unlink = os.open, os.unlink


def install(shift: int) -> None:
    def open(file: Any, mode: Any = "r", *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        reading = mode in ("r", "rt", "rb") and len(arguments) < 6
        if (
            reading
            and not options.get("opener")
            and _is_running_source(file)
            and not _is_for_a_report()
        ):
            options["opener"] = lambda path, _: _shifted_copy(path, shift)
        return _open(file, mode, *arguments, **options)

    vars(builtins)["open"] = tools.replace(io, "open", open)


def _is_running_source(file: Any) -> bool:
    path = os.fspath(file) if hasattr(file, "__fspath__") else file
    if not (isinstance(path, str) and path.endswith(".py") and tools.is_own(path)):
        return False
    name = path.rpartition("/")[2]
    for module in list(sys.modules.values()):
        # getattr would load lazy modules. A module gets `__builtins__` once its code runs.
        names = object.__getattribute__(module, "__dict__") if type(module) is type(sys) else {}
        source = names.get("__file__") if "__builtins__" in names else None
        if isinstance(source, str) and source.endswith(name) and _is_same_file(source, path):
            return True
    return False


def _is_same_file(one: str, other: str) -> bool:
    try:
        return _stat(one)[1:3] == _stat(other)[1:3]  # the inode and the device
    except (OSError, ValueError):
        return False


def _is_for_a_report() -> bool:
    """Tell whether pytest is reading source for a traceback.

    A failure is named by the source that pytest prints, so that must not be shifted.
    """
    frame: Any = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith("_pytest._code"):
        frame = frame.f_back
    return frame is not None


def _shifted_copy(path: str, shift: int) -> int:
    with _FileIO(path) as source:
        lines = source.readall().splitlines(keepends=True)
    # An encoding can be declared only in the first two lines.
    top = max((n + 1 for n, line in enumerate(lines[:2]) if _declares_encoding(line)), default=0)
    lines[top : top + max(0, -shift)] = [b"\n"] * max(0, shift)
    name = f"{os.environ.get('TMPDIR') or '/tmp'}/recrash-source-{_urandom(8).hex()}"
    copy = _create(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    _unlink(name)
    with _FileIO(copy, "w", closefd=False) as file:
        file.write(b"".join(lines))
        file.seek(0)
    return copy


def _declares_encoding(line: bytes) -> bool:
    return line.startswith(b"\xef\xbb\xbf") or (line.startswith(b"#") and b"coding" in line)
