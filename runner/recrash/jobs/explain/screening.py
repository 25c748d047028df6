"""Runs many tests in one process under many settings, to see which of them to search first.

One start of the runner then serves them all. It names no cause: each test's own search does that.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from recrash.factors import FACTORS, TEST_ORDER
from recrash.jobs.explain import opening
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.scheduler import Scheduler
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.jobs.explain.strategies import STRATEGIES
from recrash.jobs.explain.strategies.settings import mixes
from recrash.model.attempt import TestOutcome

_MOST_FOR_A_TEST = 2  # of the settings that failed it
_SHARES_FOR_MIXES = 8


class Screening:
    """Runs several tests in one process, and records the settings under which each failed."""

    def __init__(self, experiment: Experiment, tests: Sequence[str]) -> None:
        self._case = Case(experiment, Treatment().setting(TEST_ORDER, tuple(tests)))

    @property
    def runs(self) -> int:
        return sum(bool(trial.attempt.tests) for trial in self._case.trials)

    @property
    def seconds(self) -> float | None:
        """How long a fresh run with nothing changed took, if one has ended."""
        return min((trial.attempt.seconds for trial in self._case.first_trials), default=None)

    def run_unchanged(self) -> None:
        """Run the tests with nothing changed, and survey them."""
        opening.make_first_attempts(self._case)

    def vary(self, factors: Collection[str]) -> None:
        """Run the tests under the settings that act on all of them at once."""
        at_sites = {factor.name for factor in FACTORS if factor.takes_sites}
        # Runs are few, so each factor gets the same share, and mixes of them get more.
        rows = [
            replace(row, promise=_SHARES_FOR_MIXES if row.hypotheses is mixes else 1)
            for row in opening.applicable(self._case, STRATEGIES, factors)
            if row.factor not in at_sites
        ]
        _GuessesOnly(self._case, rows, STRATEGIES).run()

    def failing_settings(self) -> dict[str, list[Settings]]:
        """Return, for each test that failed, the settings of its first failures."""
        failed: dict[str, list[Settings]] = {}
        for trial in self._case.trials:
            for result in trial.attempt.tests:
                if result.outcome is TestOutcome.FAILED:
                    settings = {**trial.seeds, **self._case.changes(trial.treatment)}
                    failed.setdefault(result.id, []).append(settings)
        return {test: each[:_MOST_FOR_A_TEST] for test, each in failed.items()}


class _GuessesOnly(Scheduler):
    """A scheduler that makes single guesses, and neither repeats nor follows any."""

    def _is_open(self, hypothesis: Hypothesis) -> bool:
        return isinstance(hypothesis, Guess) and super()._is_open(hypothesis)

    def _judge(self, treatment: Treatment) -> None:
        pass
