"""One Python file of the user's, and edits of it that leave every other byte as it is."""

import ast
import io
import os
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from recrash.jobs.explain.engine.treatment import Edit, EditedFile
from recrash.model.attempt import Place
from recrash.model.repro import Repro
from recrash.workspace.paths import is_installed

Function = ast.FunctionDef | ast.AsyncFunctionDef
Node = ast.expr | ast.stmt | ast.arg | ast.keyword
_LARGEST = 2_000_000  # bytes


@dataclass(frozen=True, order=True)
class Change:
    """New text for a range of a file's bytes, in UTF-8."""

    start: int
    end: int
    text: str


class SourceFile:
    """A file with its syntax tree. `name` is the path by which attempts know it."""

    def __init__(self, name: str, path: str, raw: bytes) -> None:
        self.name, self.path, self._raw = name, path, raw
        self._encoding = tokenize.detect_encoding(io.BytesIO(raw).readline)[0]
        text = raw.decode(self._encoding)
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self._bytes = text.encode()
        self._lines = self._bytes.splitlines(keepends=True)
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line))
        self._newline = "\r\n" if self._lines and self._lines[0].endswith(b"\r\n") else "\n"

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def _statements(self) -> dict[int, ast.stmt]:
        """The innermost statement on each line. The walk comes to the outer ones first."""
        statements = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt))
        return {n: each for each in statements for n in range(each.lineno, _last_line(each) + 1)}

    def statement_at(self, line: int | None) -> ast.stmt | None:
        return self._statements.get(line or 0)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that hold this one, the nearest first."""
        while parent := self._parents.get(node):
            yield (node := parent)

    def function_of(self, node: ast.AST) -> Function | None:
        return next((each for each in self.around(node) if isinstance(each, Function)), None)

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        """Return the list of statements that this one belongs to."""
        blocks = (value for _, value in ast.iter_fields(self._parents[statement]))
        return next(each for each in blocks if isinstance(each, list) and statement in each)

    def text(self, node: Node) -> str:
        start, end = self._span(node)
        return self._bytes[start:end].decode()

    def place(self, node: Node, role: str) -> Place:
        function, line = self.function_of(node), self._lines[node.lineno - 1].decode().strip()
        return Place(self.name, node.lineno, function.name if function else "<module>", line, role)

    def indent(self, statement: ast.stmt) -> str | None:
        """Return the space before a statement, or None if other code precedes it on its line."""
        before = self._lines[statement.lineno - 1][: statement.col_offset]
        return None if before.strip() else before.decode()

    @cached_property
    def step(self) -> str:
        """The space by which the file indents a block."""
        inner = (n.body[0] for n in self.tree.body if isinstance(n, Function | ast.ClassDef))
        return next(filter(None, map(self.indent, inner)), "    ")

    def replacing(self, node: Node, text: str) -> Change:
        return Change(*self._span(node), text)

    def after(self, node: Node, text: str) -> Change:
        return Change(end := self._span(node)[1], end, text)

    def lines_before(self, statement: ast.stmt, lines: Iterable[str]) -> Change:
        """Return a change that adds lines above a statement and its decorators, at its depth."""
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        return self.lines_at(first, self.indent(statement) or "", lines)

    def lines_after(self, statement: ast.stmt, lines: Iterable[str]) -> Change:
        return self.lines_at(_last_line(statement) + 1, self.indent(statement) or "", lines)

    def lines_at(self, number: int, indent: str, lines: Iterable[str]) -> Change:
        start = self._starts[number - 1]
        is_ended = not start or self._bytes[:start].endswith((b"\n", b"\r"))
        text = "".join(f"{indent * bool(line)}{line}\n" for line in lines)
        return Change(start, start, "\n" * (not is_ended) + text)

    def inside_the_brackets_of(self, function: Function, text: str) -> Change:
        """Return a change that adds text at the start of a function's parameters."""
        start = self._bytes.index(b"(", self._span(function)[0]) + 1
        return Change(start, start, text)

    def removing(self, first: ast.stmt, last: ast.stmt | None = None) -> Change:
        """Return a change that removes the whole lines of the statements from first to last."""
        return Change(self._starts[first.lineno - 1], self._starts[_last_line(last or first)], "")

    def lines_of(self, first: ast.stmt, last: ast.stmt | None = None) -> list[str]:
        """Return these statements' lines, with comments and without the first's indentation."""
        lines = self._lines[first.lineno - 1 : _last_line(last or first)]
        indent = self.indent(first) or ""
        return [line.decode().rstrip("\r\n").removeprefix(indent) for line in lines]

    def indented(self, first: ast.stmt, last: ast.stmt) -> list[str]:
        """Return the lines of these statements, indented by one step."""
        return [self.step * bool(line) + line for line in self.lines_of(first, last)]

    def edited(self, changes: Iterable[Change]) -> Edit:
        """Return the edit that makes these changes. Empty if they overlap or break the syntax."""
        pieces, position = [], 0
        for change in sorted(dict.fromkeys(changes), key=lambda each: (each.start, each.end)):
            if change.start < position:
                return ()
            text = change.text.replace("\r\n", "\n").replace("\n", self._newline)
            pieces += [self._bytes[position : change.start].decode(), text]
            position = change.end
        try:
            new = "".join([*pieces, self._bytes[position:].decode()]).encode(self._encoding)
            with warnings.catch_warnings(action="ignore"):
                compile(new, self.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return ()
        return (EditedFile(self.path, self._raw, new),) if new != self._raw else ()

    def _span(self, node: Node) -> tuple[int, int]:
        end = self._starts[_last_line(node) - 1] + (node.end_col_offset or 0)
        return self._starts[node.lineno - 1] + node.col_offset, end


def own_source(repro: Repro, name: str | None, edit: Edit = ()) -> SourceFile | None:
    """Return the user's Python file that attempts know by this name, with the edit applied.

    It is None for a file that is installed, too large, or not readable as Python.
    """
    given = os.path.join(repro.cwd, name or "") if repro.cwd else _copied_from(repro, name or "")
    path = os.path.realpath(given)
    if not name or is_installed(path) or not path.endswith(".py"):
        return None
    try:
        with open(path, "rb") as file:
            raw = next((e.new for e in edit if e.path == path), None) or file.read(_LARGEST + 1)
        return _parsed(name, path, raw) if len(raw) <= _LARGEST else None
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


_parsed = lru_cache(maxsize=32)(SourceFile)


def _copied_from(repro: Repro, name: str) -> str:
    """Return the real path of a file that is copied into an attempt's scratch folder."""
    top, _, rest = name.partition("/")
    folder = os.path.join(repro.files[top], rest) if rest and top in repro.files else name
    return repro.files.get(name) or (folder if os.path.isabs(folder) else "")


def _last_line(node: Node) -> int:
    return node.end_lineno or node.lineno
