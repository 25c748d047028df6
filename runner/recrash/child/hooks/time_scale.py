"""Runs Python's clocks and timed waits faster or slower, as on a slower or a faster machine."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_ORIGIN = "RECRASH_SCALED_SINCE"  # so that subprocesses agree
_monotonic = time.monotonic
# By module: the owner and name of each timed wait, and the position and name of its limit.
_WAITS = {
    "threading": (("Condition", "wait", 1, "timeout"), ("Thread", "join", 1, "timeout")),
    "selectors": (
        ("SelectSelector", "select", 1, "timeout"),
        ("_PollLikeSelector", "select", 1, "timeout"),
        ("EpollSelector", "select", 1, "timeout"),
        ("KqueueSelector", "select", 1, "timeout"),
    ),
}


def install(setting: str) -> None:
    scale, stand_ins = float(setting[:-1]), tools.shared("clock_stand_ins")
    origin, wall = float(os.environ.setdefault(_ORIGIN, repr(_monotonic()))), time.time

    def scaled(read: Callable[[], Any], per_second: int) -> Callable[[], Any]:
        def call() -> Any:
            reading = read()
            return reading + type(reading)((_monotonic() - origin) * (scale - 1) * per_second)

        return call

    def shorten_waits(module: Any) -> None:
        for owner, name, position, keyword in _WAITS[module.__name__]:
            if hasattr(module, owner):
                kind = getattr(module, owner)
                setattr(kind, name, _shortened(getattr(kind, name), position, keyword, scale))

    for name in ("time", "monotonic", "perf_counter"):
        stand_ins.set_in_time(name, scaled(getattr(time, name), 1))
        stand_ins.set_in_time(name + "_ns", scaled(getattr(time, name + "_ns"), 10**9))
    stand_ins.set_datetime(scaled(wall, 1))
    tools.replace(time, "sleep", _shortened(time.sleep, 0, "", scale))
    for module in _WAITS:
        tools.when_imported(module, shorten_waits)
    tools.when_imported("socket", lambda module: _scale_sockets(module.socket, scale))


def _shortened(wait: Any, position: int, keyword: str, scale: float) -> Callable[..., Any]:
    def divided(limit: Any) -> Any:
        return limit / scale if type(limit) in (int, float) and limit > 0 else limit

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        given = [divided(each) if n == position else each for n, each in enumerate(arguments)]
        named = {
            name: divided(each) if name == keyword else each for name, each in keywords.items()
        }
        return wait(*given, **named)

    return call


def _scale_sockets(kind: Any, scale: float) -> None:
    get = kind.gettimeout
    kind.settimeout = _shortened(kind.settimeout, 1, "", scale)
    kind.gettimeout = lambda sock: get(sock) and round(get(sock) * scale, 6)
