"""Patches for a race between threads or tasks."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.patches.idioms import imported
from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.syntax import has_text_over_lines, name_of
from recrash.model.explanation import CauseKind

_LOCK = "_lock"


def set_the_field_first(target: Target) -> Iterator[Candidate]:
    """Yield an edit that moves a thread's start below the assignments that follow it."""
    file, node = target.file, target.node
    if target.cause.kind != CauseKind.RACE or not isinstance(node, ast.Assign | ast.AnnAssign):
        return
    block = file.block_of(node)
    last = place = block.index(node)
    while block[last + 1 :] and isinstance(block[last + 1], ast.Assign | ast.AnnAssign):
        last += 1
    starts = [s for s in block[:place] if isinstance(s, ast.Expr) and name_of(s.value) == "start"]
    for start in starts[-1:]:
        changes = [file.removing(start), file.lines_after(block[last], file.lines_of(start))]
        yield from candidate("start the thread last", file, changes)


def lock_the_check_and_the_act(target: Target) -> Iterator[Candidate]:
    """Yield an edit that puts a check of shared state, or its read, and the act under one lock."""
    file, function, shared = target.file, target.function, target.cause.shared
    if target.cause.kind != CauseKind.RACE or not (function and shared):
        return
    is_async = isinstance(function, ast.AsyncFunctionDef)
    module, importing = imported(file, "asyncio" if is_async else "threading")
    names = {name_of(node) for node in ast.walk(file.tree)}
    lock = _LOCK if _LOCK not in names else f"_{function.name.strip('_')}{_LOCK}"
    outermost = [function, *file.around(function)][-2]
    assert isinstance(outermost, ast.stmt)
    made = f"{lock} = {module}.{'Lock' if is_async else 'RLock'}()"
    for statements in _spans(target, shared):
        if any(map(has_text_over_lines, statements)):
            continue
        inside = file.indented(statements[0], statements[-1])
        opening = "async " * is_async + f"with {lock}:"
        changes = [
            *importing,
            file.lines_before(outermost, [made, "", ""]),
            file.lines_before(statements[0], [opening, *inside]),
            file.removing(statements[0], statements[-1]),
        ]
        yield from candidate("add a lock", file, changes)


def _spans(target: Target, shared: str) -> Iterator[list[ast.stmt]]:
    """Yield the innermost run of statements that holds the act, and the check if there is one.

    It reaches from the first to the last statement of its block that acts or uses the shared state.
    """
    file, check = target.file, target.with_role("check")
    holders = [n for n in (target.node, *file.around(target.node)) if isinstance(n, ast.stmt)]
    holders = holders[: holders.index(target.function)] if target.function else []
    for holder in holders:
        block = file.block_of(holder)
        uses = [n for n, each in enumerate(block) if shared in file.text(each) or each is holder]
        uses = [n for n in uses if not isinstance(block[n], ast.Global | ast.Nonlocal)]
        span = block[uses[0] : uses[-1] + 1]
        if not check or any(check.node in ast.walk(each) for each in span):
            yield span
            return
