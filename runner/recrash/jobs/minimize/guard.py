"""The condition under which a script raises its own error.

Without it, every such script would shrink to a bare `raise`, which has the signature and none of
the bug.
"""

import ast

from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.syntax import DEFINITIONS

Guard = tuple[int, str]  # the origin of its statement, and the form of its test


def guard_of(draft: Draft, failing: int) -> Guard | None:
    """Return the guard of the `raise` or `assert` whose origin is `failing`, or None.

    An `assert` is its own guard. That of a `raise` is the nearest `if` or `except` around it.
    """
    work = draft.open()
    parents = {part: node for node in ast.walk(work.tree) for part in ast.iter_child_nodes(node)}
    node: ast.AST | None = next((s for s, at in work.origins.items() if at == failing), None)
    if not isinstance(node, (ast.Raise, ast.Assert)):
        return None
    while node and not isinstance(node, DEFINITIONS):
        if isinstance(node, (ast.If, ast.Assert)):
            return work.origins[node], _form(node.test)
        is_handler, node = isinstance(node, ast.ExceptHandler), parents.get(node)
        if is_handler and isinstance(node, ast.stmt):
            return work.origins[node], "except"
    return None


def _form(test: ast.expr) -> str:
    """Describe a test by its operators alone.

    Its operands may shrink, but `if a != b` must not become `if a`.
    """
    match test:
        case ast.Compare():
            return " ".join(type(operator).__name__ for operator in test.ops)
        case ast.UnaryOp(op=ast.Not()):
            return f"not {_form(test.operand)}"
        case ast.BoolOp():
            return f"{type(test.op).__name__}({', '.join(map(_form, test.values))})"
        case ast.Call():
            return getattr(test.func, "attr", getattr(test.func, "id", "call"))
    return "value"
