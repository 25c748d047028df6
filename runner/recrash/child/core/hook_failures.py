"""Reports the exceptions that come from a hook's own work, and not from the program.

A hook's function that only forwards the program's call sets `__tracebackhide__`, as in pytest. An
exception that passes through such a function is the program's.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HELPER = __file__.rsplit("/", 2)[0] + "/"
_FORWARDS = "__tracebackhide__"
_MOST_EXCEPTIONS = 100
# the program would reach these limits without a hook too
_LIMIT_ERRORS = (RecursionError, MemoryError)


def report_caught(error: Exception, journal: Any) -> None:
    """Report what a hook raised between the program's lines. The program never sees it."""
    if isinstance(error, _LIMIT_ERRORS):
        return
    frames = _from_the_last_hook(error)
    if _is_of_a_signal_handler(frames):
        raise error
    _report(error, frames[0], journal)


def report_if_from_a_hook(error: Any, journal: Any) -> None:
    """Report an exception that failed the program, if it or any in its chain came from a hook."""
    errors = [error]
    for number, each in enumerate(errors):
        frames = _from_the_last_hook(each)
        is_error = isinstance(each, Exception) and not isinstance(each, _LIMIT_ERRORS)
        is_error = is_error and not _is_a_finalizers_warning(each)
        if is_error and frames and _is_own_work(frames[0]) and not _is_of_a_signal_handler(frames):
            return _report(each, frames[0], journal)
        if number < _MOST_EXCEPTIONS:
            is_group = any(base.__name__ == "BaseExceptionGroup" for base in type(each).__mro__)
            behind = (each.__cause__, each.__context__, *(each.exceptions if is_group else ()))
            errors += [other for other in behind if other is not None]
    return None


def _from_the_last_hook(error: BaseException) -> list[Any]:
    """Return the frames of a traceback, from the helper's innermost frame inward."""
    frames: list[Any] = []
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename.startswith(_HELPER):
            frames = [entry.tb_frame]
        elif frames:
            frames.append(entry.tb_frame)
        entry = entry.tb_next
    return frames


def _is_own_work(frame: Any) -> bool:
    names = frame.f_globals  # only a hook's files are handed the tools
    return "tools" in names and _FORWARDS not in (*names, *frame.f_code.co_varnames)


def _is_a_finalizers_warning(error: BaseException) -> bool:
    """Tell whether a compiled finalizer warned. It gets whichever frame the collector ran in."""
    entry = error.__traceback__
    return isinstance(error, Warning) and bool(entry and not entry.tb_next)


def _is_of_a_signal_handler(frames: list[Any]) -> bool:
    """Tell whether one of the program's signal handlers raised the exception.

    A handler is recognised by its argument, which is the frame that it interrupted.
    """
    if len(frames) < 2:
        return False
    given = list(frames[1].f_locals.values())
    given += [item for value in given if type(value) is tuple for item in value]
    return any(value is frames[0] for value in given)


def _report(error: BaseException, frame: Any, journal: Any) -> None:
    place = frame.f_code.co_filename[len(_HELPER) :], frame.f_lineno, frame.f_code.co_name, None
    details = {"site": "", "value": f"{type(error).__name__}: {error}"[:300]}
    journal.write("sighting", "hook failed", place, details)
