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
    """An exit handler whose destructor runs after all the other handlers.

    `atexit` drops its handlers only once all have run, in whatever order they were registered.
    """

    has_run = False

    def __call__(self) -> None:
        self.has_run = sys._getframe().f_back is None  # false if the program ran it early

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
    """Make the process end without destroying its modules or running C's exit handlers."""
    global _skips_teardown
    _skips_teardown = True
    _register()


def _cut_the_exit_short() -> object:
    """Return an object that, once it is dropped, leaves the interpreter nothing to destroy.

    Calling `os._exit` would be simpler, but only the interpreter knows the exit code.
    """
    _end_at_the_start_of_exit()
    kept: list[Any] = [dict(sys.modules)]
    kept.append(kept)  # a frozen cycle is never freed
    gc.freeze()
    # No Python code runs after this destructor, so no daemon thread can find its modules gone.
    return type("Emptier", (), {"__del__": sys.modules.clear})()


def _end_at_the_start_of_exit() -> None:
    """Register `_exit` as C's first exit handler to run, which skips the others.

    glibc passes the exit code to what `on_exit` registers, and calls the latest handler first.
    """
    try:
        native = __import__("_ctypes")
        everything = native.dlopen(None, os.RTLD_LOCAL)
        on_exit, end = (native.dlsym(everything, name) for name in ("on_exit", "_exit"))
    except (ImportError, OSError):
        return
    address = type("Address", (native._SimpleCData,), {"_type_": "P"})
    native.call_function(on_exit, (address(end), None))
