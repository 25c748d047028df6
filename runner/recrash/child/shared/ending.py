"""Acts once every exit handler has run, and can shorten the teardown that follows."""

from __future__ import annotations

import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_actions: list[Callable[[], None]] = []
_inherited: dict[str, Any] = {}  # a warm parent's modules
_c_exit: Any = None
_collect = gc.collect  # a warm parent replaces it with one that also thaws what was inherited
_known_status: Callable[[], Any] = str  # anything but a number means that it is unknown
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
            status = _known_status()
            if _c_exit and isinstance(status, int):
                vars(sys)["_recrash_end"] = _EarlyEnd(status)
            self.afterwards = _remover_of_inherited_modules()


class _EarlyEnd:
    """An object in `sys` that ends the process as `sys` is cleared, after all other modules.

    What the interpreter would free next is only its own, and mostly inherited.
    """

    def __init__(self, status: int) -> None:
        self._steps = [_collect, sys.__stdout__.flush, sys.__stderr__.flush]  # type: ignore[union-attr]
        self._status, self._c_exit, self._errors = status, _c_exit, (OSError, ValueError)

    def __del__(self) -> None:
        try:
            for step in self._steps:
                step()
        except self._errors:
            return  # the interpreter reports that in its own way
        self._c_exit.exit(self._status)


class _CExit:
    """The C library's exit, and its handlers. Raises OSError where that is not glibc."""

    def __init__(self, native: Any) -> None:
        everything, self._call = native.dlopen(None, os.RTLD_LOCAL), native.call_function
        names = ("exit", "_exit", "on_exit", "__cxa_atexit", "fflush")
        self._functions = {name: native.dlsym(everything, name) for name in names}
        self._address = type("Address", (native._SimpleCData,), {"_type_": "P"})

    def skip_earlier_handlers(self) -> None:
        """Register `fflush(NULL)` and then `_exit`, to follow any later exit handlers.

        The latest handler is called first, and one that `on_exit` registers gets the exit code.
        """
        functions, address = self._functions, self._address
        self._call(functions["on_exit"], (address(functions["_exit"]), None))
        self._call(functions["__cxa_atexit"], (address(functions["fflush"]), None, None))

    def exit(self, status: int) -> None:
        self._call(self._functions["exit"], (status & 0xFF,))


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
    global _c_exit
    own = ("__main__", "__mp_main__")
    _inherited.update({name: each for name, each in sys.modules.items() if name not in own})
    kept: list[Any] = [_inherited]
    kept.append(kept)  # a frozen cycle is never freed
    if native:
        native.Py_INCREF(kept)  # nor is this, if the program thaws the collector
        try:
            _c_exit = _CExit(native)
        except OSError:
            return


def expect_status(known: Callable[[], Any]) -> None:
    """Name a function that gives the exit status after the exit handlers, if it can be known."""
    global _known_status
    _known_status = known


def skip_inherited_teardown() -> None:
    """Make a fork undo only what it does itself from here on, and not what its parent did.

    The parent's modules are not destroyed, and C's exit handlers that are registered by now do not
    run. For a large library, those take longer than many a script.
    """
    global _skips_inherited
    if _c_exit and not _skips_inherited:
        _c_exit.skip_earlier_handlers()
    _skips_inherited = True
    _register()


def _remover_of_inherited_modules() -> object:
    """Return an object that, once it is dropped, hides the inherited modules from the teardown.

    No Python code runs in or after its destructor, so no daemon thread finds its modules gone.
    """
    removals = map(sys.modules.pop, _inherited, [None] * len(_inherited))
    return type("Remover", (), {"__del__": _BoundMethod(list, removals)})()
