"""The shared state that a line reads and writes, from its bytecode and its frame."""

from __future__ import annotations

import collections
import dis
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONTAINERS = (dict, list, set, bytearray, collections.deque)
_CHANGES = ("append", "add", "pop", "remove", "discard", "clear", "update", "extend", "insert")
_MORE_CHANGES = ("setdefault", "move_to_end", "sort", "rotate")
_FILE = sys.modules["_io"]._IOBase
_ABSENT = object()
_by_code: dict[Any, dict[int, list[tuple[str, Any]]]] = {}
_kept: dict[int, Any] = {}  # keeps objects alive, so that their ids are not reused
READ, LOCK, WRITE = 0, 1, 2


def lines_of(code: Any) -> dict[int, list[tuple[str, Any]]]:
    """Return a code object's instructions, by line."""
    if code not in _by_code:
        starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
        lines: dict[int, list[tuple[str, Any]]] = {}
        for each in dis.get_instructions(code):
            line = starts.get(each.offset) or line
            is_pair = "FAST" in each.opname and isinstance(each.argval, tuple)
            verbs = [word for word in each.opname.split("_") if word in ("LOAD", "STORE")]
            pairs = [(f"{v}_FAST", name) for v, name in zip(verbs, each.argval)] if is_pair else []
            lines.setdefault(line, []).extend(pairs or [(each.opname, each.argval)])
        _by_code[code] = lines
    return _by_code[code]


def accesses(frame: Any, line: int) -> dict[tuple[int, str], tuple[str, int, bool]]:
    """Return the shared state that a line uses, by object id and attribute name.

    Each value is its spelling in the source, its strongest use, and whether it is read at all.
    """
    found: dict[tuple[int, str], tuple[str, int, bool]] = {}
    instructions = lines_of(frame.f_code).get(line, [])
    sets_item = any(op in ("STORE_SUBSCR", "DELETE_SUBSCR") for op, _ in instructions)
    value: Any = _ABSENT
    spelled = ""

    def note(owner: Any, name: str, shown: str, use: int) -> None:
        _kept[id(owner)] = owner
        before = found.get((id(owner), name), ("", READ, False))
        stronger = (shown, use) if use >= before[1] else before[:2]
        found[id(owner), name] = (*stronger, before[2] or verb == "LOAD")

    for op, name in instructions:
        verb, _, scope = op.partition("_")
        use = READ if verb == "LOAD" else WRITE
        if verb not in ("LOAD", "STORE", "DELETE") or not isinstance(name, str):
            value = value if op in ("DUP_TOP", "COPY") else _ABSENT
        elif scope in ("ATTR", "METHOD") and value is not _ABSENT:
            if _is_changed_by(value, name):
                note(value, "", spelled, WRITE)
            spelled = spelled + "." + (name[name.index("__") :] if "__" in name[1:-2] else name)
            note(value, name, spelled, use)
            value = attribute(value, name)
        elif scope in ("GLOBAL", "NAME", "DEREF") or scope.startswith("FAST"):
            names = frame.f_globals if scope == "GLOBAL" else frame.f_locals
            value, spelled = names.get(name, _ABSENT), name
            if not scope.startswith("FAST"):
                note(None if scope == "DEREF" else frame.f_globals, name, name, use)
        else:
            value = _ABSENT
        if verb == "LOAD" and issubclass(type(value), (_FILE, *_CONTAINERS)):
            note(value, "", spelled, WRITE if sets_item else READ)
        elif verb == "LOAD" and type(value) is types.BuiltinMethodType:
            owner, method = value.__self__, value.__name__  # one that was kept in a variable
            if issubclass(type(owner), (_FILE, *_CONTAINERS)) and not method.endswith("able"):
                note(owner, "", spelled, WRITE if _is_changed_by(owner, method) else READ)
        elif verb == "LOAD" and "lock" in type(value).__name__.lower():
            note(value, "", spelled, LOCK)
    return found


def _is_changed_by(value: Any, method: str) -> bool:
    if issubclass(type(value), _FILE):
        return method.startswith(("seek", "read", "write")) and not method.endswith("able")
    return issubclass(type(value), _CONTAINERS) and method.startswith(_CHANGES + _MORE_CHANGES)


def _own_names(owner: Any) -> Any:
    """Return an object's real `__dict__`, bypassing any property of that name."""
    for kind in type(owner).__mro__:
        slot = vars(kind).get("__dict__")
        if type(slot) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            try:
                return slot.__get__(owner)  # type: ignore[union-attr]
            except Exception:
                break
    return {}


def attribute(owner: Any, name: str) -> Any:
    """Return an attribute's value, without running any of the object's own code."""
    is_class = issubclass(type(owner), type)
    own = {} if is_class else _own_names(owner)
    for names in (own, *map(vars, (owner if is_class else type(owner)).__mro__)):
        if name in names:
            value = names[name]
            if type(value) is not types.MemberDescriptorType or is_class:
                return value
            try:
                return value.__get__(owner)
            except AttributeError:
                break
    return _ABSENT
