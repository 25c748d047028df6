"""Derives an attempt's seeds for its unseeded generators and its subprocesses."""

from __future__ import annotations

import itertools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

# Their names must differ between attempts that overlap.
_LEFT_RANDOM = ("tempfile",)
children_before_the_fork = 0  # that a warm parent's imports started


class Seeds:
    """This process's seeds. They follow from its place in the tree of processes."""

    def __init__(self, seed: int, variable: str) -> None:
        self._root, self._variable = seed, variable
        self._enter(os.environ.get(variable, ""))
        for _ in range(children_before_the_fork):
            self.name_next_child()
        os.register_at_fork(after_in_child=lambda: self._enter(self._next_child))
        after_each_child(self.name_next_child)

    def _enter(self, place: str) -> None:
        self._place = place
        self._drawn, self._children = itertools.count(1), itertools.count(1)
        self.first = self._root
        for byte in place.encode():
            self.first = (self.first * 1000003 + byte) % 4294967291  # NumPy takes 32 bits
        self.name_next_child()

    def next(self) -> int:
        return (next(self._drawn) + 1 << 64) + self.first

    def name_next_child(self) -> None:
        """Put the next child's place in the environment, where it finds it however it starts."""
        self._next_child = os.environ[self._variable] = f"{self._place}/{next(self._children)}"


def is_left_random(caller: Any) -> bool:
    """Tell whether the caller of `Random.seed` needs a generator that no seed may repeat."""
    is_by_random = caller and caller.f_globals.get("__name__") == "random"
    asker = caller.f_back if is_by_random else caller
    return bool(asker) and asker.f_globals.get("__name__") in _LEFT_RANDOM


def after_each_child(action: Callable[[], None]) -> None:
    """Call `action` in this process whenever it has started another, in any way."""

    def follow(module: Any, name: str) -> None:
        start = getattr(module, name)

        def started(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            try:
                return start(*args, **keywords)
            finally:
                action()

        tools.replace(module, name, started)

    os.register_at_fork(after_in_parent=action)
    for name in ("system", "posix_spawn", "posix_spawnp"):
        if hasattr(os, name):
            follow(os, name)
    tools.when_imported("_posixsubprocess", lambda module: follow(module, "fork_exec"))


def numpy_seeding() -> Any:
    """Return the module whose `randbits` gives NumPy's unseeded generators entropy, if loaded."""
    return sys.modules.get("numpy.random.bit_generator")
