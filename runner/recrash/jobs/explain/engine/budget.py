"""The time that an experiment may take."""

import contextlib
import math
from collections.abc import Iterator

from recrash.jobs.explain.engine.runner import Runner
from recrash.model.errors import OutOfTime

_QUICK_ATTEMPT, _QUICK_BUDGET = 0.6, 40.0  # seconds
_ATTEMPTS, _FEWEST_ATTEMPTS, _LONGEST = 100, 30, 1800.0
_FOR_PLACES = 0.4  # of a default budget, on top of it


class ShareSpent(Exception):
    """One piece of work has had its share of the time. The search goes on without it."""


class Budget:
    """The deadline of an experiment, and of the work that is being done within it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._is_given = runner.time_left < math.inf
        self._extension = 0.0
        self._share_ends = math.inf

    def scale_to(self, seconds: float) -> None:
        """Unless the user gave a budget, starts one for attempts that take this long."""
        if not self._is_given:
            slow = max(min(_ATTEMPTS * seconds, _LONGEST), _FEWEST_ATTEMPTS * seconds)
            budget = _QUICK_BUDGET if seconds < _QUICK_ATTEMPT else slow
            self._runner.set_budget(budget)
            self._extension = _FOR_PLACES * budget

    def extend(self) -> None:
        """Adds to a default budget, once, so that a cause that was found late gets its place."""
        self._runner.set_budget(self._runner.time_left + self._extension)
        self._extension = 0.0

    def renew(self, seconds: float) -> None:
        """Starts a budget for further work. Of one that the user gave, that gets the rest."""
        if not self._is_given:
            self._runner.set_budget(seconds)

    def lift(self) -> None:
        """Ends a default budget."""
        if not self._is_given:
            self._runner.set_budget(math.inf)

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Leaves the block once it has taken this part of the time that is left."""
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
        if not self._runner.time_left:
            raise OutOfTime
        if self._runner.now() >= self._share_ends:
            raise ShareSpent
