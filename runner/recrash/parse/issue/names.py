"""The names that a report's code uses and never defines, and the imports that they imply."""

import ast
import builtins
import importlib
import re
import sys
from collections.abc import Collection, Iterator

from recrash.parse.issue.code import parsed
from recrash.parse.issue.versions import INSTALLED, WELL_KNOWN, distribution

# Short names that the packages' own manuals use.
_ALIASES = {
    "np": "numpy as np",
    "pd": "pandas as pd",
    "tf": "tensorflow as tf",
    "pa": "pyarrow as pa",
    "pl": "polars as pl",
    "xr": "xarray as xr",
    "nx": "networkx as nx",
    "sp": "scipy as sp",
    "sns": "seaborn as sns",
    "jnp": "jax.numpy as jnp",
    "plt": "matplotlib.pyplot as plt",
    "mp": "multiprocessing as mp",
    "pq": "pyarrow.parquet as pq",
    "pc": "pyarrow.compute as pc",
    "nn": "torch.nn as nn",
    "F": "torch.nn.functional as F",
    "mpl": "matplotlib as mpl",
    "da": "dask.array as da",
    "dd": "dask.dataframe as dd",
    "gpd": "geopandas as gpd",
    "sm": "statsmodels.api as sm",
    "xgb": "xgboost as xgb",
    "lgb": "lightgbm as lgb",
    "sa": "sqlalchemy as sa",
    "ET": "xml.etree.ElementTree as ET",
    "dt": "datetime as dt",
}
# A package's modules that are always imported by name.
_MODULES = {
    "PIL": r"Image[A-Za-z]*",
    "lxml": "etree|objectify",
    "scipy": ("stats|signal|sparse|optimize|integrate|interpolate|ndimage|special|spatial"),
}
# The standard library's modules whose names are mostly imported one by one.
_IMPORTED_BY_NAME = (
    *("typing", "collections", "dataclasses", "enum", "functools", "itertools", "io", "pathlib"),
    *("datetime", "decimal", "fractions", "copy", "pprint", "abc", "contextlib"),
)
_GIVEN = {*dir(builtins), "__file__", "__builtins__", "__annotations__"}


def defined_names(tree: ast.AST) -> set[str]:
    """Return the names that the code binds, in any scope."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(name := getattr(node, "name", None), str):  # def, class, except, case
            names.add(name)
    return names


def undefined_names(tree: ast.AST) -> list[str]:
    """Return the names that the code uses and never binds, in the order of the source."""
    known = defined_names(tree) | _GIVEN
    used = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in known]
    return list(dict.fromkeys(n.id for n in sorted(used, key=lambda n: (n.lineno, n.col_offset))))


def implied_imports(tree: ast.Module, report: str, packages: Collection[str]) -> dict[str, str]:
    """Return the import that defines each undefined name, for those where one can be told.

    `packages` are those that the report names.
    """
    nodes = list(ast.walk(tree))
    uses = [
        (ast.unparse(n.value), n.attr)
        for n in nodes
        if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)
    ]
    called = {n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)}
    has_star = "*" in defined_names(tree)
    elsewhere = dict(_imports_anywhere(report))
    lines: dict[str, str | None] = {}
    for name in undefined_names(tree):
        attributes = {attribute for owner, attribute in uses if owner == name}
        lines[name] = elsewhere.get(name)
        if not lines[name] and attributes and name not in called:
            lines[name] = _import_of_module(name, attributes, report, packages, has_star)
        if (
            not lines[name]
            and not has_star
            and (name in called or name[0].isupper() or not attributes)
        ):
            lines[name] = _import_from_standard(name, name in called or _is_decorator(name, nodes))
    found = {name: line for name, line in lines.items() if line}
    subjects = {*imported(tree), *imported(parsed("\n".join(found.values())) or tree)}
    subjects = subjects or {name for name in WELL_KNOWN if name in packages and name != "pytest"}
    subjects = subjects or set(INSTALLED.findall(report))
    subjects = subjects - {"numpy"} or subjects
    if len(subjects) == 1 and not has_star:  # reports omit imports of the project's own names
        (subject,) = subjects
        for name in lines.keys() - found.keys():
            if name in called or re.match("[A-Z][a-z]", name):
                found[name] = f"from {subject} import {name}"
    return {name: found[name] for name in lines if name in found}


def _imports_anywhere(report: str) -> Iterator[tuple[str, str]]:
    """Yield each name that the report imports, in any script or sentence, with its import."""
    for found in re.finditer(
        r"(?m)(?:^[ >]*+|`)((?:from [\w.]++ )?import [\w., ]{1,300}+)(?:`|$)", report
    ):
        for node in (parsed(found[1]) or ast.Module([], [])).body:
            for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
                source = found[1].partition("import ")[0]
                if not source.startswith("from ."):
                    name = (alias.asname or alias.name).partition(".")[0]
                    yield name, f"{source}import {ast.unparse(alias)}"


def _import_of_module(
    name: str, attributes: set[str], report: str, packages: Collection[str], has_star: bool
) -> str | None:
    if name in _ALIASES and _may_have(_ALIASES[name].partition(" ")[0], attributes):
        return f"import {_ALIASES[name]}"
    if name == "datetime" and attributes & {"now", "strptime", "fromtimestamp", "fromisoformat"}:
        return "from datetime import datetime"
    if name in WELL_KNOWN or (distribution(name) in packages and len(name) > 2 and name.islower()):
        return f"import {name}"
    if has_star:
        return None
    if name in sys.stdlib_module_names and not (name == "signal" and "scipy" in packages):
        return f"import {name}"
    if re.search(rf"(?:\A|github\.com/)[\w-]++/{re.escape(name)}(?![\w.-])", report):
        return f"import {name}"  # the project that the report is filed with, or links to
    path = rf"-packages[/\\]((?:[A-Za-z]\w*+[/\\])+?){re.escape(name)}(?:\.py|[/\\])"
    if found := re.search(path, report):  # the traceback runs through it
        parent = ".".join(re.findall(r"\w+", found[1]))
        if name[0].isupper() or "." not in parent:
            return f"from {parent} import {name}"
    parents = (parent for parent, pattern in _MODULES.items() if re.fullmatch(pattern, name))
    lines = [f"from {parent} import {name}" for parent in parents]
    if 1 < len(name) < 4:  # an abbreviation, as `sy` is of sympy
        whole = [each for each in WELL_KNOWN if each in packages and each.startswith(name)]
        lines += [f"import {each} as {name}" for each in whole]
    return next(iter(lines), None)


def _may_have(module: str, attributes: set[str]) -> bool:
    """Tell whether a module may have any of these attributes. Only Python's own are checked."""
    if module.partition(".")[0] not in sys.stdlib_module_names:
        return True
    return any(hasattr(importlib.import_module(module), each) for each in attributes)


def _is_decorator(name: str, nodes: list[ast.AST]) -> bool:
    decorators = (each for node in nodes for each in getattr(node, "decorator_list", ()))
    return any(isinstance(each, ast.Name) and each.id == name for each in decorators)


def _import_from_standard(name: str, is_called: bool) -> str | None:
    if not (is_called or name[0].isupper()):
        return None  # such as `count` or `field`, which may be the reporter's variable
    # typing has aliases of these classes, which cannot be called.
    modules = sorted(_IMPORTED_BY_NAME, key=lambda module: is_called and module == "typing")
    holders = (m for m in modules if name in getattr(importlib.import_module(m), "__all__", ()))
    return next((f"from {module} import {name}" for module in holders), None)


def imported(tree: ast.Module) -> tuple[str, ...]:
    """Return the top-level modules that the code imports, other than Python's own."""
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = dict.fromkeys(name.partition(".")[0] for name in names)
    return tuple(name for name in tops if name not in sys.stdlib_module_names)
