"""Turns an exception that a logger has written as a structured record into a traceback."""

import re

_TYPE_KEYS = ("exc_type", "exception_type", "errorType", "error_type", "type")
_MESSAGE_KEYS = (
    "exc_value",
    "exception_message",
    "errorMessage",
    "error_message",
    "value",
    "message",
)


def as_traceback(record: dict[object, object]) -> str | None:
    """Return the traceback in a record of structlog's or Sentry's, or one with similar keys."""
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
