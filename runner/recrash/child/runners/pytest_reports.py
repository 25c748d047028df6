"""Does once, in a warm parent, the slow work that pytest does to print its first traceback."""

from __future__ import annotations

import contextlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_PARSED = 3  # files. With more, the tests take longer than their tracebacks.


def prepare(session: Any) -> None:
    """Fill the caches in pytest and `inspect` that printing a traceback uses.

    They are private, and in a version where they differ the forks are only slower.
    """
    with contextlib.suppress(AttributeError, KeyError, OSError, SyntaxError, TypeError, ValueError):
        _list_modules(sys.modules["inspect"])
        paths = {str(getattr(item, "path", None) or item.fspath) for item in session.items}
        if len(paths) <= _MOST_PARSED:
            _parse([path for path in paths if path.endswith(".py")])


def _list_modules(inspect: Any) -> None:
    """Fill the caches of `inspect.getmodule` without calling it, which would load lazy modules."""
    for name, module in list(sys.modules.items()):
        path = vars(module).get("__file__") if type(module) is type(sys) else None
        if type(path) is str and path.endswith(".py") and os.path.isabs(path):
            inspect._filesbymodname[name] = path
            for each in (path, os.path.realpath(path)):
                inspect.modulesbyfile[each] = vars(module).get("__name__", name)


def _parse(paths: list[str]) -> None:
    code: Any = sys.modules["_pytest._code.code"]
    find_statement, trees = code.getstatementrange_ast, {}
    for path in paths:
        source = code.Source()
        with sys.modules["tokenize"].open(path) as file:
            source.lines = [line.rstrip() for line in file]
        trees[str(source)] = find_statement(0, source)[0]

    def find_in_parsed(line: int, source: Any, assertion: bool = False, astnode: Any = None) -> Any:
        return find_statement(line, source, assertion, astnode or trees.get(str(source)))

    code.getstatementrange_ast = find_in_parsed
