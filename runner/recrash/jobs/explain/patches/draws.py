"""Patches for a test that a rare draw fails.

An exception or a wrong value that some draws bring on is a bug that users would meet too. So only
a test's own check of closeness is seeded or widened, and never a job or a library.
"""

import ast
from collections.abc import Iterator

from recrash.factors import RANDOM_SEED
from recrash.jobs.explain.patches.idioms import can_clean_up, clean_up, first_statement, imported
from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.outline import Statement
from recrash.jobs.explain.source.syntax import (
    calls_in,
    checks_closeness,
    is_assertion,
    name_of,
    number_in,
    own_nodes,
)
from recrash.model.explanation import WIDENING
from recrash.model.patterns import regex

_OF_A_BOUND = regex(r"(?i)less|greater")
_TOLERANCES = ("abs", "rel", "atol", "rtol", "abs_tol", "rel_tol", "delta")
_GENERATORS = ("default_rng", "RandomState", "Random")
# By module: where its functions are, and those that seed, save and restore its global generator.
_GLOBAL = {
    "numpy": (".random", "seed", "get_state", "set_state"),
    "torch": ("", "manual_seed", "get_rng_state", "set_rng_state"),
    "random": ("", "seed", "getstate", "setstate"),
}
_SEEDS = (0, 1)
_LARGER = 20  # times the size of a sample


def seed_the_draw(target: Target) -> Iterator[Candidate]:
    """Yield edits that seed the test's own generator, or a global one until the test ends."""
    if not (failing := _check_of_closeness(target)):
        return
    file, test = failing.file, failing.file.function_of(failing.node)
    if not (test and can_clean_up(file, test)):
        return
    in_tests = target.outline.holds(target.file.name)
    scope = ast.walk(target.function or target.file.tree) if in_tests else ()
    made = [c for c in scope if isinstance(c, ast.Call) and name_of(c) in _GENERATORS]
    bare = [call for call in made if not (call.args or call.keywords)]
    drawn_at = " ".join(f"{place.file} {place.source}" for place in target.cause.places)
    named = [module for module in _GLOBAL if module in drawn_at.replace("np.", "numpy.")]
    modules = named[:1] or ["random", "numpy"]
    for seed in _SEEDS:
        seeded = [target.file.replacing(c, f"{target.file.text(c.func)}({seed})") for c in bare]
        yield from candidate("seed the generator", target.file, seeded)
        for module in modules * (not bare):
            name, importing = imported(file, module)
            inner, *functions = _GLOBAL[module]
            set_seed, get_state, set_state = (f"{name}{inner}.{each}" for each in functions)
            restore, changes = clean_up(file, test, set_state, f"{get_state}()")
            lines = file.lines_before(first_statement(test), [restore, f"{set_seed}({seed})"])
            yield from candidate("seed the draw", file, [*importing, *changes, lines])


def draw_more(target: Target) -> Iterator[Candidate]:
    """Yield an edit that makes a test's sample larger.

    The draws that failed are still among the new ones, so a check of each value still fails.
    """
    file, node, failing = target.file, target.node, target.failing
    is_a_test = failing and target.outline.is_of_tests and target.outline.holds(file.name)
    if target.cause.factor != RANDOM_SEED.name or not is_a_test:
        return
    loops = [each.iter for each in own_nodes(node) if isinstance(each, ast.comprehension)]
    loops += [each.iter for each in file.around(node) if isinstance(each, ast.For)][:1]
    ranges = [each for each in loops if name_of(each) == "range"]
    sizes = [each.args[0] for each in ranges if isinstance(each, ast.Call) and not each.args[1:]]
    sizes += [k.value for call in calls_in(node) for k in call.keywords if k.arg in ("size", "k")]
    for size in sizes[:1]:
        if isinstance(count := number_in(size), int):
            yield from candidate("draw more", file, [file.replacing(size, f"{_LARGER * count}")])


def widen_the_bound(target: Target) -> Iterator[Candidate]:
    """Yield an edit that doubles the tolerance.

    The proof's search shows how often the new tolerance is still missed.
    """
    if not (failing := _check_of_closeness(target)):
        return
    nodes = list(own_nodes(failing.node))
    bounds = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg in _TOLERANCES]
    bounds += [
        node.comparators[0]
        for node in nodes
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE)
        if name_of(node.left) == "abs"
    ]
    for bound in bounds[:1]:
        if number := number_in(bound):
            wider = failing.file.replacing(bound, f"{2 * number:g}")
            yield from candidate(WIDENING, failing.file, [wider])


def _check_of_closeness(target: Target) -> Statement | None:
    """Return the failed assertion, if it is a test's check of closeness that a draw fails."""
    failing = target.failing
    is_in_a_test = failing and target.outline.is_of_tests and is_assertion(failing.node)
    if target.cause.factor != RANDOM_SEED.name or not (failing and is_in_a_test):
        return None
    operators = (op for n in own_nodes(failing.node) if isinstance(n, ast.Compare) for op in n.ops)
    is_a_bound = any(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in operators)
    is_a_bound |= any(_OF_A_BOUND.search(name_of(call)) for call in calls_in(failing.node))
    # Only a bound with a float is a tolerance. One on a count or a length is meant exactly.
    is_a_bound &= any(type(number_in(node)) is float for node in own_nodes(failing.node))
    return failing if is_a_bound or checks_closeness(failing.node) else None
