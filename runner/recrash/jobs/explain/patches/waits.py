"""Patches for a missing wait."""

import ast
import itertools
from collections.abc import Iterator, Sequence

from recrash.jobs.explain.patches.idioms import first_statement, imported
from recrash.jobs.explain.patches.target import GENEROUS, Candidate, Target, candidate
from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.jobs.explain.source.outline import Statement
from recrash.jobs.explain.source.syntax import has_text_over_lines, is_assertion, name_of, sleeps_in
from recrash.jobs.explain.strategies.waits import loop_library
from recrash.model.explanation import CauseKind
from recrash.model.patterns import regex

_POLLS_IN_A_SECOND = 100
_HAS_ENDED = regex(r"not ([\w.]+)\.is_alive\(\)")
# unittest's and mock's assertions, as conditions on their arguments. {m} is the mock.
_CONDITIONS = {
    "assertTrue": "{0}",
    "assertFalse": "not {0}",
    "assertEqual": "{0} == {1}",
    "assertNotEqual": "{0} != {1}",
    "assertIs": "{0} is {1}",
    "assertIsNot": "{0} is not {1}",
    "assertIsNone": "{0} is None",
    "assertIsNotNone": "{0} is not None",
    "assertIn": "{0} in {1}",
    "assertNotIn": "{0} not in {1}",
    "assertGreater": "{0} > {1}",
    "assertGreaterEqual": "{0} >= {1}",
    "assertLess": "{0} < {1}",
    "assertLessEqual": "{0} <= {1}",
    "assertListEqual": "{0} == {1}",
    "assertDictEqual": "{0} == {1}",
    "assert_called": "{m}.called",
    "assert_called_once": "{m}.called",
    "assert_called_with": "{m}.called",
    "assert_called_once_with": "{m}.called",
    "assert_any_call": "{m}.called",
}
# Calls that are not safe to repeat, because they consume something or wait.
_CONSUMING = ("pop", "next", "recv", "read", "get_nowait", "wait", "join", "result", "send")


def wait_for_the_worker(target: Target) -> Iterator[Candidate]:
    """Yield edits that join a thread, or await a task, that the function started and that ends."""
    if target.cause.kind != CauseKind.MISSING_WAIT:
        return
    file, node = target.file, target.node
    ended = _HAS_ENDED.fullmatch(_condition(file, node, {}) or "")
    if ended:
        changes = [file.lines_before(node, [f"{ended[1]}.join(timeout={GENEROUS})"])]
        yield from candidate("wait for the worker", file, changes)
    scope = target.function or file.tree
    called = {ast.unparse(call.func) for call in ast.walk(scope) if isinstance(call, ast.Call)}
    for each in file.block_of(node)[: file.block_of(node).index(node)]:
        if not (isinstance(each, ast.Assign) and isinstance(each.value, ast.Call)):
            continue
        name, maker = file.text(each.targets[0]), name_of(each.value)
        if f"{name}.cancel" in called or not _will_end(file, each.value):
            continue
        if maker in ("Thread", "Process", "Timer") and f"{name}.start" in called:
            wait = f"{name}.join(timeout={GENEROUS})"
        elif maker in ("create_task", "ensure_future"):
            wait = f"await {name}"
        else:
            continue
        if _is_a_bare_sleep(node) or not sleeps_in(node):
            yield from candidate(
                "wait for the worker", file, _before_or_instead(file, node, [wait])
            )


def _will_end(file: SourceFile, maker: ast.Call) -> bool:
    """Tell whether a worker's function is in this file, and has no loop that may be endless."""
    names = {name_of(node) for node in ast.walk(maker)}
    functions = [n for n in ast.walk(file.tree) if isinstance(n, Function) and n.name in names]
    parts = [part for function in functions for part in ast.walk(function)]
    is_endless = any(isinstance(p, ast.While) or "forever" in name_of(p) for p in parts)
    return bool(functions) and not is_endless


def poll_the_condition(target: Target) -> Iterator[Candidate]:
    """Yield edits that poll the failed assertion's condition, in the sleep's place if any."""
    failing = target.failing
    if target.cause.kind != CauseKind.MISSING_WAIT or not failing or _checks_every_test(failing):
        return
    file, block = failing.file, failing.file.block_of(failing.node)
    end = block.index(failing.node)
    start = block.index(target.node) if target.node in block[:end] else end
    between = block[start + _is_a_bare_sleep(block[start]) : end]
    if not all(isinstance(each, ast.Assign) or is_assertion(each) for each in between):
        condition = _condition(file, failing.node, {})
        if condition and _is_a_bare_sleep(block[start]) and all(map(_only_reads, between)):
            yield from _poll(Statement(file, block[start]), condition, between)
        start, between = end, []
    values = {
        each.targets[0].id: each.value
        for each in between
        if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name)
    }
    assertions = [*filter(is_assertion, between), *itertools.takewhile(is_assertion, block[end:])]
    for chosen in dict.fromkeys([(failing.node,), tuple(assertions[:3])]):
        conditions = [_condition(file, each, values) for each in chosen]
        if conditions and all(conditions):
            yield from _poll(Statement(file, block[start]), _all_of(conditions))


def _checks_every_test(check: Statement) -> bool:
    """Tell whether a check is in the teardown of a shared fixture, which a wait would weaken."""
    parts = ast.walk(check.file.function_of(check.node) or check.node)
    is_teardown = any(isinstance(p, ast.Yield) and p.lineno < check.node.lineno for p in parts)
    return is_teardown and check.file.name.endswith("conftest.py")


def join_new_threads(target: Target) -> Iterator[Candidate]:
    """Yield an edit that joins the threads begun during the test, which it may have no name for."""
    file, node, test = target.file, target.node, target.function
    is_for_it = (target.cause.late or "").startswith("the thread")
    if not (is_for_it and isinstance(test, ast.FunctionDef) and test.name.startswith("test")):
        return
    outer = next(file.around(node))
    if isinstance(outer, ast.With) and outer.body[0] is node and _expects_an_error(outer):
        node = outer
    body = test.body[test.body.index(first_statement(test)) :]
    start = next((each for each in body if not isinstance(each, Function | ast.ClassDef)), node)
    if node is start:
        return  # a fixture has started them
    threading, importing = imported(file, "threading")
    running = f"set({threading}.enumerate())"
    join = f"{file.step}thread.join(timeout={GENEROUS})"
    wait = [f"for thread in {running} - threads_before:", join]
    before = file.lines_before(start, [f"threads_before = {running}"])
    changes = [*importing, before, *_before_or_instead(file, node, wait)]
    yield from candidate("join the new threads", file, changes)


def _expects_an_error(block: ast.With) -> bool:
    return any("raises" in name_of(each.context_expr).lower() for each in block.items)


def _only_reads(statement: ast.stmt) -> bool:
    """Tell whether a statement seems safe to repeat, because it only sets variables."""
    return not has_text_over_lines(statement) and not any(
        isinstance(node, ast.Expr | ast.AugAssign | ast.Assert | ast.With | ast.Return | ast.Delete)
        or (isinstance(node, ast.Call) and name_of(node).startswith(_CONSUMING))
        for node in ast.walk(statement)
    )


def _all_of(conditions: Sequence[str | None]) -> str:
    if len(conditions) == 1:
        return str(conditions[0])
    return " and ".join(f"({each})" if " or " in str(each) else str(each) for each in conditions)


def _condition(file: SourceFile, assertion: ast.stmt, values: dict[str, ast.expr]) -> str | None:
    """Return the text of what an assertion asserts, or None if that cannot be polled.

    The variables in `values` are replaced by their expressions, so that each poll reads them anew.
    """
    call = assertion.value if isinstance(assertion, ast.Expr) else None
    if isinstance(assertion, ast.Assert):
        text = file.text(assertion.test)
    elif isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
        form = _CONDITIONS.get(call.func.attr, "")
        arguments = [file.text(e) if form == "{0}" else _operand(file, e) for e in call.args]
        is_complete = form.count("{") - form.count("{m") <= len(arguments)
        text = form.format(*arguments, m=file.text(call.func.value)) if is_complete else ""
    else:
        text = ""
    if not text:
        return None
    tree = ast.parse(f"({text})", mode="eval")
    if "\n" in text or any(name_of(node) in values for node in ast.walk(tree)):
        tree = _Inlining(values).visit(tree)
        text = ast.unparse(tree)
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return None if any(name_of(each).startswith(_CONSUMING) for each in calls) else text


def _operand(file: SourceFile, node: ast.expr) -> str:
    is_loose = isinstance(node, ast.BoolOp | ast.Compare | ast.IfExp | ast.UnaryOp | ast.Lambda)
    return f"({file.text(node)})" if is_loose else file.text(node)


class _Inlining(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


def _poll(at: Statement, condition: str, reading: Sequence[ast.stmt] = ()) -> Iterator[Candidate]:
    """Yield an edit that polls a condition in the place of a sleep, or before another statement.

    `reading` are the statements after the sleep that the condition needs. They move into the loop.
    """
    file, node, step = at.file, at.node, at.file.step
    is_async = isinstance(file.function_of(node), ast.AsyncFunctionDef)
    if _is_a_bare_sleep(node):
        text, call = file.text(node), sleeps_in(node)[0]
        # This keeps the sleep's await or yield.
        sleep = text[: text.index(file.text(call))] + file.text(call.func)
        importing: list[Change] = []
    else:
        module, importing = imported(file, loop_library(at) if is_async else "time")
        sleep = "await " * is_async + f"{module}.sleep"
    lines = [
        f"for _ in range({GENEROUS * _POLLS_IN_A_SECOND}):  # wait for up to {GENEROUS} s",
        *(file.indented(reading[0], reading[-1]) if reading else ()),
        f"{step}if {condition}:",
        f"{step}{step}break",
        f"{step}{sleep}({1 / _POLLS_IN_A_SECOND})",
    ]
    changes = [*importing, *_before_or_instead(file, node, lines)]
    changes += [file.removing(reading[0], reading[-1])] if reading else []
    yield from candidate("poll the condition", file, changes)


def _is_a_bare_sleep(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and "sleep" in name_of(node.value) and bool(sleeps_in(node))


def _before_or_instead(file: SourceFile, node: ast.stmt, lines: list[str]) -> list[Change]:
    """Return the changes that put lines in the place of a sleep, or before any other statement."""
    return [file.lines_before(node, lines), *[file.removing(node)] * _is_a_bare_sleep(node)]
