"""A plain pytest command that runs tests in a given order."""

import os
from collections.abc import Iterator
from dataclasses import replace

from recrash.investigate.order.runs import Order, Request, TestRuns
from recrash.model.attempt import Suite
from recrash.model.order import IMPORT_ENTRY, file_of
from recrash.model.repro import Step

# By the name of an option that shows that the plugin is there.
_KEEP_THE_ORDER = {
    "numprocesses": ("-n0",),
    "randomly_seed": ("--randomly-dont-reorganize",),
    "random_order_bucket": ("--random-order-bucket=none",),
}


def plain_command(runs: TestRuns, suite: Suite, order: Order) -> tuple[str, ...]:
    """One that was seen to run just these tests in this order, or none."""
    step = runs.runs.repro.steps[-1]
    wanted = [entry for entry in order if not entry.startswith(IMPORT_ENTRY)]
    for words in _commands(step, suite, order):
        varied = (
            replace(step, command=words, args=()) if step.command else replace(step, args=words)
        )
        request = Request(test=runs.test, limit=runs.limit_for(order), last_step=varied)
        for _, attempt in runs.runs.made([request]):
            if [result.id for result in attempt.tests] == wanted:
                return words if step.command else ("python", "-m", "pytest", *words)
    return ()


def _commands(step: Step, suite: Suite, order: Order) -> Iterator[tuple[str, ...]]:
    """pytest runs a test that is named twice only once, but not a file."""
    words = [*step.command, *step.args][::-1]
    for argument in (argument for argument in suite.arguments if argument in words):
        words.remove(argument)
    flags = [
        flag for name in _KEEP_THE_ORDER if name in suite.options for flag in _KEEP_THE_ORDER[name]
    ]
    start = (*(word for word in reversed(words) if word != "--"), *flags)
    named: list[str] = []
    for entry in order:
        node = entry.removeprefix(IMPORT_ENTRY)
        named += [_path(node, suite)] if node == entry else [_path(node, suite), "--deselect", node]
    if order[-2:] == order[-1:] * 2:
        yield *start, "--keep-duplicates", *named[:-2], *_file_twice(order, suite)
    else:
        yield *start, *named
        yield *start, "--maxfail=0", "--keep-duplicates", *named


def _file_twice(order: Order, suite: Suite) -> Iterator[str]:
    """The last test's file, twice, less its other tests."""
    file = file_of(order[-1])
    names = [test.partition("[")[0].rpartition("::")[2] for test in dict.fromkeys(order)]
    yield from (_path(file, suite), _path(file, suite), "-k", " or ".join(names))
    for test in suite.tests:
        is_selected = any(name.lower() in test.lower() for name in names)
        if is_selected and file_of(test) == file and test not in order:
            yield from ("--deselect", test)


def _path(node: str, suite: Suite) -> str:
    return node if suite.root == os.curdir else os.path.join(suite.root, node)
