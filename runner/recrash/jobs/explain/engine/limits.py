"""Time limits for an experiment's attempts. One hang must not take the whole budget."""

import math
from collections import defaultdict

from recrash.capture.deadlocks import is_deadlock
from recrash.jobs.explain.engine.runner import Request
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Attempt
from recrash.model.crash import Kind

_START_UP = 1.2  # seconds that a busy machine may add to any attempt
_RETRY_MULTIPLE = 3  # times its limit, for an attempt that overran


class TimeLimits:
    """Knows how long attempts should take, and whether one that overran has hung."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout or math.inf  # the repro's own
        self.usual: dict[str | None, float] = {}  # seconds, by the test that runs alone
        self.tests_in_suite = 1
        self._slack = 1.0
        self._multiples: dict[Treatment, int] = defaultdict(lambda: 1)
        self._real_hangs: set[str] = set()

    def seconds(self, treatment: Treatment) -> float:
        """Estimate how long a fresh attempt takes, without the cost of its factors."""
        alone, entries = self.usual.get(treatment.test, 0.0), len(treatment.order)
        if entries == 1 and alone:
            return alone
        suite = self.usual.get(None, 0.0) * entries / self.tests_in_suite
        return alone + suite if treatment.test and alone else max(suite, *self.usual.values(), 0)

    def limit(self, treatment: Treatment) -> float:
        is_traced = treatment.split or treatment.watch or treatment.state
        slowdown = max([1, *(factor.slowdown for factor in treatment.factors)])
        slowdown *= 4 if is_traced else 1
        # An edit may wait for as long as the settings delay, and its file must be compiled anew.
        delay = delay_of(treatment) * (4 if treatment.edit else 1) + 2 * bool(treatment.edit)
        ample = _START_UP + delay + self.seconds(treatment) * (3 + 2 * slowdown)
        seconds = math.ceil(2 * ample * self._slack * self._multiples[treatment]) / 2
        return min(seconds, self.timeout)

    def is_cut_short(self, request: Request, attempt: Attempt) -> bool:
        """Tell whether an attempt should be made again with a longer limit, and set that."""
        treatment, limit = request.treatment, request.limit or math.inf
        was_extended = self._multiples[treatment] > 1
        if not was_stopped(request, attempt):
            if was_extended and attempt.seconds > limit / self._multiples[treatment]:
                self._slack *= 2  # it was only slow, and so will others be
                del self._multiples[treatment]
            return False
        hang = attempt.signature.id if attempt.signature else ""
        last = attempt.tests[-1] if attempt.tests and treatment.test else None
        is_stuck = not last or (last.id == treatment.test and (last.stuck_for or 0) > limit / 2)
        if limit >= self.timeout or treatment.edit or is_deadlock(attempt):
            return False
        if is_stuck and hang in self._real_hangs:
            return False
        if limit < self.limit(treatment):
            return True  # another attempt has had the limit raised since this one began
        if is_stuck and was_extended:
            self._real_hangs.add(hang)
            del self._multiples[treatment]
            return False
        self._multiples[treatment] *= _RETRY_MULTIPLE
        return True


def delay_of(treatment: Treatment) -> float:
    """Return the most seconds for which a treatment's settings make an attempt wait."""
    return sum(f.delay(treatment.get(f)) for f in treatment.factors if f.delay)


def stall_of(treatment: Treatment) -> float:
    """Return the seconds for which a treatment's settings are sure to hold an attempt up."""
    return delay_of(treatment) if (pause := treatment.pause) and pause.way.is_once else 0.0


def is_timeout(attempt: Attempt) -> bool:
    crashes = (attempt.crash, *(test.crash for test in attempt.tests[-64:]))
    return any(crash and crash.kind is Kind.TIMEOUT for crash in crashes)


def was_stopped(request: Request, attempt: Attempt) -> bool:
    """Tell whether a time limit ended the attempt."""
    return is_timeout(attempt) or attempt.seconds >= (request.limit or math.inf)
