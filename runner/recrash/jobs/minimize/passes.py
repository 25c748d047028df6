"""The reduction passes. To add one, write a function and put it in `PASSES`.

A pass looks at a working copy and yields the cuts that could be made in it, each with a position.
Only one cut is ever made in a copy. When one is kept, the pass goes on from that position.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from recrash.jobs.minimize import inlining, syntax
from recrash.jobs.minimize.draft import Work
from recrash.jobs.minimize.syntax import DEFINITIONS, FUNCTIONS, Block, placed, splice

Position = tuple[int, ...]
Cuts = Iterator[tuple[Position, Callable[[], object]]]
Pass = Callable[[Work], Cuts]

_LONGEST_LINE = 88
_CONVERSIONS = ("int", "float", "bool", "str", "bytes")
_LISTS = ("args", "keywords", "elts", "decorator_list", "bases", "names", "ifs", "items", "values")


def tidy(work: Work) -> Cuts:
    """Drop the comments and normalise the layout, and change nothing else."""
    yield (), lambda: None


def cut_unused(work: Work) -> Cuts:
    """Remove at once all that nothing refers to: first with assignments, then without."""
    inert = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Pass)
    yield (0,), partial(_remove_unused, work.tree, (*inert, ast.Assign, ast.AnnAssign))
    yield (1,), partial(_remove_unused, work.tree, inert)


def cut_statements(work: Work) -> Cuts:
    """Remove runs of statements, with those that need them: long and late runs first."""
    for first, block, depth in placed(work.tree):
        for run in _runs(len(block)) if first is block[0] else ():
            chosen = block[run]
            position = (depth, -_run_length(run), -work.origins[chosen[-1]])
            yield position, partial(_remove_statements, work.tree, block, run)


def unwrap_blocks(work: Work) -> Cuts:
    """Replace a branch, loop, `with` or `try` with one of its blocks."""
    for statement, block, _ in placed(work.tree):
        if isinstance(statement, DEFINITIONS):
            continue
        choices = list(syntax.own_blocks(statement))
        if isinstance(statement, ast.For):
            choices += _single_rounds(work, statement)
        for number, inner in enumerate(choices):
            yield (work.origins[statement], number), partial(splice, block, statement, inner)


def keep_only_the_call(work: Work) -> Cuts:
    """Replace a statement with its value, or with one of the calls in it."""
    for statement, block, _ in placed(work.tree):
        if isinstance(statement, (*DEFINITIONS, ast.Raise)):
            continue
        value = getattr(statement, "value", None)
        parts = [n for n in syntax.own_nodes(statement) if isinstance(n, ast.Call) or n is value]
        for number, part in enumerate(parts):
            if isinstance(part, ast.expr):
                work.origins[alone := ast.Expr(part)] = work.origins[statement]
                yield (work.origins[alone], number), partial(splice, block, statement, [alone])


def inline_functions(work: Work) -> Cuts:
    calls = {node.func: node for node in ast.walk(work.tree) if isinstance(node, ast.Call)}
    reads = syntax.reads(work.tree)
    for function, block, _ in placed(work.tree):
        if isinstance(function, ast.FunctionDef) and not function.decorator_list:
            uses = [use for use in reads if use.id == function.name]
            if len(uses) == 1 and uses[0] in calls:
                cut = partial(inlining.inline, work, function, block, calls[uses[0]])
                yield (work.origins[function],), cut


def dissolve_classes(work: Work) -> Cuts:
    """Turn a class that holds only methods into plain functions."""
    for node, block, _ in placed(work.tree):
        if isinstance(node, ast.ClassDef) and all(isinstance(m, FUNCTIONS) for m in node.body):
            yield (work.origins[node],), partial(_dissolve, work.tree, node, block)


def cut_parameters(work: Work) -> Cuts:
    """Remove a parameter that its function does not read, with its argument in each call."""
    for function in syntax.statements(work.tree):
        if isinstance(function, FUNCTIONS):
            read = syntax.mentions(function)
            for number, parameter in enumerate(function.args.args):
                if not read[parameter.arg] and parameter.arg not in ("self", "cls"):
                    cut = partial(_remove_parameter, work.tree, function, number)
                    yield (work.origins[function], number), cut


def cut_items(work: Work) -> Cuts:
    """Remove arguments, items of lists and dicts, decorators, bases and imported names."""
    for at, node, _ in _parts(work):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in _CONVERSIONS:
            continue  # a bare `int()` is obscure, and gives a value that the script never held
        for kind, name in enumerate(_LISTS):
            items = getattr(node, name, None)
            if isinstance(items, list) and not isinstance(node, ast.arguments):
                keys: list[list[Any]] = [node.keys] if isinstance(node, ast.Dict) else []
                yield from _cuts_of([items, *keys], (*at, kind))


def cut_unpacking(work: Work) -> Cuts:
    """Replace `a, b = x, y` with one of its pairs."""
    for statement, block, _ in placed(work.tree):
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                for number, (name, value) in enumerate(zip(names, values, strict=False)):
                    work.origins[pair := ast.Assign([name], value)] = work.origins[statement]
                    yield (work.origins[pair], number), partial(splice, block, statement, [pair])


def simplify_expressions(work: Work) -> Cuts:
    """Replace an expression with one of its operands, or remove an annotation or an `as`."""
    for at, node, statement in _parts(work):
        for number, inner in enumerate(_operands(node)):
            yield (*at, number), partial(syntax.substitute, statement, node, inner)
        for name in ("returns", "annotation", "optional_vars"):
            if getattr(node, name, None) and not isinstance(node, ast.AnnAssign):
                yield (*at, 0), partial(setattr, node, name, None)


def inline_variables(work: Work) -> Cuts:
    """Replace a variable that is read once with its value, if the line stays short."""
    users = {n: s for s in syntax.statements(work.tree) for n in syntax.own_nodes(s)}
    reads = syntax.reads(work.tree)
    for statement, block, _ in placed(work.tree):
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                uses = [use for use in reads if use.id == name and users[use] is not statement]
                if len(uses) == 1:
                    line = ast.unparse(users[uses[0]]).partition("\n")[0]
                    if len(line) + len(ast.unparse(value)) - len(name) <= _LONGEST_LINE:
                        cut = partial(_move_value, work.tree, block, statement, uses[0])
                        yield (work.origins[statement],), cut


def cut_lines(work: Work) -> Cuts:
    """Remove a statement's lines and reformat nothing, for a bug that needs the text as written."""
    if work.draft.open().close() == work.draft:
        return
    for statement, block, depth in placed(work.tree):
        if len(block) > 1:
            yield (depth, -work.origins[statement]), partial(_remove_lines, work, block, statement)


def cut_settings(work: Work) -> Cuts:
    """Remove the repro's variables, then its arguments, then its packages."""
    work.text = work.draft.source
    settings: list[list[Any]] = [work.env, work.args, work.packages]
    for kind, items in enumerate(settings):
        yield from _cuts_of([items], (kind,))
    for at, word in enumerate(work.args[:-1]):
        if word.startswith("-") and not work.args[at + 1].startswith("-"):
            yield (1, 0, -at), partial(_remove_run, [work.args], slice(at, at + 2))


PASSES: Sequence[Pass] = (
    tidy,
    cut_unused,
    cut_statements,
    unwrap_blocks,
    keep_only_the_call,
    cut_parameters,
    dissolve_classes,
    inline_functions,
    cut_unpacking,
    cut_items,
    simplify_expressions,
    inline_variables,
    cut_lines,
    cut_settings,
)


def _runs(length: int) -> Iterator[slice]:
    size = 1 << max(0, length - 1).bit_length()
    while size:
        for end in range(length, 0, -size):
            yield slice(max(0, end - size), end, 1)
        size //= 2


def _run_length(run: slice) -> int:
    return int(run.stop - run.start - 1).bit_length()


def _cuts_of(lists: list[list[Any]], at: Position) -> Cuts:
    length = len(lists[0])
    for run in _runs(length):
        # Counted from the end, a position still means the same place after a cut there.
        yield (*at, -_run_length(run), length - run.stop), partial(_remove_run, lists, run)


def _remove_run(lists: list[list[Any]], run: slice) -> None:
    for items in lists:
        del items[run]


def _parts(work: Work) -> Iterator[tuple[Position, ast.AST, ast.stmt]]:
    for statement in syntax.statements(work.tree):
        for number, node in enumerate(syntax.own_nodes(statement)):
            yield (work.origins[statement], number), node, statement


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.BoolOp():
            return node.values
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.Call(func=ast.Attribute(value=ast.Call() as receiver)):
            return [receiver, *node.args[:1]]
        case ast.Call():
            return node.args[:1]
        case ast.Subscript(ctx=ast.Load()):
            return [node.value]
        case ast.ListComp() | ast.GeneratorExp():
            return [node.generators[0].iter]
    return []


def _single_rounds(work: Work, loop: ast.For) -> list[Block]:
    match loop.iter:
        case ast.List(elts=[value]) | ast.Tuple(elts=[value]):
            work.origins[start := ast.Assign([loop.target], value)] = work.origins[loop]
            return [[start, *loop.body]]
    return []


def _remove_statements(tree: ast.Module, block: Block, run: slice) -> None:
    before = set(syntax.unbound_reads(tree))
    del block[run]
    while orphans := set(syntax.unbound_reads(tree)) - before:
        for statement, home, _ in list(placed(tree)):
            if not orphans.isdisjoint(syntax.own_nodes(statement)):
                home.remove(statement)


def _remove_unused(tree: ast.Module, kinds: tuple[type, ...]) -> None:
    def is_unused(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Expr):
            return isinstance(statement.value, ast.Constant)
        names = list(filter(None, map(syntax.bound_by, _binders(statement))))
        if not isinstance(statement, kinds) or not (names or isinstance(statement, ast.Pass)):
            return False
        inside = syntax.mentions(statement)
        return all(
            read[name] == inside[name] and not name.startswith(("__", "*")) for name in names
        )

    while True:
        read = syntax.mentions(tree)
        unused = [(statement, home) for statement, home, _ in placed(tree) if is_unused(statement)]
        if not unused:
            return
        for statement, home in unused:
            home.remove(statement)


def _binders(statement: ast.stmt) -> Sequence[ast.AST]:
    return [statement] if isinstance(statement, DEFINITIONS) else list(syntax.own_nodes(statement))


def _remove_parameter(
    tree: ast.Module, function: ast.FunctionDef | ast.AsyncFunctionDef, number: int
) -> None:
    asked = function.args
    is_method = asked.args[0].arg in ("self", "cls")
    from_the_end = len(asked.args) - number
    if from_the_end <= len(asked.defaults):
        del asked.defaults[-from_the_end]
    name = asked.args.pop(number).arg
    called = {function.name}
    if function.name == "__init__":
        called = {
            n.name for n in ast.walk(tree) if isinstance(n, ast.ClassDef) and function in n.body
        }
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if getattr(call.func, "id", getattr(call.func, "attr", None)) in called:
            call.keywords = [keyword for keyword in call.keywords if keyword.arg != name]
            at = number + len(asked.posonlyargs) - is_method
            del call.args[at : at + 1]


def _dissolve(tree: ast.Module, owner: ast.ClassDef, block: Block) -> None:
    methods = {method.name: method for method in owner.body if isinstance(method, FUNCTIONS)}
    for method in methods.values():
        if method.args.args and method.args.args[0].arg in ("self", "cls"):
            del method.args.args[0]
        method.decorator_list = []
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Attribute) and node.attr in methods:
            syntax.substitute(tree, node, ast.Name(node.attr, ast.Load()))
    at = block.index(owner)
    block[at:at] = owner.body
    owner.body = []
    at = block.index(owner)
    _remove_statements(tree, block, slice(at, at + 1))


def _move_value(tree: ast.Module, block: Block, statement: ast.Assign, use: ast.Name) -> None:
    block.remove(statement)
    syntax.substitute(tree, use, statement.value)


def _remove_lines(work: Work, block: Block, statement: ast.stmt) -> None:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    lines = work.draft.source.split("\n")
    del lines[first - 1 : statement.end_lineno]
    work.text = "\n".join(lines)
    block.remove(statement)
