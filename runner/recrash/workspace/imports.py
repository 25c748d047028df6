"""What Python source imports, and which files those modules are."""

import ast
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

_SETTINGS = ("os.environ", "environ", "sys.path", "sys.modules", "sys.meta_path")
_CHANGING_METHODS = ("update", "setdefault", "pop", "insert", "append", "extend", "remove")


@dataclass(frozen=True)
class Import:
    name: str
    level: int = 0


@dataclass(frozen=True)
class Variable:
    """An environment variable that the source sets to a constant."""

    name: str
    value: str
    only_if_unset: bool


class UnknownChange:
    """Code that may change what later imports do."""


Event = Import | Variable | UnknownChange


def module_files(root: Path, module: str) -> Iterator[Path]:
    """Yield the files under `root` that importing or running a module reads, outermost first."""
    place = root
    for part in module.split("."):
        if not part.isidentifier() or not place.is_dir():
            return
        place /= part
        candidates = (place / "__init__.py", place / "__main__.py", place.with_suffix(".py"))
        yield from filter(Path.is_file, candidates)
        for pattern in (f"{part}.so", f"{part}.*.so"):
            yield from place.parent.glob(pattern)


def local_file(module: str, folder: str) -> str | None:
    stem = os.path.join(folder, *module.split("."))
    return next(filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py")), None)


def is_local(module: str, folder: str) -> bool:
    top = module.partition(".")[0]
    try:
        names = os.listdir(folder)
    except OSError:
        return False
    if any(name.startswith(f"{top}.") and name.endswith((".py", ".so")) for name in names):
        return True
    # A folder with no code in it, such as one of logs, does not hide an installed package.
    package = os.path.join(folder, top)
    return os.path.isdir(package) and any(name.endswith(".py") for name in os.listdir(package))


def imports_in(source: bytes) -> list[Import]:
    return [event for event in events_in(source) if isinstance(event, Import)]


def strings_in(source: bytes) -> list[str]:
    constants = (node.value for node in ast.walk(_parsed(source)) if isinstance(node, ast.Constant))
    return list(dict.fromkeys(text for text in constants if text and isinstance(text, str)))


@lru_cache(maxsize=256)
def events_in(source: bytes) -> tuple[Event, ...]:
    """Return the source's imports and the changes that may affect them, in their order."""
    return tuple(_walk(_parsed(source)))


@lru_cache(maxsize=1)
def _parsed(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])  # an attempt will report it, unless the syntax is just newer


def _walk(tree: ast.Module) -> Iterator[Event]:
    """Yield the events of a module's own statements in order, and then those of its functions."""
    bodies = [tree.body]
    for body in bodies:
        pending: list[tuple[ast.AST, bool]] = [(node, body is tree.body) for node in body[::-1]]
        while pending:
            node, certain = pending.pop()
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                bodies.append(node.body)
            elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
                continue
            elif certain and (variable := _constant_variable(node)):
                yield variable
            else:
                yield from _events_of(node)
                pending += [(child, False) for child in list(ast.iter_child_nodes(node))[::-1]]


def _events_of(node: ast.AST) -> Iterator[Event]:
    match node:
        case ast.Import(names=names):
            yield from (Import(alias.name) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            if module:
                yield Import(module, level)
            for alias in names:  # any of which may be a module
                if alias.name != "*":
                    yield Import(".".join(filter(None, (module, alias.name))), level)
        case ast.Subscript(value=value, ctx=ast.Store() | ast.Del()):
            if ast.unparse(value) in _SETTINGS:
                yield UnknownChange()
        case ast.Call(func=ast.Attribute(value=value, attr=method)):
            changes = method in _CHANGING_METHODS and ast.unparse(value) in _SETTINGS
            if changes or method in ("putenv", "setdlopenflags", "monkey_patch", "patch_all"):
                yield UnknownChange()


def _constant_variable(node: ast.AST) -> Variable | None:
    match node:
        case ast.Assign(
            targets=[ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))],
            value=ast.Constant(value=str(value)),
        ):
            only_if_unset = False
        case ast.Expr(
            value=ast.Call(
                func=ast.Attribute(value=owner, attr="setdefault"),
                args=[ast.Constant(value=str(name)), ast.Constant(value=str(value))],
            )
        ):
            only_if_unset = True
        case _:
            return None
    is_environ = ast.unparse(owner) in ("os.environ", "environ")
    return Variable(name, value, only_if_unset) if is_environ else None
