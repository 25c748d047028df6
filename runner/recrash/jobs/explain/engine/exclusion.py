"""Decides which factors the trials rule out, and finds the best lead among the rest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from recrash.factors import Factor, surroundings_for
from recrash.jobs.explain.engine.case import Case
from recrash.model.explanation import Lead, Side, Tried
from recrash.model.repro import FactorSetting
from recrash.stats.shift import Sample, p_higher, p_lower, total

_ODDS_RATIO = 3
_Z = 2.33  # 1% on each side
_ALWAYS = 7  # failures in a row: under 1% likely for a setting that passes half of the time

CHANGE_OF_ODDS = "no setting triples the odds of the failure, or cuts them to a third"
HALF_PASS = "no setting makes it pass half of the time"

Comparison = tuple[FactorSetting, Sample, Sample]  # with a setting, and without the factor


class Exclusion:
    """What a case's trials say about the factors that were not named as causes."""

    def __init__(self, case: Case) -> None:
        self._case = case
        shows = case.shows(case.followed)
        self._answers = [
            (t.treatment, shown) for t in case.trials if (shown := shows(t)) is not None
        ]
        overall = _sample([shown for _, shown in self._answers])
        # In words, the effect that ruling a factor out excludes. None with no failure.
        self.effect = (
            (HALF_PASS if overall.is_steady else CHANGE_OF_ODDS) if overall.failures else None
        )

    def is_ruled_out(self, factor: Factor) -> bool:
        if (
            not (self.effect and (factor.tries or factor.draw))
            or factor.name in self._case.doubtful
        ):
            return False
        compared = list(self._comparisons(factor))
        usable = {setting for setting in factor.tries if self._case.can_try({factor.name: setting})}
        if not (compared and usable <= {setting for setting, _, _ in compared}):
            return False
        if self.effect == HALF_PASS:
            return all(inside.attempts >= _ALWAYS for _, inside, _ in compared)
        return all(_odds_are_close(inside, outside) for _, inside, outside in compared)

    def tried(self, factor: Factor) -> Tried:
        """Count the factor's settings that were tried, and their failures and attempts."""
        groups = self._by_setting(factor)
        groups.pop(None, None)
        return Tried(factor.name, len(groups), *total([_sample(g) for g in groups.values()]))

    def best_lead(self, factors: Iterable[Factor], most_p: float) -> Lead | None:
        """Return the listed setting that differed most from the rest. It may be chance."""
        leads = [
            (
                min(p_higher(inside, outside), p_lower(inside, outside)),
                factor,
                setting,
                inside,
                outside,
            )
            for factor in factors
            for setting, inside, outside in self._comparisons(factor)
            if setting in factor.tries and inside.share != outside.share
            if surroundings_for({factor.name: setting}).copies == 1
        ]
        if not leads or (best := min(leads, key=lambda lead: lead[0]))[0] > most_p:
            return None
        _, factor, setting, inside, outside = best
        return Lead(factor.name, Side(setting, *inside), Side(None, *outside))

    def _by_setting(self, factor: Factor) -> dict[FactorSetting | None, list[bool]]:
        """Group the trials' answers by their setting of the factor. None is its usual setting."""
        groups, usual = defaultdict(list), self._case.base.get(factor)
        for treatment, shown in self._answers:
            setting = treatment.get(factor)
            groups[None if setting == usual else setting].append(shown)
        return groups

    def _comparisons(self, factor: Factor) -> Iterator[Comparison]:
        groups = self._by_setting(factor)
        outside = _sample(groups.pop(None, []))
        for setting in factor.tries:
            if setting in groups:
                yield setting, _sample(groups.pop(setting)), outside
        if factor.draw and self.effect == HALF_PASS:
            yield "", _sample([group[0] for group in groups.values()]), outside
        elif factor.draw:
            # Random values fail at the usual rate even if they decide the outcome. So the test is
            # whether a value that has failed fails again.
            later = (group[group.index(True) + 1 :] for group in groups.values() if any(group))
            yield "", total([_sample(group) for group in later]), outside


def _sample(answers: list[bool]) -> Sample:
    return Sample(sum(answers), len(answers))


def _odds_are_close(one: Sample, other: Sample) -> bool:
    """Tell whether Woolf's interval puts the two samples' odds within `_ODDS_RATIO`."""
    cells = [n + 0.5 for s in (one, other) for n in (s.failures, s.attempts - s.failures)]
    log_ratio = math.log(cells[0] * cells[3] / (cells[1] * cells[2]))
    return abs(log_ratio) + _Z * math.sqrt(sum(1 / n for n in cells)) < math.log(_ODDS_RATIO)
