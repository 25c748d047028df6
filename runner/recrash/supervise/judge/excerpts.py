"""The source around the lines that a failure points to."""

import contextlib
import io
import itertools
import os
from collections.abc import Iterable
from typing import BinaryIO, TextIO

from recrash.capture.stacks import C_LIBRARY, INTERPRETER
from recrash.model.attempt import Excerpt
from recrash.model.crash import Crash, NativeFrame, PythonFrame
from recrash.model.encoding import python_source
from recrash.supervise.process.launch import Place
from recrash.workspace.paths import is_installed

_AROUND = 2
_LONGEST_LINE = 300
_NOT_OWN = ("/usr/include/", "/usr/lib/", "<")


def excerpts_of(crash: Crash, place: Place) -> tuple[Excerpt, ...]:
    """Return the source around each stack's innermost readable frame in the program's own code."""
    stacks = [_own(crash.native_stack), _own(crash.python_stack)]
    for origin in filter(None, (crash.block.allocated, crash.block.freed)) if crash.block else ():
        stacks += [_own(origin.native), _own(filter(None, [origin.python]))]
    found = (next(filter(None, (_excerpt(f, place) for f in stack)), None) for stack in stacks)
    return tuple(dict.fromkeys(filter(None, found)))


def _own(frames: Iterable[NativeFrame | PythonFrame]) -> list[NativeFrame | PythonFrame]:
    def is_own(frame: NativeFrame | PythonFrame) -> bool:
        if isinstance(frame, NativeFrame):
            return not (frame.module or "").startswith((*C_LIBRARY, *INTERPRETER))
        return not is_installed(frame.file or "")

    placed = (f for f in frames if f.file and f.line and not f.file.startswith(_NOT_OWN))
    return list(itertools.islice(filter(is_own, placed), 3))


def _excerpt(frame: NativeFrame | PythonFrame, place: Place) -> Excerpt | None:
    path, line = os.path.join(place.cwd, frame.file or ""), frame.line or 0
    first = max(1, line - _AROUND)
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file, _as_text(file, frame) as source:
                lines = list(itertools.islice(source, first - 1, line + _AROUND))
            # A long line is left out whole: half of a secret would not be recognised.
            kept = tuple(text.rstrip() if len(text) < _LONGEST_LINE else "…" for text in lines)
            return (
                Excerpt(frame.file or "", line, first, kept) if len(kept) > line - first else None
            )
    return None


def _as_text(file: BinaryIO, frame: NativeFrame | PythonFrame) -> TextIO:
    if isinstance(frame, PythonFrame):
        return python_source(file)
    return io.TextIOWrapper(file, "utf-8-sig", "replace")
