"""Acts once every exit handler has run, and can end the process there."""

from __future__ import annotations

import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_actions: list[Callable[[], None]] = []
_skips_teardown = False
_is_registered = False


class _LastHandler:
    """`atexit` lets go of its handlers once all have run, whenever they were registered."""

    has_run = False

    def __call__(self) -> None:
        self.has_run = sys._getframe().f_back is None  # and not run early by the program

    def __del__(self) -> None:
        global _is_registered
        _is_registered = False
        if not self.has_run:
            return
        for action in _actions:
            action()
        if _skips_teardown:
            self.afterwards = _cut_the_exit_short()


def _register() -> None:
    global _is_registered
    if not _is_registered:
        _is_registered = True
        atexit.register(_LastHandler())


def after_exit_handlers(action: Callable[[], None]) -> None:
    _actions.append(action)
    _register()


def skip_teardown() -> None:
    """Has the process end without destroying its modules, or running C's exit handlers."""
    global _skips_teardown
    _skips_teardown = True
    _register()


def _cut_the_exit_short() -> object:
    """Leaves the interpreter nothing to destroy once what this returns is dropped.

    Calling `os._exit` would be simpler, but only the interpreter knows the exit code.
    """
    _end_at_the_start_of_exit()
    kept: list[Any] = [dict(sys.modules)]
    kept.append(kept)  # a frozen cycle is never freed
    gc.freeze()
    # No line of Python follows this one's work, so no daemon thread gets to miss its modules.
    return type("Emptier", (), {"__del__": sys.modules.clear})()


def _end_at_the_start_of_exit() -> None:
    """glibc passes the exit code to what `on_exit` registers, and calls the latest first."""
    try:
        native = __import__("_ctypes")
        everything = native.dlopen(None, os.RTLD_LOCAL)
        on_exit, end = (native.dlsym(everything, name) for name in ("on_exit", "_exit"))
    except (ImportError, OSError):
        return
    address = type("Address", (native._SimpleCData,), {"_type_": "P"})
    native.call_function(on_exit, (address(end), None))
