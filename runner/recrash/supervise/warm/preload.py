"""Finds, from a script's source, the modules that a warm parent can import for it."""

import ast
import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from recrash.workspace.imports import (
    Event,
    Import,
    UnknownChange,
    Variable,
    events_in,
    imports_in,
    is_local,
    local_file,
)

MAX_LOCAL_FILES = 200


@dataclass(frozen=True)
class Imports:
    modules: tuple[str, ...] = ()  # neither the standard library's nor the repro's own
    env: tuple[tuple[str, str], ...] = ()  # what the script sets before it imports them
    cut_short: bool = False  # the search stopped at code that may change later imports


def find_imports(script: str, folder: str, env: frozenset[str]) -> Imports:
    """Return the third-party modules that a script imports, and the variables it sets first.

    The search follows the repro's own modules in `folder`. `env` names the variables that are
    already set.
    """
    modules: dict[str, None] = {}
    pending: dict[str, str] = {}
    before_imports: dict[str, str] = {}
    for event in _follow(script, folder, set()):
        if isinstance(event, UnknownChange):
            return Imports(tuple(modules), tuple(before_imports.items()), cut_short=True)
        if isinstance(event, Variable):
            if not (event.only_if_unset and (event.name in env or event.name in pending)):
                pending[event.name] = event.value
        elif event.name not in modules:
            modules[event.name] = None
            before_imports = dict(pending)
    return Imports(tuple(modules), tuple(before_imports.items()))


def imports_precede_own_code(script: str, folder: str, modules: tuple[str, ...]) -> bool:
    """Tell whether a script imports exactly these modules, in order, before its own code runs."""
    try:
        with open(script, "rb") as file:
            opening = list(itertools.takewhile(_runs_no_code, ast.parse(file.read()).body))
    except (OSError, SyntaxError, ValueError):
        return False
    found = imports_in(ast.unparse(ast.Module(opening, [])).encode())
    before = itertools.takewhile(lambda each: not is_local(each.name, folder), found)
    return tuple(dict.fromkeys(e.name for e in before if not _is_standard(e.name))) == modules


def _runs_no_code(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr | ast.Assign):  # a docstring, or a variable that is set
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in (*sys.stdlib_module_names, "__main__")


def _follow(path: str, folder: str, seen: set[str]) -> Iterator[Event]:
    """Yield a file's third-party imports and other events, following its local imports."""
    if path in seen or len(seen) > MAX_LOCAL_FILES:
        return
    seen.add(path)
    try:
        with open(path, "rb") as file:
            events = events_in(file.read())
    except OSError:
        return
    for event in events:
        if not isinstance(event, Import):
            yield event
        elif event.level or is_local(event.name, folder):
            base = os.path.normpath(os.path.join(path, *[".."] * event.level))
            parts = event.name.split(".")
            for depth in range(1, len(parts) + 1):
                if found := local_file(".".join(parts[:depth]), base if event.level else folder):
                    yield from _follow(found, folder, seen)
        elif not _is_standard(event.name):
            yield event
