"""Exceptions that a logger has written in a task's repr."""

from collections.abc import Iterator

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding

_TASK = regex(
    r"<(?:Task|\w*Future) finished\b"
    r"(?:.*?coro=<(?P<function>[\w.<>]++)\(\).*? at (?P<file>\S+?):\d++>)?"
    r".*? exception=(?P<type>[\w.]++)\((?P<arguments>.*)\)"
)
_TEXT = regex(r"""(?:\d++, )?(['"])(.*)\1,?""")


def task_exceptions(lines: Lines) -> Iterator[Finding]:
    """Yield the exception in each asyncio task's repr, as a hint, since a traceback says more."""
    for number, text in holding(lines, " exception="):
        if found := _TASK.search(text):
            said = _TEXT.fullmatch(found["arguments"])
            frames = (PythonFrame(found["function"], found["file"]),) if found["function"] else ()
            message = said[2] if said else found["arguments"] or None
            crash = Crash(Kind.EXCEPTION, found["type"], message, python_stack=frames)
            yield Finding(Role.EXCEPTION, number, number + 1, crash, Weight.HINT)
