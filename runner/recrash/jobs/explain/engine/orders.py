"""The orders that a suite's tests have run in, and how each test did."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.jobs.explain.engine.treatment import Order
from recrash.model.attempt import Attempt, Outcome, Suite, TestOutcome, TestResult
from recrash.model.stored import TestTotals
from recrash.stats.shift import Sample

_EXAMPLES = 3


class SeenSuite:
    """A suite's tests, and their outcomes in every order that has been seen."""

    def __init__(self, listing: Suite) -> None:
        self.listing = listing
        self.may_hunt = False  # whether one test's search may try orders that have not been seen
        self.is_described = True  # whether to find a dependence's leaked state and a command
        self.has_workers = False  # whether its tests run on several workers
        self.polluters: list[Order] = []  # that have been found to decide some test's outcome
        self.stored: list[TestTotals] = []  # of earlier runs of the program as it is now
        self.forget()

    def forget(self) -> None:
        """Forget every order and outcome that has been seen."""
        self.examples: dict[str, list[Attempt]] = defaultdict(list)  # a few failures of each test
        self.never_ended: set[str] = set()  # tests that took their process with them
        self._orders: dict[tuple[Order, frozenset[int]], None] = {}  # with the places that failed
        self._passes: Counter[str] = Counter()
        self._usual_passes: Counter[str] = Counter()
        self._usual_failures: Counter[str] = Counter()

    def add(self, attempt: Attempt, is_usual: bool) -> None:
        """Record the order and the outcomes of an attempt's tests.

        `is_usual` says that the current command chose the order by itself.
        """
        by_worker: dict[int, list[TestResult]] = defaultdict(list)
        for result in attempt.tests:
            if result.phase != "collection" and result.outcome is not TestOutcome.SKIPPED:
                by_worker[result.worker].append(result)
        self.has_workers |= len(by_worker) > 1
        for results in by_worker.values():
            failed = {
                n: each for n, each in enumerate(results) if each.outcome is TestOutcome.FAILED
            }
            passed = [each.id for n, each in enumerate(results) if n not in failed]
            self._orders[tuple(each.id for each in results), frozenset(failed)] = None
            self._passes.update(passed)
            if is_usual:
                self._usual_passes.update(passed)
                self._usual_failures.update(each.id for each in failed.values())
            for result in failed.values():
                self._add_failure(attempt, result)

    def _add_failure(self, attempt: Attempt, result: TestResult) -> None:
        if result.stuck_for is not None:
            self.never_ended.add(result.id)
        if len(examples := self.examples[result.id]) < _EXAMPLES:
            own = replace(attempt, tests=(result,), suite=None, output="", outcome=Outcome.FAILED)
            examples.append(replace(own, crash=result.crash, signature=result.signature))

    def usual_rate(self, test: str) -> Sample:
        failures, stored = self._usual_failures[test], self.stored_rate(test)
        attempts = failures + self._usual_passes[test]
        return Sample(failures + stored.failures, attempts + stored.attempts)

    def stored_rate(self, test: str) -> Sample:
        counts = [each.counts(test) for each in self.stored]
        return Sample(sum(failures for failures, _ in counts), sum(made for _, made in counts))

    def flaky(self) -> list[str]:
        """Return the tests that both passed and failed with nothing changed, the worst first."""
        return [test for test, _ in self._usual_failures.most_common() if self._usual_passes[test]]

    def always_failing(self) -> list[str]:
        """Return the tests that failed and never passed with nothing changed."""
        return [test for test in self._usual_failures if not self._usual_passes[test]]

    def changeable(self) -> list[str]:
        """Return the tests that have both passed and failed, in any orders."""
        return [test for test, failed in self.examples.items() if failed and self._passes[test]]

    def before(self, test: str, outcome: Outcome) -> list[Order]:
        """Return the sequences of tests after which a test had this outcome, the shortest first."""
        return sorted(dict.fromkeys(self._before(test, outcome is Outcome.FAILED)), key=len)

    def _before(self, test: str, failed: bool) -> Iterator[Order]:
        for order, failures in self._orders:
            if test in order and ((place := order.index(test)) in failures) is failed:
                yield order[:place]

    def without_fatal(self, tests: Sequence[str]) -> list[str]:
        """Return these tests, without those that never ended."""
        return [test for test in tests if test not in self.never_ended]
