"""Patches for code that depends on the order of a set, a listing or rows."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.syntax import calls_in, name_of, own_nodes
from recrash.model.patterns import regex

_FACTORS = ("hash_seed", "listing_order", "row_order")
_LISTINGS = ("listdir", "glob", "iglob", "rglob", "iterdir")
_ITERATING = ("join", "enumerate", "zip", "iter", "map", "filter", "extend", "array", "fromkeys")
_QUERY = regex(r"(?is)^\s*select\b.*\bfrom\b[^;]*$")


def sort_the_source(target: Target) -> Iterator[Candidate]:
    """Yield edits that sort what the line iterates or lists, or add ORDER BY to its query."""
    file, node, factor = target.file, target.node, target.cause.factor
    calls = calls_in(node) if factor in _FACTORS else []
    nodes = list(own_nodes(node)) if factor in _FACTORS else []
    if factor == "row_order":
        for each in (each for each in nodes if isinstance(each, ast.Constant)):
            if isinstance(each.value, str) and _QUERY.match(each.value):
                text, quote = file.text(each), file.text(each)[-1]
                inside = text.rstrip(quote)
                ordered = f"{inside.rstrip()} ORDER BY 1{text[len(inside.rstrip()) :]}"
                yield from candidate("order the rows", file, [file.replacing(each, ordered)])
        return
    listings = [call for call in calls if name_of(call) in _LISTINGS]
    lists = [call for call in calls if name_of(call) == "list" and len(call.args) == 1]
    iterated = [each.iter for each in nodes if isinstance(each, ast.For | ast.comprehension)]
    iterated += [c.args[-1] for c in calls if name_of(c) in (*_ITERATING, "tuple") and c.args]
    iterated += [each.value for each in nodes if isinstance(each, ast.Starred)]
    for call in lists:
        yield from candidate("sort it", file, [file.replacing(call.func, "sorted")])
    # The innermost come first, since what is made from them keeps their order.
    for value in [*listings, *sorted(iterated, key=lambda each: len(file.text(each)))]:
        inner = file.text(value)
        is_bracketed = isinstance(value, ast.GeneratorExp)
        new = f"(sorted{inner})" if is_bracketed else f"sorted({inner})"
        yield from candidate("sort it", file, [file.replacing(value, new)])


def compare_without_order(target: Target) -> Iterator[Candidate]:
    """Yield an edit that makes the test's failed comparison ignore order."""
    failing = target.failing
    if not (failing and target.outline.is_of_tests and target.cause.factor in _FACTORS):
        return
    file, node, kind = failing.file, failing.node, "compare without order"
    test = node.test if isinstance(node, ast.Assert) else None
    if isinstance(test, ast.Compare) and [type(each) for each in test.ops] == [ast.Eq]:
        sides = (test.left, test.comparators[0])
        # Sorting text would compare only its letters, and sorting a dict only its keys.
        if any(isinstance(side, ast.List | ast.Tuple | ast.ListComp) for side in sides):
            changes = [file.replacing(side, f"sorted({file.text(side)})") for side in sides]
            yield from candidate(kind, file, changes)
    for call in calls_in(node)[:1]:
        has_a_list = any(isinstance(each, ast.List | ast.ListComp) for each in call.args)
        if name_of(call) in ("assertEqual", "assertListEqual") and has_a_list:
            yield from candidate(kind, file, [file.replacing(call.func, "self.assertCountEqual")])
