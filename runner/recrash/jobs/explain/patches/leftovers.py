"""Patches for what one test leaves behind for another."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.patches.idioms import (
    can_clean_up,
    clean_up,
    imported,
    is_of_unittest,
    with_fixture,
)
from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.jobs.explain.source.outline import Statement
from recrash.model.explanation import CauseKind
from recrash.model.patterns import regex

_POLLUTING = ("victim", "twice")
_UNDOING = {"append": "remove", "add": "discard", "addHandler": "removeHandler"}
# A module's variable, at the start of a name of leaked state.
_VARIABLE = regex(r"^((?:\w+\.)+)(\w+)")


def undo_the_write(target: Target) -> Iterator[Candidate]:
    """Yield an edit that undoes a test's own write to shared state when the test ends."""
    file, node, function = target.file, target.node, target.function
    if not (target.cause.kind in _POLLUTING and function and can_clean_up(file, function)):
        return
    if not is_of_unittest(file, function) and (patched := _with_monkeypatch(file, node)):
        asking = with_fixture(file, function, "monkeypatch")
        yield from candidate("use monkeypatch", file, [*asking, file.replacing(node, patched)])
    elif undoing := _undoing(file, function, node):
        yield from candidate("undo the change", file, undoing)


def _with_monkeypatch(file: SourceFile, node: ast.stmt) -> str | None:
    """Rewrite a statement as a call of pytest's monkeypatch, if there is such a call."""
    written = node.targets[0] if isinstance(node, ast.Assign | ast.Delete) else None
    value = f", {file.text(node.value)}" if isinstance(node, ast.Assign) else ""
    verb = "set" if value else "del"
    if isinstance(written, ast.Attribute):
        return f'monkeypatch.{verb}attr({file.text(written.value)}, "{written.attr}"{value})'
    if isinstance(written, ast.Subscript):
        owner, key = file.text(written.value), file.text(written.slice)
        if owner.endswith("environ"):
            return f"monkeypatch.{verb}env({key}{value})"
        return f"monkeypatch.{verb}item({owner}, {key}{value})"
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and call.args:
        called, last = file.text(call.func), file.text(call.args[-1])
        forms = {"os.chdir": "chdir", "sys.path.insert": "syspath_prepend"}
        return f"monkeypatch.{forms[called]}({last})" if called in forms else None
    return None


def _undoing(file: SourceFile, function: Function, node: ast.stmt) -> list[Change]:
    """Return the changes that add a clean-up before a statement, to restore what it changes."""
    written = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    call = node.value if isinstance(node, ast.Expr) else None
    importing: list[Change] = []
    if isinstance(written, ast.Attribute):
        action = ["setattr", file.text(written.value), f'"{written.attr}"', file.text(written)]
    elif isinstance(written, ast.Subscript) and is_of_unittest(file, function):
        mock, importing = imported(file, "unittest.mock")
        patcher = f"patcher = {mock}.patch.dict({file.text(written.value)})"
        lines = [patcher, "patcher.start()", "self.addCleanup(patcher.stop)"]
        return [*importing, file.lines_before(node, lines)]
    elif isinstance(call, ast.Call) and file.text(call.func) == "os.chdir":
        action = ["os.chdir", "os.getcwd()"]
    elif isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _UNDOING and call.args:
        owner, _, method = file.text(call.func).rpartition(".")
        action = [f"{owner}.{_UNDOING[method]}", file.text(call.args[0])]
    else:
        return []
    line, changes = clean_up(file, function, *action)
    return [*changes, file.lines_before(node, [line])]


def restore_what_leaks(target: Target) -> Iterator[Candidate]:
    """Yield edits that give the test a copy of the module variable that the tested code changes."""
    at = target.with_role("caller") or Statement(target.file, target.node)
    file, function = at.file, at.file.function_of(at.node)
    if not (target.cause.kind in _POLLUTING and function and can_clean_up(file, function)):
        return
    for name in target.cause.leaked[:1]:
        parts = "".join(found.groups()).split(".") if (found := _VARIABLE.match(name)) else []
        # Where the module's name ends is not known, so the longest is tried first.
        for count in range(len(parts) - 1, 0, -1)[:2]:
            module, importing = imported(file, ".".join(parts[:count]))
            copy, copying = imported(file, "copy")
            variable = f"{module}.{parts[count]}"
            words = f'{module}, "{parts[count]}", {copy}.deepcopy({variable})'
            if is_of_unittest(file, function):
                line, asking = f"self.addCleanup(setattr, {words})", []
            else:
                line = f"monkeypatch.setattr({words})"
                asking = with_fixture(file, function, "monkeypatch")
            changes = [*importing, *copying, *asking, file.lines_before(at.node, [line])]
            yield from candidate("restore the state", file, changes)


def close_what_is_left_open(target: Target) -> Iterator[Candidate]:
    """Yield an edit that closes an object when its test ends, so that its collection is quiet."""
    file, node, function = target.file, target.node, target.function
    is_garbage = target.cause.kind == CauseKind.GARBAGE and isinstance(node, ast.Assign)
    if is_garbage and isinstance(node, ast.Assign) and function and can_clean_up(file, function):
        line, changes = clean_up(file, function, f"{file.text(node.targets[0])}.close")
        yield from candidate("close it", file, [*changes, file.lines_after(node, [line])])
