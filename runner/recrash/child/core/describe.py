"""An exception as plain values: (type, message, frames, notes, cause, context, members)."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
else:
    Any = object  # importing `typing`, or even `__future__`, would slow every attempt

MAX_TEXT = 64 * 1024
MAX_FRAMES = 1100  # a whole RecursionError, at the default limit
MAX_EXCEPTIONS = 100
MAX_DEPTH = 20


def exception(error: BaseException, helper_folder: str) -> Any:
    seen: Any = set()

    def describe(error: Any, depth: int) -> Any:
        if error is None or id(error) in seen or len(seen) >= MAX_EXCEPTIONS or depth > MAX_DEPTH:
            return None
        seen.add(id(error))
        context = None if error.__suppress_context__ else error.__context__
        return (
            _type_name(type(error)),
            _message(error),
            _frames(error, helper_folder),
            _notes(error),
            describe(error.__cause__, depth + 1),
            describe(context, depth + 1),
            [describe(member, depth + 1) for member in _members(error)],
        )

    return describe(error, 0)


def exit_request(status: Any, frame: Any, handled: Any, helper_folder: str) -> Any:
    """Return a call of `sys.exit` described as an exception, and the exit code that it asks for."""
    frames: Any = []
    while frame is not None and len(frames) < MAX_FRAMES:
        if not frame.f_code.co_filename.startswith(helper_folder):
            frames.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    code, text = (int(status) & 0xFF, "") if isinstance(status, int) else (1, _text(status))
    return (None, text, frames, [], None, exception(handled, helper_folder), []), code


def _type_name(kind: type) -> str:
    """Return an exception class's name as a traceback prints it."""
    if kind.__module__ in ("builtins", "__main__"):
        return kind.__qualname__
    return f"{kind.__module__}.{kind.__qualname__}"


def _text(value: object) -> str:
    try:
        text = "".join(["", str(value)])  # marshal refuses subclasses of str
    except Exception:
        return "<exception str() failed>"
    if len(text) > MAX_TEXT:
        return text[: MAX_TEXT // 2] + " … " + text[-MAX_TEXT // 2 :]
    return text


def _message(error: BaseException) -> str:
    return _text(error.msg if isinstance(error, SyntaxError) and error.msg else error)


def _notes(error: BaseException) -> "list[str]":
    notes = getattr(error, "__notes__", None)
    return [_text(note) for note in notes[:20]] if isinstance(notes, (list, tuple)) else []


def _members(error: Any) -> Any:
    is_group = any(base.__name__ == "BaseExceptionGroup" for base in type(error).__mro__)
    return error.exceptions[:MAX_EXCEPTIONS] if is_group else ()


def _frames(error: BaseException, helper_folder: str) -> Any:
    frames: Any = []
    entry = error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        if not code.co_filename.startswith(helper_folder):
            frames.append((code.co_name, code.co_filename, entry.tb_lineno))
        entry = entry.tb_next
    if isinstance(error, SyntaxError) and error.filename and isinstance(error.lineno, int):
        frames.append((None, _text(error.filename), error.lineno))
    return frames[::-1][:MAX_FRAMES]
