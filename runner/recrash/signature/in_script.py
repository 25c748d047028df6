"""Locates crashes within one script, to tell its bug from another of the same type."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from recrash.model.bug import InScript
from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.workspace.paths import is_in_package

T = TypeVar("T")

# What a cut may change in a message: numbers, paths, and the scopes around a name.
_INCIDENTAL = regex(r"0x[0-9a-f]+|\d+|\S*/\S+|(?:\w+\.<locals>\.)+")
_ENOUGH_TO_AGREE = 3


def common_to(crashes: Sequence[Crash], file_name: str) -> InScript:
    """Return the line, callers and message that all of these crashes of the script share."""

    def agreed(values: set[T]) -> T | None:
        return values.pop() if len(crashes) >= _ENOUGH_TO_AGREE and len(values) == 1 else None

    routes = {_script_lines(crash, file_name) for crash in crashes}
    line = agreed({route[0] if route else None for route in routes})
    callers = agreed(set(map(frozenset, routes)))
    return InScript(file_name, line, callers, agreed(set(map(_message, crashes))))


def strikes_there(place: InScript, crash: Crash) -> bool:
    route = _script_lines(crash, place.file_name)
    return (
        place.message in (None, _message(crash))
        and (place.line is None or route[:1] == (place.line,))
        and (not place.callers or place.callers.issuperset(route))
    )


def renumbered(crash: Crash, file_name: str, lines: Mapping[int, int | None]) -> Crash:
    """Return the crash with the script's lines renumbered. A line not in `lines` gets -1."""

    def moved(frame: PythonFrame) -> PythonFrame:
        number = lines.get(frame.line or 0)
        is_numbered = _is_own(frame, file_name) and frame.line
        return replace(frame, line=-1 if number is None else number) if is_numbered else frame

    return replace(crash, python_stack=tuple(map(moved, crash.python_stack)))


def renamed(crash: Crash, file_name: str, new_name: str) -> Crash:
    stack = (replace(f, file=new_name) if _is_own(f, file_name) else f for f in crash.python_stack)
    return replace(crash, python_stack=tuple(stack))


def without_its_frames(place: InScript, crash: Crash) -> Crash:
    """Return the crash with one anonymous frame in place of the script and all that called it."""
    for depth, frame in enumerate(crash.python_stack):
        if _is_own(frame, place.file_name):
            stack = (*crash.python_stack[:depth], PythonFrame("script", place.file_name))
            return replace(crash, python_stack=stack)
    return crash


def _is_own(frame: PythonFrame, file_name: str) -> bool:
    file = frame.file or ""
    return os.path.basename(file) == file_name and not is_in_package(file)


def _script_lines(crash: Crash, file_name: str) -> tuple[int | None, ...]:
    """Return the script's lines that are on the stack, innermost first."""
    own = (f.line for f in crash.python_stack if _is_own(f, file_name) and f.line is not None)
    return tuple(None if line < 0 else line for line in dict.fromkeys(own))


def _message(crash: Crash) -> str:
    if crash.kind is Kind.TIMEOUT:
        return ""
    return _INCIDENTAL.sub("", (crash.message or "").strip().partition("\n")[0])
