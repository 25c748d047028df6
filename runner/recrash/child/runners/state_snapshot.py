"""A record of the state that tests can share, which says what has changed and can put it back."""

from __future__ import annotations

import _thread
import collections
import itertools
import os
import shutil
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ABSENT: Any = object()
_DEEPEST = 7
_MOST_OBJECTS = 200_000
_MOST_FILES_IN_A_FOLDER = 100
_MOST_FILE_BYTES = 2**24
_RUNNERS = ("_pytest", "pytest", "pluggy", "py", "xdist", "execnet", "coverage", "recrash_helper")
_CACHES = ("importlib", "linecache", "_frozen_importlib", "_frozen_importlib_external", "__main__")
_UNWATCHED = ("__warningregistry__", "__builtins__", "__loader__", "__spec__", "_abc_impl")
_UNWATCHED_IN_SYS = ("stdout", "stderr", "stdin", "path_importer_cache", "meta_path")
_PLAIN = frozenset((str, int, float, bool, bytes, type(None), complex))
_SEQUENCES = (list, set, collections.deque, bytearray)
_HEAP_TYPE = 1 << 9


class Slot:
    """One piece of state."""

    def __init__(self, name: str, read: Any, write: Any, same: Any = None) -> None:
        self.name, self.read, self._write, self._same = name, read, write, same or _is_same
        self.before = read()

    def differs_from(self, value: Any) -> bool:
        return not self._same(self.read(), value)

    def restore(self) -> None:
        self._write(self.before)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in _PLAIN and one == other)


def _is_equal(one: Any, other: Any) -> bool:
    return bool(one == other)


def _has_same_items(one: Any, other: Any) -> bool:
    return len(one) == len(other) and all(map(_is_same, one, other))


class Snapshot:
    """The shared state of a process, with each object as it was when first met.

    Recording an object runs none of that object's own code.
    """

    def __init__(self, files: list[str], is_own: Any) -> None:
        self._is_own = is_own
        self._seen: dict[int, Any] = {id(os.environ): os.environ}
        # Each entry is a name, the owner if it is a table of attributes, the table, and a copy.
        self._tables: list[tuple[str, Any, Any, dict[Any, Any]]] = [
            ("", os.environ, os.environ, dict(os.environ))
        ]
        self._slots = [Slot("the working folder", _working_folder, os.chdir)]
        self._slots += [_file_slot(path) for given in files for path in _with_contents(given)]
        for name, get, put in (
            ("random", "getstate", "setstate"),
            ("numpy.random", "get_state", "set_state"),
        ):
            if hasattr(sys.modules.get(name), get):
                read, write = (getattr(sys.modules[name], each) for each in (get, put))
                self._slots.append(Slot(f"the state of {name}", read, write, _is_same_state))

    def add_modules(self) -> None:
        """Record every module, the project's first so that shared objects get its names."""
        groups: list[list[tuple[str, Any]]] = [[], [], [], []]
        for name, module in list(sys.modules.items()):
            if (
                issubclass(type(module), types.ModuleType)
                and name.partition(".")[0] not in _RUNNERS + _CACHES
            ):
                file = str(_attributes(module).get("__file__") or "<built in>")
                is_test = "test" in os.path.basename(file)
                rank = int(is_test) if self._is_own(file) else 2 if "-packages" in file else 3
                groups[rank].append((name, module))
        self.add(groups[0] + groups[1])
        self.add(groups[2])
        self.add(groups[3])

    def add(self, roots: list[tuple[str, Any]]) -> None:
        level = roots
        for depth in range(_DEEPEST):
            deeper: list[tuple[str, Any]] = []
            for name, value in level:
                kind = type(value)
                if kind in _PLAIN or id(value) in self._seen or len(self._seen) > _MOST_OBJECTS:
                    continue
                is_runners = str(kind.__module__).partition(".")[0] in _RUNNERS
                if not (is_runners or (depth and issubclass(kind, types.ModuleType))):
                    self._seen[id(value)] = value
                    deeper += self._record(name, value)
            level = deeper

    def _record(self, name: str, value: Any) -> list[tuple[str, Any]]:
        """Record one object's state, and return the objects that it holds."""
        kind = type(value)
        held: list[tuple[str, Any]] = []
        if issubclass(kind, type):
            if not value.__flags__ & _HEAP_TYPE:
                return []
            name = f"{value.__module__}.{value.__qualname__}"
        elif kind is types.FunctionType:
            held += _held_by_function(name, value, self._slots)
        elif issubclass(kind, dict):
            entries = dict(dict.items(value))
            self._tables.append((name, None, value, entries))
            held += [
                (_entry_name(name, None, key), each)
                for key, each in entries.items()
                if type(each) not in _PLAIN
            ]
        elif issubclass(kind, (*_SEQUENCES, tuple)):
            base = next(each for each in (*_SEQUENCES, tuple) if issubclass(kind, each))
            if base is not tuple:
                self._slots.append(_sequence_slot(name, value, base))
            if base in (list, tuple, collections.deque):
                held += [
                    (f"{name}[{n}]", each) for n, each in zip(range(100), base.__iter__(value))
                ]
        elif kind.__name__ == "_lru_cache_wrapper":
            size = lambda: value.cache_info().currsize  # noqa: E731
            self._slots.append(Slot(f"the cache of {name}", size, lambda _: value.cache_clear()))
        elif kind.__name__ in ("StringIO", "BytesIO") and not value.closed:
            position = lambda: None if value.closed else value.tell()  # noqa: E731
            self._slots.append(Slot(f"the position in {name}", position, value.seek))
        attributes = _attributes(value)
        if attributes is not _NO_ATTRIBUTES and (attributes or kind is not types.FunctionType):
            entries = dict(attributes)
            self._seen[id(attributes)] = attributes
            self._tables.append((name, value, attributes, entries))
            held += [
                (f"{name}.{key}", each)
                for key, each in entries.items()
                if type(each) not in _PLAIN and _is_watched(value, key)
            ]
        return held

    def changed(self) -> list[Slot]:
        slots = [slot for slot in self._slots if slot.differs_from(slot.before)]
        for name, owner, table, before in self._tables:
            now = dict(dict.items(table)) if issubclass(type(table), dict) else dict(table)
            for key in [*before, *(key for key in now if key not in before)]:
                was = before.get(key, _ABSENT)
                is_import = was is _ABSENT and type(now[key]) is types.ModuleType
                if not (_is_same(was, now.get(key, _ABSENT)) or is_import) and _is_watched(
                    owner, key
                ):
                    slots.append(_entry_slot(name, owner, table, key, was))
        return slots

    def slot_named(self, wanted: str) -> Slot | None:
        """Return the slot with this name, even if it has not changed or does not exist yet."""
        found = next((slot for slot in self._slots if slot.name == wanted), None)
        for name, owner, table, _ in () if found else self._tables:
            if wanted.startswith(name) and _could_hold(name, owner, wanted[len(name) :]):
                return _named_entry_slot(wanted, name, owner, table)
        return found


_NO_ATTRIBUTES: dict[str, Any] = {}


def _attributes(value: Any) -> Any:
    try:
        base: Any = next(b for b in (type, _thread._local, object) if issubclass(type(value), b))
        found = base.__getattribute__(value, "__dict__")
    except Exception:
        return _NO_ATTRIBUTES
    return found if type(found) in (dict, types.MappingProxyType) else _NO_ATTRIBUTES


def _is_watched(owner: Any, key: Any) -> bool:
    if owner is os.environ:
        return not key.startswith("PYTEST_")
    if owner is sys and (key in _UNWATCHED_IN_SYS or key.startswith("last_")):
        return False
    return not (type(key) is str and (key in _UNWATCHED or key.startswith("@py")))


def _entry_name(name: str, owner: Any, key: Any) -> str:
    if owner is os.environ:
        return f"${key}"
    if owner is not None:
        return f"{name}.{key}"
    is_plain = type(key) in _PLAIN and len(repr(key)) < 60
    return f"{name}[{key!r}]" if is_plain else f"{name}[...]"


def _could_hold(name: str, owner: Any, rest: str) -> bool:
    if owner is os.environ:
        return rest.startswith("$")
    if owner is not None:
        return rest.startswith(".") and rest[1:].isidentifier()
    return rest.startswith("[") and rest.endswith("]") and "][" not in rest and "]." not in rest


def _entry_slot(name: str, owner: Any, table: Any, key: Any, was: Any) -> Slot:
    def write(value: Any) -> None:
        if issubclass(type(owner), type):
            type.__delattr__(owner, key) if value is _ABSENT else type.__setattr__(
                owner, key, value
            )
        elif value is _ABSENT:
            del table[key]
        else:
            table[key] = value

    slot = Slot(_entry_name(name, owner, key), lambda: table.get(key, _ABSENT), write)
    slot.before = was
    return slot


def _named_entry_slot(wanted: str, name: str, owner: Any, table: Any) -> Slot:
    if owner is not None:
        return _entry_slot(name, owner, table, wanted[len(name) + 1 :], _ABSENT)

    def read() -> list[Any]:
        return [
            each for key, each in list(dict.items(table)) if _entry_name(name, None, key) == wanted
        ]

    return Slot(wanted, read, None, _has_same_items)


def _sequence_slot(name: str, value: Any, base: Any) -> Slot:
    def write(items: list[Any]) -> None:
        base.clear(value)
        (base.update if base is set else base.extend)(value, items)

    return Slot(name, lambda: list(base.__iter__(value)), write, _has_same_items)


def _held_by_function(name: str, function: Any, slots: list[Slot]) -> list[tuple[str, Any]]:
    code, defaults = function.__code__, function.__defaults__ or ()
    parameters = code.co_varnames[: code.co_argcount][::-1]
    held = [(f"{name}({key}=)", each) for key, each in zip(parameters, defaults[::-1])]
    for variable, cell in zip(code.co_freevars, function.__closure__ or ()):
        slots.append(_cell_slot(f"{name}.<locals>.{variable}", cell))
        held.append((slots[-1].name, slots[-1].before))
    return held


def _cell_slot(name: str, cell: Any) -> Slot:
    def read() -> Any:
        try:
            return cell.cell_contents
        except ValueError:
            return None

    return Slot(name, read, lambda value: setattr(cell, "cell_contents", value))


def _is_same_state(one: Any, other: Any) -> bool:
    return [getattr(part, "tobytes", lambda part=part: part)() for part in one] == [
        getattr(part, "tobytes", lambda part=part: part)() for part in other
    ]


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def _with_contents(path: str) -> list[str]:
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return [path, *itertools.islice(inside, _MOST_FILES_IN_A_FOLDER)]


def _file_slot(shown: str) -> Slot:
    """Return a slot for a path.

    Its value is a file's content, None if nothing is there, and True for anything else.
    """
    path = os.path.abspath(shown)

    def read() -> Any:
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_FILE_BYTES:
            with open(path, "rb") as file:
                return file.read()
        return os.path.lexists(path) or None

    def write(content: Any) -> None:
        if content is None:
            (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)
        elif content is True:
            os.makedirs(path)
        else:
            with open(path, "wb") as file:
                file.write(content)

    return Slot(f"the file {shown}", read, write, _is_equal)
