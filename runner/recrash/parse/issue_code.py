"""The script in a bug report: in blocks, transcripts and `python -c`, or among its sentences."""

import ast
import builtins
import re
import shlex
import sys
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from recrash.model.patterns import regex

_FENCE = regex(r"\s*+(?:```|~~~)")
_NOTEBOOK_ONLY = regex(r"^(?=[!%]\w)", re.MULTILINE)
_PROMPT = regex(r"(?m)^ *+(?:>>>|In ?\[[\d ]*+\]:)(?: |$)(.*+)((?:\n *+\.{3,4}:?(?: .*+|$))*+)")
_GOES_ON = regex(r"(?m)^ *+\.{3,4}:?(?: |$)")
_DASH_C = regex(
    r"""\bpython[\d.]*+(?: -(?:X \S++|[A-Za-bd-z]++))*+ -c ("(?:[^"\\]|\\.)*+"|'[^']*+')"""
)
_STARTS_CODE = regex(r"(?:import \w|from [\w.]++ import )")
_STARTS_OUTPUT = regex(r"Traceback \(most|-{20}|Segmentation fault|Fatal Python|\w++Error: ")
_SENTENCE = regex(r"[^\s=(){}\[\]]++(?: [^=]++)?")
_MOST_MENDED = 12
_MOST_LINES = 2000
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
    "nn": "torch.nn as nn",
} | {name: name for name in ("numpy", "pandas", "scipy", "torch", "keras", "jax", "cv2", "h5py")}


@dataclass(frozen=True)
class Script:
    source: str
    imports: tuple[str, ...]  # the top-level modules that are not Python's own
    added: tuple[str, ...]  # lines that the report left out


def script_in(text: str) -> Script | None:
    """Its pieces, in order: a report often gives a script in several."""
    commands = (shlex.split(found[1])[0] for found in _DASH_C.finditer(text))
    blocks = (*_blocks(text), *commands)
    pieces = list(dict.fromkeys(filter(None, map(_as_code, blocks))))
    pieces = pieces or list(filter(None, map(_as_code, _among_sentences(text))))
    if not pieces:
        return None
    source = "\n\n".join(pieces) + "\n"
    added = tuple(_implied_imports(_parsed(source)))
    source = source if "__future__" in source else "".join(f"{line}\n" for line in added) + source
    calls = tuple(_calls_of_tests(_parsed(source)))
    source += "".join(f"\n{line}\n" for line in calls)
    return Script(source, _imports(_parsed(source)), (*added, *calls))


def _calls_of_tests(tree: ast.Module | None) -> Iterator[str]:
    """What runs the tests of a script that only defines them."""
    body = tree.body if tree else []
    used = {n.id for n in ast.walk(tree or ast.Pass()) if isinstance(n, ast.Name)}
    for node in body if not any(isinstance(each, ast.If) for each in body) else ():
        if isinstance(node, ast.ClassDef) and "TestCase" in " ".join(map(ast.unparse, node.bases)):
            tests = f"unittest.TestLoader().loadTestsFromTestCase({node.name})"
            yield f"import unittest; {tests}.debug()"
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            yield from () if node.name in used or node.args.args else (f"{node.name}()",)


def _blocks(text: str) -> list[str]:
    fenced: list[list[str]] = []
    is_inside = False
    for line in text.split("\n"):
        if _FENCE.match(line) and line.count("```") < 2:
            is_inside = not is_inside
            fenced += [[]] if is_inside else []
        elif is_inside:
            fenced[-1].append(line)
    indented = re.findall(r"(?<=\n\n)(?:(?: {4}|\t)[^\n]*+\n++)++", text + "\n")
    return ["\n".join(lines) for lines in fenced] or ([text] if _PROMPT.search(text) else indented)


def _among_sentences(text: str) -> Iterator[str]:
    """From the first import, as far as it is Python."""
    lines = text.split("\n")[:_MOST_LINES]
    start = next((n for n, line in enumerate(lines) if _STARTS_CODE.match(line)), len(lines))
    for end in range(min(len(lines), start + 200), start, -1):
        if _parsed("\n".join(lines[start:end])):
            yield "\n".join(lines[start:end])
            return


def _as_code(block: str) -> str | None:
    source = textwrap.dedent(block).strip("\n")
    if typed := _PROMPT.findall(source):
        source = "\n".join(_as_typed(first + _GOES_ON.sub("", rest)) for first, rest in typed)
    source = _without_sentences(_NOTEBOOK_ONLY.sub("# ", source))
    tree = _parsed(source)
    return source if tree and _does_something(tree, bool(typed)) else None


def _as_typed(statement: str) -> str:
    """A prompt prints the value of an expression, and that may be what fails."""
    tree = _parsed(statement)
    is_value = tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
    is_quiet = "#" in statement or statement.startswith("print") or statement.endswith(";")
    return f"print(repr({statement.strip()}))" if is_value and not is_quiet else statement


def _without_sentences(source: str) -> str:
    """Sentences become comments, and output at the end is dropped."""
    lines = source.split("\n")[:_MOST_LINES]
    end = next((n for n, line in enumerate(lines) if _STARTS_OUTPUT.match(line)), len(lines))
    lines = lines[:end]
    for _ in range(_MOST_MENDED if any(map(_STARTS_CODE.match, lines)) else 0):
        number = _error_line("\n".join(lines))
        if not number or number > len(lines) or not _SENTENCE.fullmatch(lines[number - 1]):
            break
        lines[number - 1] = f"# {lines[number - 1]}"
    return "\n".join(lines).rstrip()


def _does_something(tree: ast.Module, was_typed: bool) -> bool:
    """Output is often valid Python too: `KeyError: 'a'`, `numpy==1.26` or `array([1, 2])`."""
    nodes = list(ast.walk(tree))
    defines = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if was_typed or any(isinstance(node, (*defines, ast.Assert)) for node in nodes):
        return True
    if not all(isinstance(node, (ast.Expr, ast.AnnAssign)) for node in tree.body):
        return bool(calls)
    outermost = (node.value for node in tree.body if isinstance(node, ast.Expr))
    return any(isinstance(call, ast.Call) and not _is_a_repr(call) for call in outermost)


def _is_a_repr(call: ast.Call) -> bool:
    name = ast.unparse(call.func)
    is_value = re.fullmatch(
        r"(?:\w+\.)?(?:\w*array|[Tt]ensor|dtype|Size|u?int\d+|float\d+|\w*Index)", name
    )
    has_names = any(isinstance(argument, ast.Name) for argument in call.args)
    return bool(is_value) or (name[:1].isupper() and "." not in name and not has_names)


def _tree_or_error_line(source: str) -> ast.Module | int:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return getattr(error, "lineno", None) or sys.maxsize


def _error_line(source: str) -> int | None:
    return found if isinstance(found := _tree_or_error_line(source), int) else None


def _parsed(source: str) -> ast.Module | None:
    return None if isinstance(found := _tree_or_error_line(source), int) else found


def _implied_imports(tree: ast.Module | None) -> Iterator[str]:
    nodes = list(ast.walk(tree or ast.Pass()))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    bound |= {(n.asname or n.name).partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)} | set(dir(builtins))
    bound |= {n.name for n in nodes if isinstance(n, (ast.FunctionDef, ast.ClassDef))}
    owners = (n.value for n in nodes if isinstance(n, ast.Attribute))
    for name in dict.fromkeys(
        n.id for n in owners if isinstance(n, ast.Name) and n.id not in bound
    ):
        if name in _ALIASES or (name in sys.stdlib_module_names and "*" not in bound):
            yield f"import {_ALIASES.get(name, name)}"


def _imports(tree: ast.Module | None) -> tuple[str, ...]:
    names: list[str] = []
    for node in ast.walk(tree or ast.Pass()):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = dict.fromkeys(name.partition(".")[0] for name in names)
    return tuple(name for name in tops if name not in sys.stdlib_module_names)
