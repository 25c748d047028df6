"""Describes what a branch is about to read, without running any of the program's own code.

That is the values in its condition, the counters of the loops around it, and the rows that a
PyTorch `DataLoader` gave last.
"""

from __future__ import annotations

import ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

tools: Any = None  # the helper sets it

_MOST_VALUES, _MOST_ITEMS, _MOST_CHARACTERS = 4, 8, 120
_ARRAYS = ("Tensor", "Parameter", "ndarray")
_PASS_BATCHES_ON = ("/torch/utils/data/", "/tqdm/")  # and do not read ahead
_INDICES = "_recrash_indices"  # on a loader's iterator: its sampler, and what that has given
_ABSENT = object()
_expressions: dict[tuple[str, int], tuple[list[Any], list[str]]] = {}
_latest_rows: list[Any] = []  # those of the last batch, if they are known


def describe(frame: Any) -> str:
    key = frame.f_code.co_filename, frame.f_lineno
    if key not in _expressions:
        _expressions[key] = _parse(*key)
    conditions, counters = _expressions[key]
    found = {name: _text(value) for each in conditions for name, value in _reads(each, frame)}
    shown = dict([pair for pair in found.items() if pair[1]][:_MOST_VALUES])
    for name in counters:
        if type(frame.f_locals.get(name)) in (int, str):
            shown.setdefault(name, _text(frame.f_locals[name]))
    parts = [f"{name} = {text}" for name, text in shown.items()]
    parts += [f"rows {_listed(rows)} last from its DataLoader" for rows in _latest_rows]
    return ", ".join(parts)


def follow_loaders(module: Any) -> None:
    """Note the rows of each batch that a `DataLoader` gives to the program's own code."""
    kind = getattr(module, "_BaseDataLoaderIter", None)
    if not (kind and hasattr(kind, "_next_index")):
        return
    next_index, next_batch = kind._next_index, kind.__next__

    def _next_index(iterator: Any) -> Any:
        __tracebackhide__ = True
        rows = next_index(iterator)
        tools.aside(_note_asked, iterator, rows)
        return rows

    def __next__(iterator: Any) -> Any:
        __tracebackhide__ = True
        batch = next_batch(iterator)
        tools.aside(_note_given, iterator, sys._getframe(1))
        return batch

    kind._next_index, kind.__next__ = _next_index, __next__


def _note_asked(iterator: Any, rows: Any) -> None:
    sampler, earlier = getattr(iterator, _INDICES, (None, ()))
    waiting = earlier if sampler is iterator._sampler_iter else ()  # or a new epoch has begun
    setattr(iterator, _INDICES, (iterator._sampler_iter, [*waiting, rows]))


def _note_given(iterator: Any, caller: Any) -> None:
    """Note the oldest rows that were asked for: workers read ahead, and deliver in order."""
    waiting = getattr(iterator, _INDICES, (None, None))[1]
    rows = waiting.pop(0) if waiting else None
    rows = rows if type(rows) is list else [rows]
    while caller.f_back and any(part in caller.f_code.co_filename for part in _PASS_BATCHES_ON):
        caller = caller.f_back
    is_known = tools.is_own(caller.f_code.co_filename) and getattr(iterator, "_in_order", True)
    _latest_rows[:] = [rows] if is_known and all(type(each) is int for each in rows) else []


def _parse(path: str, line: int) -> tuple[list[Any], list[str]]:
    """Return the conditions that are on a line, and the variables of the loops around it."""
    try:
        with open(tools.shared("sites").whole_path(path), "rb") as file:
            nodes = list(ast.walk(ast.parse(file.read())))
    except (OSError, SyntaxError, ValueError):
        return [], []
    conditions, counters = [], []
    for node in nodes:
        if isinstance(node, (ast.If, ast.While, ast.IfExp, ast.For)):
            condition = node.iter if isinstance(node, ast.For) else node.test
            if min(node.lineno, condition.lineno) <= line <= _last_line(condition):
                conditions.append(condition)
        if isinstance(node, ast.For) and node.body[0].lineno <= line <= _last_line(node.body[-1]):
            counters += [each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)]
    return conditions, [name for name in counters if name != "_"]


def _last_line(node: Any) -> int:
    return max(getattr(each, "lineno", 0) for each in ast.walk(node))


def _reads(node: Any, frame: Any) -> Iterator[tuple[str, Any]]:
    """Yield the longest chains such as `batch["y"]` that can be looked up, with their values."""
    if isinstance(node, (ast.Lambda, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)):
        children = [each.iter for each in getattr(node, "generators", [])[:1]]  # it has own names
    else:
        children = list(ast.iter_child_nodes(node))
    name, value = _looked_up(node, frame)
    if _text(value):
        yield from [(name, value)] * (not isinstance(node, ast.Constant))
    else:
        for child in children:
            yield from _reads(child, frame)


def _looked_up(node: Any, frame: Any) -> tuple[str, Any]:
    if isinstance(node, ast.Constant):
        return repr(node.value), node.value
    if isinstance(node, ast.Name):
        return node.id, frame.f_locals.get(node.id, frame.f_globals.get(node.id, _ABSENT))
    if isinstance(node, ast.Attribute):
        name, owner = _looked_up(node.value, frame)
        if node.attr == "shape" and _is_array(owner):
            return f"{name}.shape", tuple(owner.shape)
        return f"{name}.{node.attr}", tools.shared("accesses").attribute(owner, node.attr)
    if isinstance(node, ast.Subscript):
        (name, owner), (spelled, key) = (_looked_up(e, frame) for e in (node.value, node.slice))
        if type(owner) is dict and type(key) in (int, str):
            return f"{name}[{spelled}]", owner.get(key, _ABSENT)
        is_row = type(owner) in (list, tuple) or (_is_array(owner) and owner.ndim)
        if is_row and type(key) is int and -len(owner) <= key < len(owner):
            return f"{name}[{spelled}]", owner[key]
    return "", _ABSENT


def _is_array(value: Any) -> bool:
    kind = type(value)
    return kind.__name__ in _ARRAYS and str(kind.__module__).startswith(("torch", "numpy"))


def _text(value: Any) -> str:
    """Return a value in a few words, or nothing if it is not data."""
    kind = type(value)
    if kind is float:
        return f"{value:.6g}"
    if kind is str:  # never cut, since half of a secret would not be recognised
        return repr(value) if len(value) <= _MOST_CHARACTERS else f"<str of {len(value)}>"
    if value is None or kind is bool or (kind is int and abs(value) < 2**64):
        return repr(value)
    is_short = kind in (list, tuple) and len(value) <= _MOST_ITEMS
    if is_short and all(type(each) in (bool, int, float, str, type(None)) for each in value):
        return _listed(value)
    if kind in (list, tuple, dict, set):
        return f"<{kind.__name__} of {len(value)}>"
    if _is_array(value) or (kind.__module__ == "numpy" and hasattr(kind, "tolist")):
        try:
            return _array_text(value)
        except Exception:  # it is sparse, say
            return f"<{kind.__name__}>"
    return ""


def _listed(values: Any) -> str:
    more = [f"… {len(values)} in all"] if len(values) > _MOST_ITEMS else []
    return f"[{', '.join([*map(_text, values[:_MOST_ITEMS]), *more])}]"


def _array_text(array: Any) -> str:
    """Return a small array's values, or a large one's shape and range, or its first row of NaN."""
    array = array.detach() if hasattr(array, "detach") else array
    flat, kind = array.reshape(-1), str(array.dtype).rpartition(".")[2]
    if array.ndim < 2 and len(flat) <= _MOST_ITEMS:
        return _text(array.tolist())
    text = f"{kind}{list(array.shape)}"
    if not len(flat) or not any(each in kind for each in ("bool", "int", "float")):
        return text
    if kind == "bool":
        return f"{text} with {int(flat.sum())} true"
    for what, found in (("NaN", flat != flat), ("infinity", abs(flat) == float("inf"))):
        if found.any():
            row = int((found * 1).argmax()) * len(array) // len(flat)
            text += f" with {what} first in row {row}"
            if _latest_rows and len(_latest_rows[0]) == len(array):
                text += f" (the last batch has the dataset's row {_latest_rows[0][row]} there)"
            return text
    return f"{text} from {_text(flat.min().item())} to {_text(flat.max().item())}"
