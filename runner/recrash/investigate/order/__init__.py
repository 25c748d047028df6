"""Which tests of a pytest suite depend on what ran before them.

    search      measures the suite, picks the tests to examine, and hunts through other orders
    seen        the orders that have been seen, and how each test did in them
    hunts       orders in which a dependence is likely to show
    dependence  for one test, the fewest earlier tests that change its outcome
    leak        the state that those leave behind, and the lines that write it
    command     a plain pytest command for an order
    conclusion  what was found, in plain words

They make attempts only through `runs`.
"""

from recrash.investigate.order.conclusion import explanation_of, of_all_tests
from recrash.investigate.order.runs import OrderRuns
from recrash.investigate.order.search import OrderSearch

__all__ = ["OrderRuns", "OrderSearch", "explanation_of", "of_all_tests"]
