"""Knows whether other threads or processes may be running beside this one."""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_FIRST = "RECRASH_FIRST_PROCESS"
_IS_FIRST = os.environ.setdefault(_FIRST, str(os.getpid())) == str(os.getpid())
_PROCESS = os.getpid()
# A test may replace these with mocks.
_getpid, _waitid = os.getpid, getattr(os, "waitid", None)
_waiting: list[Callable[[], None]] = []
_has_children: list[bool] = []


def has_other_processes() -> bool:
    return bool(_has_children and _has_unreaped_child()) or not is_first_process()


def is_first_process() -> bool:
    return _IS_FIRST and _getpid() == _PROCESS


def _has_unreaped_child() -> bool:
    """Tell whether this process has an unreaped child. Without `os.waitid`, assume it has.

    Older Pythons on macOS lack that function.
    """
    try:
        if _waitid:
            _waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def is_concurrent() -> bool:
    return bool(_thread._count()) or has_other_processes()


def when_concurrent(action: Callable[[], None]) -> None:
    """Call `action` just before the first thread or process starts, or at once if one has.

    Until then, nothing needs to be traced.
    """
    _waiting.append(action)
    if len(_waiting) == 1:
        os.register_at_fork(before=_before_a_process)
        tools.when_imported("threading", lambda m: _before(m.Thread, "start", begin))
        tools.when_imported("subprocess", lambda m: _before(m.Popen, "__init__", _before_a_process))
        tools.when_imported(
            "multiprocessing.process", lambda m: _before(m.BaseProcess, "start", _before_a_process)
        )
    if is_concurrent():
        begin()


def begin() -> None:
    for number, action in enumerate(_waiting):
        _waiting[number] = _nothing
        tools.aside(action)


def _nothing() -> None:
    pass


def _before_a_process() -> None:
    _has_children[:] = [True]
    begin()


def _before(owner: Any, name: str, action: Callable[[], None]) -> None:
    original = getattr(owner, name)

    def method(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        action()
        return original(*arguments, **keywords)

    setattr(
        owner,
        name,
        sys.modules["functools"].wraps(original)(method) if "functools" in sys.modules else method,
    )
