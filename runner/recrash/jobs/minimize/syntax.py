"""Questions about a syntax tree, and the small changes that the passes are made of."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_SCOPES = (*DEFINITIONS, ast.Lambda)

Block = list[ast.stmt]


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def own_blocks(node: ast.AST) -> Iterator[Block]:
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    bodies = (getattr(node, "body", None), *(clause.body for clause in clauses))
    for block in (*bodies, getattr(node, "orelse", None), getattr(node, "finalbody", None)):
        if isinstance(block, list) and block:
            yield block


def placed(node: ast.AST, depth: int = 0) -> Iterator[tuple[ast.stmt, Block, int]]:
    """Yield each statement in the order written, with its block and that block's depth."""
    for block in own_blocks(node):
        for statement in list(block):
            yield statement, block, depth
            yield from placed(statement, depth + 1)


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    return (statement for statement, _, _ in placed(node))


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a statement and its parts, without the statements inside it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from own_nodes(child)


def mend_blocks(tree: ast.Module) -> None:
    """Put `pass` in each body that has been emptied."""
    for node in ast.walk(tree):
        if node is not tree and getattr(node, "body", None) == []:
            vars(node)["body"] = [ast.Pass()]


def splice(block: Block, statement: ast.stmt, others: Block) -> None:
    at = block.index(statement)
    block[at : at + 1] = others


def substitute(within: ast.AST, old: ast.AST, new: ast.AST) -> None:
    for node in ast.walk(within):
        for name, value in ast.iter_fields(node):
            if value is old:
                setattr(node, name, new)
                return
            if isinstance(value, list) and old in value:
                value[value.index(old)] = new
                return


def reads(node: ast.AST) -> list[ast.Name]:
    return [n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]


def mentions(node: ast.AST) -> Counter[str]:
    """Count the names and attributes that are read within a node."""
    attributes = (each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute))
    return Counter(name.id for name in reads(node)) + Counter(attributes)


def bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg():
            return node.arg
        case ast.MatchMapping():
            return node.rest
    name = getattr(node, "name", None)  # of a definition, a handler or a pattern
    return name if isinstance(name, str) else None


def unbound_reads(tree: ast.Module) -> dict[ast.Name, str]:
    """Return the name nodes that no scope around them binds. Built-ins are among them."""
    shared = {name for n in ast.walk(tree) if isinstance(n, ast.Global) for name in n.names}
    written = {bound_by(node) for node in ast.walk(tree)}
    return {name: name.id for name in _unbound(tree, shared & written)}


def _unbound(scope: ast.AST, outer: set[str] | set[str | None]) -> Iterator[ast.Name]:
    inside = list(_in_scope(scope))
    bound = outer | set(map(bound_by, inside))
    for node in inside:
        if isinstance(node, _SCOPES):
            yield from _unbound(node, bound)
        elif isinstance(node, ast.Name) and node.id not in bound:
            yield node


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _in_scope(child)
