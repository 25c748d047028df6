"""Finds where modules hold another module's function, as after `from time import time`."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_HELPER = __file__.rsplit("/", 2)[0] + "/"
_HEAP_TYPE = 1 << 9  # a flag of the classes that Python code makes


class _Example:
    def method(self) -> None: ...


_FUNCTION, _METHOD, _BUILT_IN = type(_Example.method), type(_Example().method), type(len)


class Aliases:
    """An index of the names, attributes, defaults and closures that hold each function.

    Building it runs none of the program's code.
    """

    def __init__(self, stand_in: type) -> None:
        self._kinds = {id(kind) for kind in (_FUNCTION, _METHOD, _BUILT_IN, stand_in)}
        # A module is listed once its import is over, so it comes after all that it imported.
        modules = [m for m in list(sys.modules.values()) if issubclass(type(m), type(sys))]
        self._order = {_names(module).get("__name__"): n for n, module in enumerate(modules)}
        self._held: dict[int, list[tuple[int, Callable[..., None], Any, Any]]] = {}
        for self._number, module in enumerate(modules):
            self._add_module(_names(module))

    def rebind(self, module: str, old: Any, new: Any) -> None:
        """Replace `old` with `new` in the modules whose import ended after that of `module`."""
        first = self._order.get(module, len(sys.modules))
        holders = [each for each in self._held.get(id(old), ()) if each[0] > first]
        for _, swap, holder, key in holders:
            swap(holder, key, old, new)
        self._held.setdefault(id(new), []).extend(holders)

    def _add(self, value: Any, swap: Callable[..., None], holder: Any, key: Any) -> None:
        if id(type(value)) in self._kinds:
            self._held.setdefault(id(value), []).append((self._number, swap, holder, key))

    def _add_module(self, names: dict[str, Any]) -> None:
        for name, value in list(names.items()):
            kind = type(value)
            if kind is _FUNCTION and value.__globals__ is names:
                self._add_function(value)
            elif id(kind) in self._kinds:
                self._add(value, _swap_item, names, name)
            elif issubclass(kind, type):
                if _names(value).get("__module__") == names.get("__name__"):
                    self._add_class(value, names)
            elif type.__getattribute__(kind, "__flags__") & _HEAP_TYPE:
                self._add_items(_names(value))

    def _add_class(self, owner: type, module: dict[str, Any]) -> None:
        for name, attribute in list(_names(owner).items()):
            is_wrapped = type(attribute) is staticmethod or type(attribute) is classmethod
            value = attribute.__func__ if is_wrapped else attribute
            if type(value) is _FUNCTION and value.__globals__ is module:
                self._add_function(value)
            else:
                self._add(value, _swap_attribute, owner, name)

    def _add_function(self, function: Any) -> None:
        if function.__code__.co_filename.startswith(_HELPER):
            return
        for value in function.__defaults__ or ():
            self._add(value, _swap_default, function, None)
        self._add_items(function.__kwdefaults__)
        for cell in function.__closure__ or ():  # where a dataclass has its default factories
            try:
                self._add(cell.cell_contents, _swap_cell, cell, None)
            except ValueError:  # it is empty
                continue

    def _add_items(self, items: Any) -> None:
        for name, value in list(items.items()) if type(items) is dict else ():
            self._add(value, _swap_item, items, name)


def _names(owner: Any) -> Any:
    """Return an object's own attributes, without triggering a lazy module or a proxy."""
    kind = type(owner)
    if issubclass(kind, type):
        # A compiled class has none until its first use.
        return type.__dict__["__dict__"].__get__(owner) or {}
    for base in type.__getattribute__(kind, "__mro__"):
        found = _names(base).get("__dict__")
        if type(found).__name__ in ("getset_descriptor", "member_descriptor"):
            return found.__get__(owner) if base.__flags__ & _HEAP_TYPE or base is type(sys) else {}
    return {}


def _swap_item(items: dict[str, Any], name: str, old: Any, new: Any) -> None:
    if items.get(name) is old:
        items[name] = new


def _swap_attribute(owner: type, name: str, old: Any, new: Any) -> None:
    held = _names(owner).get(name)
    if held is old:
        type.__setattr__(owner, name, new)
    elif type(held) is staticmethod and held.__func__ is old:
        type.__setattr__(owner, name, staticmethod(new))


def _swap_default(function: Any, _: None, old: Any, new: Any) -> None:
    function.__defaults__ = tuple(new if each is old else each for each in function.__defaults__)


def _swap_cell(cell: Any, _: None, old: Any, new: Any) -> None:
    if cell.cell_contents is old:
        cell.cell_contents = new
