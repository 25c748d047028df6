"""Patches for what one test leaves behind for another."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.patches.idioms import (
    can_clean_up,
    clean_up,
    imported,
    is_of_unittest,
    mock_patch,
    with_fixture,
)
from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.model.explanation import CauseKind

POLLUTING = ("victim", "twice")
_UNDOING = {"append": "remove", "add": "discard", "addHandler": "removeHandler"}


def undo_the_write(target: Target) -> Iterator[Candidate]:
    """Yield an edit that undoes a test's own write to shared state when the test ends."""
    file, node, function = target.file, target.node, target.function
    if not (target.cause.kind in POLLUTING and function and can_clean_up(file, function)):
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
    if isinstance(written, ast.Attribute):
        action = ["setattr", file.text(written.value), f'"{written.attr}"', file.text(written)]
    elif isinstance(written, ast.Subscript) and is_of_unittest(file, function):
        lines, changes = mock_patch(file, function, f"patch.dict({file.text(written.value)})")
        return [*changes, file.lines_before(node, lines)]
    elif isinstance(call, ast.Call) and file.text(call.func) == "os.chdir":
        action = ["os.chdir", "os.getcwd()"]
    elif isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _UNDOING and call.args:
        owner, _, method = file.text(call.func).rpartition(".")
        action = [f"{owner}.{_UNDOING[method]}", file.text(call.args[0])]
    else:
        return []
    line, changes = clean_up(file, function, *action)
    return [*changes, file.lines_before(node, [line])]


def close_what_is_left_open(target: Target) -> Iterator[Candidate]:
    """Yield an edit that closes an object when its test ends, so that its collection is quiet."""
    file, node, function = target.file, target.node, target.function
    is_garbage = target.cause.kind == CauseKind.GARBAGE and isinstance(node, ast.Assign)
    if is_garbage and isinstance(node, ast.Assign) and function and can_clean_up(file, function):
        line, changes = clean_up(file, function, f"{file.text(node.targets[0])}.close")
        yield from candidate("close it", file, [*changes, file.lines_after(node, [line])])


def ignore_stray_warnings(target: Target) -> Iterator[Candidate]:
    """Yield an edit that ignores ResourceWarning from the first line at which one is recorded.

    Whatever records the warnings puts the filters back afterwards.
    """
    first = target.with_role("collected") if target.cause.kind == CauseKind.STRAY_WARNING else None
    if first:
        warnings, importing = imported(first.file, "warnings")
        line = f'{warnings}.simplefilter("ignore", ResourceWarning)  # other tests\' garbage'
        changes = [*importing, first.file.lines_before(first.node, [line])]
        yield from candidate("ignore stray warnings", first.file, changes)
