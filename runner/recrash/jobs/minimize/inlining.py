"""Puts the body of a function where its only call was."""

import ast
import copy

from recrash.jobs.minimize.draft import Work
from recrash.jobs.minimize.syntax import (
    Block,
    bound_by,
    own_nodes,
    placed,
    reads,
    splice,
    statements,
    substitute,
)


def inline(work: Work, function: ast.FunctionDef, home: Block, call: ast.Call) -> None:
    """Replace a call with the function's body, unless that would change the meaning."""
    site, block = next((s, b) for s, b, _ in placed(work.tree) if call in own_nodes(s))
    arguments = _arguments(function, call)
    *body, last = function.body
    exits = (ast.Return, ast.Yield, ast.YieldFrom)
    early = [n for n in ast.walk(function) if isinstance(n, exits) and n is not last]
    if arguments is None or early or site in statements(function):
        return
    written = {bound_by(node) for statement in function.body for node in ast.walk(statement)}
    for name, value in reversed(arguments.items()):
        uses = [use for statement in function.body for use in reads(statement) if use.id == name]
        if name not in written and (isinstance(value, (ast.Name, ast.Constant)) or not uses):
            for use in uses:
                substitute(function, use, copy.copy(value))
        else:
            body.insert(0, ast.Assign([ast.Name(name, ast.Store())], value))
            work.origins[body[0]] = work.origins[site]
    result = last.value if isinstance(last, ast.Return) else None
    body += [] if isinstance(last, ast.Return) else [last]
    if result:
        # The value keeps a statement of its own, since that may be the one that fails.
        kept = ast.Assign([ast.Name(function.name, ast.Store())], result)
        body.append(ast.Expr(result) if _is_bare_call(site, call) else kept)
        work.origins[body[-1]] = work.origins[last]
    if not _is_bare_call(site, call):
        substitute(site, call, ast.Name(function.name) if result else ast.Constant(None))
        body.append(site)
    splice(block, site, [node for node in body if not isinstance(node, ast.Global)])
    home.remove(function)


def _is_bare_call(site: ast.stmt, call: ast.Call) -> bool:
    return isinstance(site, ast.Expr) and site.value is call


def _arguments(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    asked = function.args
    names = [each.arg for each in (*asked.posonlyargs, *asked.args)]
    unpacks = any(isinstance(each, ast.Starred) for each in call.args)
    if asked.vararg or asked.kwarg or unpacks or len(call.args) > len(names):
        return None
    values = dict(zip(names[::-1], asked.defaults[::-1], strict=False))
    values |= {a.arg: v for a, v in zip(asked.kwonlyargs, asked.kw_defaults, strict=True) if v}
    values |= dict(zip(names, call.args, strict=False))
    values |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
    names += [each.arg for each in asked.kwonlyargs]
    return {name: values[name] for name in names} if values.keys() == set(names) else None
