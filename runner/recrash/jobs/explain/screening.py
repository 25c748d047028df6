"""Runs many tests in one process under many settings, to see which of them to search first.

One start of the runner then serves them all. It names no cause: each test's own search does that.
"""

from collections.abc import Collection, Sequence

from recrash.factors import FACTORS, TEST_ORDER
from recrash.jobs.explain import opening
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.scheduler import Scheduler
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.jobs.explain.strategies import STRATEGIES
from recrash.model.attempt import TestOutcome

_MOST_FOR_A_TEST = 2  # of the settings that failed it


class Screening:
    """The runs of some tests together."""

    def __init__(self, experiment: Experiment, tests: Sequence[str]) -> None:
        self._case = Case(experiment, Treatment().setting(TEST_ORDER, tuple(tests)))

    @property
    def runs(self) -> int:
        return sum(bool(trial.attempt.tests) for trial in self._case.trials)

    def run_first(self) -> None:
        """Run the tests with nothing changed, and survey them."""
        opening.make_first_attempts(self._case)

    def vary(self, factors: Collection[str]) -> None:
        """Run the tests under the settings that act on all of them at once."""
        rows = opening.applicable(self._case, STRATEGIES, factors)
        at_sites = {factor.name for factor in FACTORS if factor.takes_sites}
        _GuessesOnly(self._case, [r for r in rows if r.factor not in at_sites], STRATEGIES).run()

    def suspects(self) -> dict[str, list[Settings]]:
        """Return the tests that both passed and failed, with settings under which they failed."""
        passed: set[str] = set()
        failed: dict[str, list[Settings]] = {}
        for trial in self._case.trials:
            for result in trial.attempt.tests:
                if result.outcome is TestOutcome.PASSED:
                    passed.add(result.id)
                elif result.outcome is TestOutcome.FAILED:
                    settings = {**trial.seeds, **self._case.changes(trial.treatment)}
                    failed.setdefault(result.id, []).append(settings)
        return {test: each[:_MOST_FOR_A_TEST] for test, each in failed.items() if test in passed}


class _GuessesOnly(Scheduler):
    """A scheduler that makes single guesses, and neither repeats nor follows any."""

    def _is_open(self, hypothesis: Hypothesis) -> bool:
        return isinstance(hypothesis, Guess) and super()._is_open(hypothesis)

    def _judge(self, treatment: Treatment) -> None:
        pass
