"""Changes the order in which sets are iterated, at every line but the chosen ones.

A first attempt, with no `argument`, reports the files whose code runs. Later ones get some files,
and perhaps an order for the chosen lines. The files are compiled with a call around each thing that
is iterated, popped or listed.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it
__tracebackhide__ = True  # it compiles and runs the program, and pops its sets

# Functions whose result depends on the order of an iterable argument.
_ITERATING = {
    *("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "sorted", "min", "max", "sum"),
    *("join", "fromkeys", "extend", "deque", "chain", "dict", "OrderedDict", "reduce", "islice"),
    *("product", "permutations", "combinations", "cycle", "fromiter", "Counter", "writerow"),
}
_AS_A_SET = (set.__iter__, frozenset.__iter__)  # which subclasses may keep
_ORDERED, _POPPED = "__recrash_ordered__", "__recrash_popped__"


def install(split: Any) -> None:
    if not split.argument:
        sys.setprofile(_FileLister().on_event)
        return
    files = _Files(split.argument[0])
    vars(builtins).update({_ORDERED: _ordered, _POPPED: _popped})
    _rewrite_imports(files)
    _rewrite_script(files)
    tools.when_imported("_pytest.assertion.rewrite", lambda module: _rewrite_tests(module, files))


class _Files:
    """The files to recompile: the given ones, or the program's own if none are given."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        self._paths = frozenset(map(os.path.abspath, paths))

    def __contains__(self, path: str) -> bool:
        return path in self._paths if self._paths else bool(tools.is_own(path))


class _FileLister:
    def __init__(self) -> None:
        self._sites = tools.shared("sites")
        self._seen: set[str] = set()

    def on_event(self, frame: Any, event: str, argument: Any) -> None:
        path = frame.f_code.co_filename
        if event != "call" or path in self._seen:
            return
        is_function = frame.f_code.co_flags & 1 and not frame.f_code.co_name.startswith("<")
        if not self._sites.can_hold_a_site(path) or self._sites.is_standard(path):
            self._seen.add(path)
        elif is_function or tools.is_own(path):
            self._seen.add(path)
            self._sites.report("site", frame.f_code, 1, rank=int(not tools.is_own(path)))


def _in_order(items: Any, frame: Any) -> list[Any]:
    split = tools.split
    ordered = list(items)
    order = split.argument[1] if split.is_chosen(frame) else split.other
    if order is not None:
        ordered.sort(key=lambda item: _key(item, order), reverse=order == 1)
    split.report(frame, lambda: ordered[:12])
    return ordered


def _key(item: Any, order: int) -> Any:
    """Return a sort key: the item's repr for orders 0 and 1, and otherwise a seeded hash of it."""
    text = repr(item)
    return (
        text
        if order < 2
        else zlib.crc32(text.encode("utf-8", "replace"))
        * (2 * order + 0x9E3779B1 * order**3)
        % 4294967291
    )


def _ordered(value: Any) -> Any:
    if getattr(type(value), "__iter__", None) in _AS_A_SET and len(value) > 1:
        return _in_order(value, sys._getframe(1))
    return value


def _popped(value: Any) -> Any:
    if getattr(type(value), "pop", None) is not set.pop or len(value) < 2:
        return value.pop()
    frame = sys._getframe(1)
    first = _in_order(value, frame)[0]
    if tools.split.is_chosen(frame) and tools.split.argument[1] is None:
        return value.pop()
    value.remove(first)
    return first


class _Wrapper(ast.NodeTransformer):
    def _call(self, name: str, node: Any) -> Any:
        call = ast.Call(ast.Name(name, ast.Load()), [node], [])
        return ast.fix_missing_locations(ast.copy_location(call, node))

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        if isinstance(node, (ast.For, ast.comprehension)):
            node.iter = self._call(_ORDERED, node.iter)
        elif (
            isinstance(node, ast.YieldFrom)
            or (isinstance(node, ast.Starred) and isinstance(node.ctx, ast.Load))
            or (
                isinstance(node, ast.Assign) and all(isinstance(t, ast.Tuple) for t in node.targets)
            )
        ):
            node.value = self._call(_ORDERED, node.value)
        elif isinstance(node, ast.Call):
            function: Any = node.func
            name = getattr(function, "id", None) or getattr(function, "attr", None)
            if (
                name == "pop"
                and isinstance(function, ast.Attribute)
                and not (node.args or node.keywords)
            ):
                return self._call(_POPPED, function.value)
            if name in _ITERATING:
                node.args = [
                    each if isinstance(each, ast.Starred) else self._call(_ORDERED, each)
                    for each in node.args
                ]
        return node


def _compiled(path: str) -> Any:
    with open(path, "rb") as file:
        tree = _Wrapper().visit(ast.parse(file.read(), path))
    return compile(tree, path, "exec", dont_inherit=True)


def _rewrite_imports(files: _Files) -> None:
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_code = loader.get_code

    def rewritten(self: Any, name: str) -> Any:
        return _compiled(self.path) if os.path.abspath(self.path) in files else get_code(self, name)

    loader.get_code = rewritten


def _rewrite_script(files: _Files) -> None:
    """Run a rewritten main script in place of the one that the interpreter compiles itself."""

    def on_call(frame: Any, event: str, argument: Any) -> None:
        if event != "call" or frame.f_globals.get("__name__") != "__main__":
            return
        sys.setprofile(None)
        path = frame.f_code.co_filename
        if os.path.abspath(path) in files and frame.f_back is None:
            exec(_compiled(path), frame.f_globals)
            raise SystemExit

    sys.setprofile(on_call)


def _rewrite_tests(module: Any, files: _Files) -> None:
    read_pyc, rewrite_asserts = module._read_pyc, module.rewrite_asserts

    def unless_rewritten(source: Any, *rest: Any) -> Any:
        return None if os.path.abspath(source) in files else read_pyc(source, *rest)

    def rewrite(tree: Any, source: Any, path: Any = None, *rest: Any) -> None:
        if path and os.path.abspath(path) in files:
            _Wrapper().visit(tree)
        rewrite_asserts(tree, source, path, *rest)

    module._read_pyc, module.rewrite_asserts = unless_rewritten, rewrite
    module._write_pyc = lambda *_: True  # it must not be found by a later attempt
