"""Questions about pieces of Python's syntax."""

import ast
from collections.abc import Iterator, Sequence

from recrash.model.patterns import regex

_OF_TIME = regex(
    r"(?i)time|wait|delay|interval|deadline|ttl|sec(ond)?s?\b|_m?s\b|duration|expir|period|elapsed"
    r"|^(abs|rel|delta|atol|rtol|total|tolerance|margin)$|grace|latency|monotonic|perf_counter"
)
_OF_CLOSENESS = regex(r"(?i)approx|close|almost")
_OF_WAITING = regex(r"(?i)join|after|later|poll|select|result|acquire|alarm|communicate")


def name_of(node: ast.AST | None) -> str:
    """Return the last name of a variable, an attribute or a call. It is empty for other nodes."""
    if isinstance(node, ast.Call | ast.Await | ast.Yield | ast.YieldFrom):
        return name_of(node.func if isinstance(node, ast.Call) else node.value)
    return getattr(node, "attr" if isinstance(node, ast.Attribute) else "id", "")


def own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """Yield a statement and its parts, without the statements inside it."""
    pending: list[ast.AST] = [statement]
    while pending:
        yield (node := pending.pop(0))
        pending += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt))


def calls_in(statement: ast.stmt) -> list[ast.Call]:
    return [node for node in own_nodes(statement) if isinstance(node, ast.Call)]


def is_assertion(statement: ast.stmt) -> bool:
    """Tell whether a statement is an `assert`, or a call such as `self.assertEqual`."""
    is_call = isinstance(statement, ast.Expr) and name_of(statement.value).startswith("assert")
    return is_call or isinstance(statement, ast.Assert)


def checks_closeness(statement: ast.stmt) -> bool:
    """Tell whether a statement has a call such as `approx` or `assertAlmostEqual`."""
    return any(_OF_CLOSENESS.search(name_of(call)) for call in calls_in(statement))


def has_text_over_lines(statement: ast.stmt) -> bool:
    """Tell whether a statement has a string of several lines, which indenting would change."""
    texts = (n for n in ast.walk(statement) if isinstance(n, ast.Constant | ast.JoinedStr))
    return any(node.lineno != node.end_lineno for node in texts)


def number_in(node: ast.AST) -> float | None:
    is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
    return node.value if is_number else None  # type: ignore[attr-defined]


def sleeps_in(statement: ast.stmt) -> list[ast.Call]:
    return [call for call in calls_in(statement) if "sleep" in name_of(call) and call.args]


def limits_in(statement: ast.stmt) -> Iterator[ast.expr]:
    """Yield the numbers and constants in a statement that seem to be lengths of time."""
    for node in own_nodes(statement):
        for words, value in _values_with_words(node):
            is_named = _OF_TIME.search(words) or _OF_TIME.search(name_of(value))
            is_fraction = isinstance(value, ast.Constant) and type(value.value) is float
            if _is_fixed(value) and (is_named or is_fraction) and "sleep" not in words:
                yield value


def _values_with_words(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield the expressions in a node that could be limits, each with the words beside it."""
    if isinstance(node, ast.keyword):
        yield node.arg or "", node.value
    elif isinstance(node, ast.Call):
        words = name_of(node) + " wait" * bool(_OF_WAITING.search(name_of(node)))
        yield from ((words, each) for each in node.args)
    elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        yield name_of(node.targets[0] if isinstance(node, ast.Assign) else node.target), node.value
    elif isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        yield from ((ast.unparse(key).strip("'"), value) for key, value in pairs if key)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield ast.unparse(node.left), node.right
    elif isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        for left, operator, right in zip(sides, node.ops, sides[1:], strict=False):
            if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                yield from ((ast.unparse(left), right), (ast.unparse(right), left))


def _is_fixed(node: ast.expr) -> bool:
    """Tell whether an expression is made only of numbers and of names in capitals."""
    if isinstance(node, ast.BinOp):
        return _is_fixed(node.left) and _is_fixed(node.right)
    is_constant = not isinstance(node, ast.Call) and name_of(node).isupper()
    return is_constant or number_in(node) is not None


def readings_before(check: ast.stmt, block: Sequence[ast.stmt]) -> Iterator[ast.Assign]:
    """Yield the assignments of a block whose values a later statement uses, the latest first.

    An object that is handed to other code on the way is left out: that code fills it in later.
    """
    used = _names_in(check)
    for statement in reversed(block[: block.index(check)]):
        if isinstance(statement, ast.Assign) and used & (assigned := _names_in(*statement.targets)):
            yield statement
            used = used - assigned | _names_in(statement.value)
        elif not is_assertion(statement):
            used -= _names_handed_on(statement)


def _names_handed_on(statement: ast.stmt) -> set[str]:
    """Return the names that a statement gives to a call, or that a function in it uses."""
    names: set[str] = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Call):
            names |= _names_in(*node.args, *node.keywords)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            names |= _names_in(node)
    return names


def _names_in(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}
