"""Judges whether an attempt's result is a failure, by comparing it with other attempts' results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from recrash.campaign.arm import Arm
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Crash, Kind
from recrash.model.outputs import Result, ResultCount
from recrash.model.stored import Role
from recrash.stats.closeness import agree, largest_difference

_MOST_BYTES = 2**30  # of numbers, kept for one arm; later results are known by their digests
_MOST_REFERENCES = 64
_MOST_MEASURED = 20  # results whose distance from the commonest is worked out

# Changes the outcome of the arm's attempts with these numbers, to a pass if there is no crash.
Relabel = Callable[[Arm, Sequence[int], Crash | None], None]


@dataclass(slots=True)
class _ResultGroup:
    result: Result  # of its first member
    members: dict[int, bool] = field(default_factory=dict)  # number -> whether it overlapped


class DistinctResults:
    """Results, grouped by the first that each agrees with."""

    def __init__(self, tolerance: float) -> None:
        self.groups: list[_ResultGroup] = []
        self._tolerance = tolerance
        self._room = _MOST_BYTES

    def add(self, result: Result, number: int, overlapped: bool = False) -> _ResultGroup:
        group = next((g for g in self.groups if agree(g.result, result, self._tolerance)), None)
        if not group:
            self._room -= len(result.numbers or b"")
            self.groups.append(
                group := _ResultGroup(result if self._room > 0 else _without_numbers(result))
            )
        group.members[number] = overlapped
        return group

    def ranked(self) -> list[_ResultGroup]:
        """Return the groups with the commonest first. Ties go to the one that started first."""
        present = (group for group in self.groups if group.members)
        return sorted(present, key=lambda group: (-len(group.members), min(group.members)))

    def counts(self) -> tuple[ResultCount, ...]:
        ranked = self.ranked()
        return tuple(
            ResultCount(
                group.result.text,
                len(group.members),
                largest_difference(ranked[0].result, group.result) if n < _MOST_MEASURED else None,
            )
            for n, group in enumerate(ranked)
        )


class ResultJudge:
    """Turns an attempt into a failure if its result differs from the others'.

    In a measurement, a result fails unless it is the commonest.

    An investigation cannot take an outcome back. There a result fails if it differs from the one
    before it under the same settings, and the first is not counted. Unlike a comparison with the
    first, that gives the same rate whichever result happens to come first.
    """

    def __init__(self, relabel: Relabel) -> None:
        self.in_pairs = False  # each result is compared once, so that outcomes are independent
        self._relabel = relabel
        self._distinct: dict[Arm, DistinctResults] = {}
        self._usual: dict[Arm, _ResultGroup] = {}
        self._previous: dict[str, Result] = {}
        self._is_held = False
        self._held: Result | None = None

    def hold(self, result: Result | None = None) -> None:
        """Compare every later result with this one, or if it is None with the next to arrive."""
        self._is_held, self._held = True, result

    def latest(self, arm: Arm) -> Result | None:
        return self._previous.get(_settings_of(arm))

    def counts(self, arm: Arm) -> tuple[ResultCount, ...]:
        return self._distinct[arm].counts() if arm in self._distinct else ()

    def judged(self, arm: Arm, number: int, attempt: Attempt) -> Attempt:
        rule, result = arm.repro.result, attempt.result
        if not (rule and result and arm.judges_results):
            return attempt
        if arm.role is Role.MEASUREMENT:
            distinct = self._distinct.setdefault(arm, DistinctResults(rule.tolerance))
            group = distinct.add(result, number, attempt.overlapped)
            differs = group is not self._update_commonest(arm)
        elif reference := self._reference(arm, result):
            differs = not agree(reference, result, rule.tolerance)
        else:
            reason = "its result is what the next is compared with"
            return replace(attempt, outcome=Outcome.CANCELLED, reason=reason)
        return (
            replace(attempt, outcome=Outcome.FAILED, crash=result_crash(result))
            if differs
            else attempt
        )

    def forget_overlapped(self, arm: Arm) -> None:
        for group in self._distinct[arm].groups if arm in self._distinct else ():
            group.members = {n: False for n, overlapped in group.members.items() if not overlapped}
        self._update_commonest(arm)

    def _update_commonest(self, arm: Arm) -> _ResultGroup | None:
        """Return the commonest group, and relabel earlier attempts if that has changed."""
        ranked = self._distinct[arm].ranked() if arm in self._distinct else []
        if ranked and (before := self._usual.setdefault(arm, ranked[0])) is not ranked[0]:
            self._usual[arm] = ranked[0]
            self._relabel(arm, list(before.members), result_crash(before.result))
            self._relabel(arm, list(ranked[0].members), None)
        return self._usual.get(arm)

    def _reference(self, arm: Arm, result: Result) -> Result | None:
        if self._is_held:
            self._held = self._held or result
            return self._held
        before = self._previous.pop(_settings_of(arm), None)
        if not (before and self.in_pairs):
            self._previous[_settings_of(arm)] = result
        if len(self._previous) > _MOST_REFERENCES:
            del self._previous[next(iter(self._previous))]
        return before


def _settings_of(arm: Arm) -> str:
    return repr((arm.prepared.id, sorted(arm.repro.factors.items()), arm.asks.hooks, arm.warm))


def result_crash(result: Result) -> Crash:
    """Return the crash that stands for a differing result."""
    return Crash(Kind.RESULT, message=f"it gave {result.text}", exit_code=0)


def _without_numbers(result: Result) -> Result:
    return replace(result, numbers=None)
