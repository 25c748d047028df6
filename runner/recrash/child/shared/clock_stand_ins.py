"""Puts a hook's functions in the place of those that read the clock, and takes them out again.

time-machine writes into the C structures of the built-in functions, whatever it finds by their
names. So the real ones are back, and show what it sets, while it is imported or at work.
"""

from __future__ import annotations

import gc
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

# Each entry is a namespace, a name in it, the original and the stand-in.
_replaced: list[tuple[dict[str, Any], str, Any, Any]] = []
_is_withdrawn = False


def set_in_time(name: str, call: Callable[..., Any]) -> None:
    """Replace the `time` module's function of this name with one that runs `call`."""
    original = getattr(time, name)
    stand_in = tools.StandIn(original, call)
    _put(vars(time), name, stand_in)
    tools.rebind(time, original, stand_in)


def set_datetime(read: Callable[[], float]) -> None:
    """Make `datetime` take the current time from `read`, once it is imported."""
    tools.when_imported("datetime", lambda module: _set_datetime(module, read))


def _set_datetime(module: Any, read: Callable[[], float]) -> None:
    """Patch the built-in classes in place, since a subclass would break pickles and extensions."""
    utc = module.timezone.utc

    def now(cls: Any, tz: Any = None) -> Any:
        __tracebackhide__ = True
        return cls.fromtimestamp(read(), tz)

    def utcnow(cls: Any) -> Any:
        __tracebackhide__ = True
        return cls.fromtimestamp(read(), utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        __tracebackhide__ = True
        return cls.fromtimestamp(read())

    for owner, method in ((module.datetime, now), (module.datetime, utcnow), (module.date, today)):
        _put(gc.get_referents(vars(owner))[0], method.__name__, classmethod(method))
    _clear_caches()


def _put(names: dict[str, Any], name: str, stand_in: Any) -> None:
    if not _replaced:
        tools.around_import("_time_machine", lambda: _withdraw(True), _wrap_time_machine)
    earlier = (each[3] for each in reversed(_replaced) if each[0] is names and each[1] == name)
    _replaced.append((names, name, next(earlier, names[name]), stand_in))
    if not _is_withdrawn:
        names[name] = stand_in


def _wrap_time_machine(library: Any) -> None:
    patch = getattr(library, "patch", None) or library.patch_if_needed
    unpatch: Any = getattr(library, "unpatch", None)

    def withdraw_and_patch() -> Any:
        __tracebackhide__ = True
        _withdraw(True)
        return patch()

    def unpatch_and_return() -> None:
        __tracebackhide__ = True
        unpatch()
        _withdraw(False)

    setattr(library, patch.__name__, withdraw_and_patch)
    if unpatch:
        library.unpatch = unpatch_and_return
    _withdraw(False)


def _withdraw(is_withdrawn: bool) -> None:
    global _is_withdrawn
    _is_withdrawn = is_withdrawn
    for names, name, original, stand_in in _replaced[:: -1 if is_withdrawn else 1]:
        old, new = (stand_in, original) if is_withdrawn else (original, stand_in)
        if names[name] is old:  # and not a mock of the program's
            names[name] = new
        if isinstance(stand_in, tools.StandIn):  # modules may have imported it by its name
            stand_in.is_withdrawn = is_withdrawn
    _clear_caches()


def _clear_caches() -> None:
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
