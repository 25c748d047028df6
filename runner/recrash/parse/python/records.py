"""Exceptions that a logger has written as data: in a task's repr, or in a structured record."""

import re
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
_TYPE_KEYS = ("exc_type", "exception_type", "errorType", "error_type", "type")
_MESSAGE_KEYS = (
    "exc_value",
    "exception_message",
    "errorMessage",
    "error_message",
    "value",
    "message",
)


def task_exceptions(lines: Lines) -> Iterator[Finding]:
    """Reads the exception in an asyncio task's repr. It is a hint, as a traceback says more."""
    for number, text in holding(lines, " exception="):
        if found := _TASK.search(text):
            said = _TEXT.fullmatch(found["arguments"])
            frames = (PythonFrame(found["function"], found["file"]),) if found["function"] else ()
            message = said[2] if said else found["arguments"] or None
            crash = Crash(Kind.EXCEPTION, found["type"], message, python_stack=frames)
            yield Finding(Role.EXCEPTION, number, number + 1, crash, Weight.HINT)


def as_traceback(record: dict[object, object]) -> str | None:
    """The traceback in a record of structlog's or Sentry's, or one with the same kinds of key."""
    name = next((record[key] for key in _TYPE_KEYS if isinstance(record.get(key), str)), None)
    frames = record.get("frames") or record.get("stacktrace") or record.get("stackTrace")
    frames = frames.get("frames") if isinstance(frames, dict) else frames
    is_exception = isinstance(name, str) and re.fullmatch(r"[\w.]*(Error|Exception)", name)
    if not (is_exception or (isinstance(name, str) and "exc_type" in record)):
        return None
    message = next((record[key] for key in _MESSAGE_KEYS if key in record), "")
    lines = [_frame_line(frame) for frame in frames] if isinstance(frames, list) else []
    heading = ["Traceback (most recent call last):"] if lines else []
    return "\n".join([*heading, *lines, f"{name}: {message}"])


def _frame_line(frame: object) -> str:
    if not isinstance(frame, dict):
        return str(frame).rstrip()
    function = frame.get("name") or frame.get("function")
    return f'  File "{frame.get("filename")}", line {frame.get("lineno")}, in {function}'
