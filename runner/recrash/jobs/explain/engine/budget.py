"""The time that an experiment may take."""

import contextlib
import math
from collections.abc import Iterator

from recrash.jobs.explain.engine.runner import Runner
from recrash.model.errors import OutOfTime

_QUICK_ATTEMPT, _QUICK_BUDGET = 0.6, 40.0  # seconds
_ATTEMPTS, _FEWEST_ATTEMPTS, _LONGEST = 100, 30, 1800.0
_EXTENSION_SHARE = 0.4  # of a default budget, on top of it


class ShareSpent(Exception):
    """Raised when one piece of work has used its share of the time. The search goes on."""


class Budget:
    """The deadline of an experiment, and of the work that is being done within it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._is_given = runner.time_left < math.inf
        self._extension = 0.0
        self._share_ends = math.inf

    def scale_to(self, seconds: float) -> None:
        """Start a default budget for attempts that take this long, unless the user gave one."""
        if not self._is_given:
            slow = max(min(_ATTEMPTS * seconds, _LONGEST), _FEWEST_ATTEMPTS * seconds)
            budget = _QUICK_BUDGET if seconds < _QUICK_ATTEMPT else slow
            self._runner.set_budget(budget)
            self._extension = _EXTENSION_SHARE * budget

    def extend(self) -> None:
        """Add to a default budget, once, so that there is time to locate a cause found late."""
        self._runner.set_budget(self._runner.time_left + self._extension)
        self._extension = 0.0

    def renew(self, seconds: float) -> None:
        """Start a new budget for further work. If the user gave one, the work gets its rest."""
        if not self._is_given:
            self._runner.set_budget(seconds)

    def lift(self) -> None:
        """Remove the deadline, unless the user gave the budget."""
        if not self._is_given:
            self._runner.set_budget(math.inf)

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Leave the block early once it has taken this part of the time that is left."""
        before, ends = self._share_ends, self._runner.now() + part * self._runner.time_left
        self._share_ends = min(before, ends)
        try:
            yield
        except ShareSpent:
            if self._runner.now() >= before:
                raise
        finally:
            self._share_ends = before

    def check(self) -> None:
        """Raise OutOfTime if the budget has ended, or ShareSpent if the current share has."""
        if not self._runner.time_left:
            raise OutOfTime
        if self._runner.now() >= self._share_ends:
            raise ShareSpent
