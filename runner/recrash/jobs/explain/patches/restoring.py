"""Patches that have a test put back the state which the code under it changes."""

import ast
from collections.abc import Iterator
from enum import Enum, auto

from recrash.jobs.explain.patches.idioms import (
    can_clean_up,
    clean_up,
    first_statement,
    imported,
    is_of_unittest,
    mock_patch,
    with_fixture,
)
from recrash.jobs.explain.patches.leftovers import POLLUTING
from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.jobs.explain.source.outline import Statement
from recrash.model.patterns import regex

_DOTTED = regex(r"[\w.]+")
_CACHE, _FOLDER, _RANDOM = "the cache of ", "the working folder", "the state of random"


class _Was(Enum):
    """What may have happened to an attribute or an entry. Its name alone does not say."""

    REBOUND = auto()
    CHANGED_LIST = auto()
    CHANGED_SET = auto()
    ADDED = auto()


_REFILLING = {_Was.CHANGED_LIST: ("extend", "list"), _Was.CHANGED_SET: ("update", "set")}


def restore_what_leaks(target: Target) -> Iterator[Candidate]:
    """Yield edits that restore every piece of leaked state when the polluting test ends."""
    at = target.with_role("caller") or Statement(target.file, target.node)
    file, test = at.file, at.file.function_of(at.node)
    if not (target.cause.kind in POLLUTING and test and can_clean_up(file, test)):
        return
    for was in _Was if target.cause.leaked else ():
        writer = _Writer(file, test, target, was)
        if all(map(writer.restore, target.cause.leaked)):
            lines = [line for group in dict.fromkeys(writer.groups) for line in group]
            changes = {*writer.changes, file.lines_before(first_statement(test), lines)}
            yield from candidate("restore the state", file, sorted(changes))


class _Writer:
    """Gathers the lines that restore state, and the imports and fixtures that they need."""

    def __init__(self, file: SourceFile, test: Function, target: Target, was: _Was) -> None:
        self._file, self._test, self._outline, self._was = file, test, target.outline, was
        # Other pieces of state need the fixture `request`, and one new fixture is enough.
        self._uses_monkeypatch = len(target.cause.leaked) == 1 and not is_of_unittest(file, test)
        self.groups: list[tuple[str, ...]] = []
        self.changes: list[Change] = []

    def restore(self, name: str) -> bool:
        """Add the lines for the state with this name, and tell whether there are any."""
        if name.startswith("$"):
            self._mock_patch(f"patch.dict({self._imported('os')}.environ)")
        elif name == _FOLDER:
            os = self._imported("os")
            self._clean_up(f"{os}.chdir", f"{os}.getcwd()")
        elif name == _RANDOM:
            random = self._imported("random")
            self._clean_up(f"{random}.setstate", f"{random}.getstate()")
        elif not (node := self._expression(name.removeprefix(_CACHE))):
            return False
        elif name.startswith(_CACHE):
            self._clean_up(f"{ast.unparse(node)}.cache_clear")
        elif self._was in _REFILLING:
            refill, copy = _REFILLING[self._was]
            held = ast.unparse(node)
            self._clean_up(f"{held}.{refill}", f"{copy}({held})")
            self._clean_up(f"{held}.clear")  # the last clean-up runs first
        elif isinstance(node, ast.Subscript):
            self._mock_patch(f"patch.dict({ast.unparse(node.value)})")
        elif isinstance(node, ast.Attribute):
            self._keep_attribute(ast.unparse(node.value), node.attr)
        else:
            self._keep_attribute(None, ast.unparse(node))
        return True

    def _expression(self, name: str) -> ast.expr | None:
        """Return the code by which the test can reach some state, or None if it cannot."""
        dotted = _DOTTED.match(name)
        if not dotted or "(" in name or " " in name.partition("[")[0]:
            return None
        module = self._outline.module_of(dotted[0])
        rest = name.removeprefix(module)
        is_this_file = f"/{self._file.path}".endswith(f"/{module.replace('.', '/')}.py")
        is_imported = any(
            isinstance(node, ast.ImportFrom)
            and f".{module}".endswith(f".{node.module}")
            and any(rest.startswith((f".{a.name}.", f".{a.name}[")) for a in node.names)
            and not any(a.asname for a in node.names)
            for node in self._file.tree.body
        )
        try:
            text = rest[1:] if is_this_file or is_imported else self._imported(module) + rest
            return ast.parse(text, mode="eval").body
        except SyntaxError:
            return None

    def _mock_patch(self, call: str) -> None:
        lines, changes = mock_patch(self._file, self._test, call)
        self.groups.append(tuple(lines))
        self.changes += changes

    def _keep_attribute(self, owner: str | None, name: str) -> None:
        """Restore an attribute, or with no `owner` a variable of the test's own module."""
        value = f"{owner}.{name}" if owner else name
        owner = owner or f"{self._imported('sys')}.modules[__name__]"
        if self._was is _Was.ADDED:
            return self._clean_up("delattr", owner, f'"{name}"')
        if not self._uses_monkeypatch:
            return self._mock_patch(f'patch.object({owner}, "{name}", {value})')
        self.groups.append((f'monkeypatch.setattr({owner}, "{name}", {value})',))
        self.changes += with_fixture(self._file, self._test, "monkeypatch")
        return None

    def _clean_up(self, action: str, *arguments: str) -> None:
        line, changes = clean_up(self._file, self._test, action, *arguments)
        self.groups.append((line,))
        self.changes += changes

    def _imported(self, module: str) -> str:
        name, changes = imported(self._file, module)
        self.changes += changes
        return name
