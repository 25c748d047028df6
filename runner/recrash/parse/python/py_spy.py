"""`py-spy dump`: where the threads of a live process are."""

import re
import sys
from collections.abc import Iterator
from itertools import takewhile

from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding, indent
from recrash.parse.python.frames import MODULE
from recrash.parse.symbols import demangle, file_name

_THREAD = regex(r'Thread (?:0x[0-9A-Fa-f]++ |\d++ )?\((?:idle|active)(?:\+gil)?\)(?:: "(.*)")?$')
_FRAME = regex(r"(?:(?P<name>.{1,1000}?) )?\((?P<file>[^()]{1,400}?)(?::(?P<line>\d{1,9}+))?\)$")
_VARIABLES = ("Arguments:", "Locals:")
# py-spy prints a path from its package on, so only the name shows whose a module is.
_STANDARD = "<standard library>/"

_Frame = PythonFrame | NativeFrame


def py_spy_dumps(lines: Lines) -> Iterator[Finding]:
    end = 0
    for number, text in holding(lines, " (idle", " (active"):
        if number < end or not _THREAD.match(text):
            continue
        threads, end = _threads(lines, number)
        # The main thread, unless it only waits for the others to end.
        _, frames = min(threads, key=lambda t: (not any(map(_is_own, t[1])), t[0] != "MainThread"))
        native = takewhile(lambda frame: isinstance(frame, NativeFrame), frames)
        crash = Crash(
            Kind.TIMEOUT,
            python_stack=tuple(frame for frame in frames if isinstance(frame, PythonFrame)),
            native_stack=tuple(frame for frame in native if isinstance(frame, NativeFrame)),
        )
        if frames:
            yield Finding(Role.REASON, number, end, crash, Weight.HINT)


def _threads(lines: Lines, start: int) -> tuple[list[tuple[str, list[_Frame]]], int]:
    threads: list[tuple[str, list[_Frame]]] = []
    end, variables_at = start, sys.maxsize
    for number in range(start, len(lines)):
        text = lines[number].strip()
        if not text or indent(lines[number]) > variables_at:
            continue
        variables_at = indent(lines[number]) if text in _VARIABLES else sys.maxsize
        if thread := _THREAD.match(text):
            threads.append((thread[1], []))
        elif frame := _FRAME.match(text):
            threads[-1][1].append(_frame(frame))
        elif text not in _VARIABLES:
            break
        end = number + 1
    return threads, end


def _frame(found: re.Match[str]) -> _Frame:
    name, file, line = found["name"] or MODULE, found["file"], found["line"]
    if file.endswith(".py") or file.startswith("<"):
        top = re.split(r"[/\\.]", file)[0]
        is_standard = top in sys.stdlib_module_names and name != MODULE
        return PythonFrame(name, _STANDARD * is_standard + file, int(line) if line else None)
    function = None if name.startswith("0x") else demangle(name)
    return NativeFrame(function, file=file) if line else NativeFrame(function, file_name(file))


def _is_own(frame: _Frame) -> bool:
    return isinstance(frame, PythonFrame) and not (frame.file or "").startswith(_STANDARD)
