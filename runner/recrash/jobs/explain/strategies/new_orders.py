"""Orders of tests in which a dependence between them is likely to show."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random

from recrash.model.order import file_of

_ALL_PAIRS_UP_TO = 24  # tests


def orders_for_any(tests: Sequence[str], random: Random) -> Iterator[list[str]]:
    """Yield orders of a suite: reversed, each test twice, then ones with new neighbours."""
    yield [*reversed(tests)]
    yield [test for test in tests for _ in range(2)]
    if len(tests) <= _ALL_PAIRS_UP_TO:
        yield from (_row(tests, number) for number in range(len(tests) + len(tests) % 2))
        return
    files: dict[str, list[str]] = {}
    for test in tests:
        files.setdefault(file_of(test), []).append(test)
    for number in itertools.count():
        groups = random.sample(list(files.values()), len(files))
        yield [test for group in groups for test in _row(group, number)]
        yield random.sample(tests, len(tests))


def orders_for_one(test: str, others: Sequence[str], random: Random) -> Iterator[list[str]]:
    """Yield orders with all the others before the test.

    The test just before it has the best chance to affect it, so that one varies.
    """
    yield [*others, test]
    yield [*reversed(others), test]
    while len(others) > 2:
        yield [*random.sample(others, len(others)), test]


def _row(tests: Sequence[str], number: int) -> list[str]:
    """Return a row of a Williams design. Over all rows, each test directly follows each other."""
    size = len(tests) + len(tests) % 2
    steps = ((place + 1) // 2 * (1 if place % 2 else -1) for place in range(size))
    places = ((step + number) % size for step in steps)
    return [tests[place] for place in places if place < len(tests)]
