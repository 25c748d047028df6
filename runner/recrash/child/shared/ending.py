"""Acts once every exit handler has run, and can shorten the teardown that follows."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_actions: list[Callable[[], None]] = []
_inherited: dict[str, Any] = {}  # a warm parent's modules
_c_calls: list[tuple[Any, ...]] = []
_skips_inherited = False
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
        if _skips_inherited:
            self.afterwards = _remover_of_inherited_modules()


_BoundMethod: Any = type((lambda: None).__get__(0))


def _register() -> None:
    global _is_registered
    if not _is_registered:
        _is_registered = True
        atexit.register(_LastHandler())


def after_exit_handlers(action: Callable[[], None]) -> None:
    _actions.append(action)
    _register()


def prepare_for_forks(native: Any) -> None:
    """Note, in a warm parent, the modules that its forks inherit. `native` is `_ctypes` or None."""
    own = ("__main__", "__mp_main__")
    _inherited.update({name: each for name, each in sys.modules.items() if name not in own})
    kept: list[Any] = [_inherited]
    kept.append(kept)  # a frozen cycle is never freed
    if native:
        native.Py_INCREF(kept)  # nor is this, if the program thaws the collector
        _c_calls.extend(_calls_that_skip_c_handlers(native))


def skip_inherited_teardown() -> None:
    """Make a fork undo only what it does itself from here on, and not what its parent did.

    The parent's modules are not destroyed, and C's exit handlers that are registered by now do not
    run. For a large library, those take longer than many a script.
    """
    global _skips_inherited
    for call, *arguments in () if _skips_inherited else _c_calls:
        call(*arguments)
    _skips_inherited = True
    _register()


def _remover_of_inherited_modules() -> object:
    """Return an object that, once it is dropped, hides the inherited modules from the teardown.

    No Python code runs in or after its destructor, so no daemon thread finds its modules gone.
    """
    removals = map(sys.modules.pop, _inherited, [None] * len(_inherited))
    return type("Remover", (), {"__del__": _BoundMethod(list, removals)})()


def _calls_that_skip_c_handlers(native: Any) -> list[tuple[Any, ...]]:
    """Return calls that register `fflush(NULL)` and then `_exit`, to follow later exit handlers.

    glibc calls the latest handler first, and passes the exit code to what `on_exit` registers.
    """
    names = ("on_exit", "_exit", "__cxa_atexit", "fflush")
    try:
        everything = native.dlopen(None, os.RTLD_LOCAL)
        on_exit, end, at_exit, flush = (native.dlsym(everything, name) for name in names)
    except OSError:
        return []
    address = type("Address", (native._SimpleCData,), {"_type_": "P"})
    return [
        (native.call_function, on_exit, (address(end), None)),
        (native.call_function, at_exit, (address(flush), None, None)),
    ]
