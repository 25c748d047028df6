"""Reports the lines that add tensors to a variable, and how many bytes it keeps alive by then."""

from __future__ import annotations

import collections
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable

tools: Any = None  # the helper sets it

_FIRST_VISIT = 8  # a line is measured at this visit, and each time its visits double
_MOST_OBJECTS = 300_000
_NODE_BYTES = 400  # of a graph's node, without the tensors that it saves
_LOADS = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")
_saved_names: dict[type, list[str]] = {}


def install(_: bool) -> None:
    tools.tracer().skip_library_imports(tools.is_own)
    tools.tracer().trace_main_thread(_Weigher())


class _Weigher:
    is_done = False

    def __init__(self) -> None:
        self._visits: dict[tuple[Any, int], int] = {}
        self._open: dict[int, tuple[int, dict[str, int]]] = {}  # by frame: a line, and weights

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        self.on_return(frame, None)
        line = frame.f_code, frame.f_lineno
        visits = self._visits[line] = self._visits.get(line, 0) + 1
        if visits >= _FIRST_VISIT and not visits & (visits - 1):
            instructions = tools.shared("accesses").lines_of(frame.f_code).get(line[1], ())
            names = {name for op, name in instructions if op.startswith(_LOADS)}
            self._open[id(frame)] = line[1], _weights(frame, names)

    def on_return(self, frame: Any, value: Any) -> None:
        line, before = self._open.pop(id(frame), (0, {}))
        for name, weight in _weights(frame, before).items():
            if weight > before[name]:
                depth, outer = 0, frame
                while outer:
                    depth, outer = depth + 1, outer.f_back
                details = {"value": name, "amount": weight, "depth": depth}
                tools.shared("sites").report("keeps", frame.f_code, line, **details)


def _weights(frame: Any, names: Iterable[str]) -> dict[str, int]:
    return {name: _weight(frame.f_locals.get(name, frame.f_globals.get(name))) for name in names}


def _weight(root: Any) -> int:
    """Return the bytes of tensors that a value reaches through containers, objects and graphs."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    seen: dict[int, Any] = {}
    storages: dict[int, int] = {}
    pending, total = [root], 0
    while pending and len(seen) < _MOST_OBJECTS:
        value = pending.pop()
        kind = type(value)
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if issubclass(kind, tensor):
            pending.append(value.grad_fn)
            storages.update(_storage_of(value))
        elif kind.__name__ == "EagerTensor":
            total += value._num_elements() * (value.dtype.size or 0)
        elif hasattr(kind, "next_functions"):
            total += _NODE_BYTES
            pending += [*(node for node, _ in value.next_functions), *_saved_by(value)]
        elif kind in (list, tuple, set, collections.deque):
            pending += value
        elif issubclass(kind, dict):
            pending += dict.values(value)
        elif tools.is_own(getattr(sys.modules.get(kind.__module__), "__file__", None) or "<"):
            pending += getattr(value, "__dict__", {}).values()
    return total + sum(storages.values())


def _storage_of(tensor: Any) -> dict[int, int]:
    try:
        storage = tensor.untyped_storage()
        return {storage.data_ptr(): storage.nbytes()}
    except Exception:  # a sparse tensor has none
        return {}


def _saved_by(node: Any) -> list[Any]:
    if type(node) not in _saved_names:
        raw = (name for name in dir(node) if name.startswith("_raw_saved_"))
        _saved_names[type(node)] = [name[len("_raw") :] for name in raw]
    try:
        return [getattr(node, name) for name in _saved_names[type(node)]]
    except Exception:  # a backward pass has freed them
        return []
