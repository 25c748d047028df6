"""Decides which factors the trials rule out, and finds the best lead among the rest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from recrash.factors import Factor, surroundings_for
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.trial import Trial, count
from recrash.model.explanation import Lead, Side, Tried
from recrash.model.repro import FactorSetting
from recrash.stats.shift import Sample, p_higher, p_lower

_ODDS_RATIO = 3
_Z = 2.33  # 1% on each side
_ALWAYS = 7  # failures in a row: under 1% likely for a setting that passes half of the time

CHANGE_OF_ODDS = "no setting triples the odds of the failure, or cuts them to a third"
HALF_PASS = "no setting makes it pass half of the time"

Comparison = tuple[FactorSetting, Sample, Sample]  # with a setting, and without the factor


def excluded_effect(case: Case) -> str | None:
    """Return, in words, the effect that ruling a factor out excludes. None with no failure."""
    overall = count(case.trials, case.shows(case.followed))
    return (HALF_PASS if overall.is_steady else CHANGE_OF_ODDS) if overall.failures else None


def is_ruled_out(case: Case, factor: Factor) -> bool:
    effect = excluded_effect(case) if factor.tries or factor.draw else None
    compared = list(_comparisons(case, factor)) if effect else []
    usable = {setting for setting in factor.tries if case.can_try({factor.name: setting})}
    if factor.name in case.doubtful or not (effect and compared):
        return False
    if not usable <= {setting for setting, _, _ in compared}:
        return False
    if effect == HALF_PASS:
        return all(inside.attempts >= _ALWAYS for _, inside, _ in compared)
    return all(_odds_are_close(inside, outside) for _, inside, outside in compared)


def tried(case: Case, factor: Factor) -> Tried:
    """Count the factor's settings that were tried, and their failures and attempts."""
    groups = [
        trials for setting, trials in _by_setting(case, factor).items() if setting is not None
    ]
    sample = count((trial for group in groups for trial in group), case.shows(case.followed))
    return Tried(factor.name, len(groups), *sample)


def best_lead(case: Case, factors: Iterable[Factor], most_p: float) -> Lead | None:
    """Return the listed setting whose attempts differed most from the rest. It may be chance."""
    leads = [
        (min(p_higher(inside, outside), p_lower(inside, outside)), factor, setting, inside, outside)
        for factor in factors
        for setting, inside, outside in _comparisons(case, factor)
        if setting in factor.tries and inside.share != outside.share
        if surroundings_for({factor.name: setting}).copies == 1
    ]
    if not leads or (best := min(leads, key=lambda lead: lead[0]))[0] > most_p:
        return None
    _, factor, setting, inside, outside = best
    return Lead(factor.name, Side(setting, *inside), Side(None, *outside))


def _by_setting(case: Case, factor: Factor) -> dict[FactorSetting | None, list[Trial]]:
    groups, shows = defaultdict(list), case.shows(case.followed)
    usual = case.base.get(factor)
    for trial in (trial for trial in case.trials if shows(trial) is not None):
        setting = trial.treatment.get(factor)
        groups[None if setting == usual else setting].append(trial)
    return groups


def _comparisons(case: Case, factor: Factor) -> Iterator[Comparison]:
    groups, shows = _by_setting(case, factor), case.shows(case.followed)
    outside = count(groups.pop(None, ()), shows)
    for setting in factor.tries:
        if setting in groups:
            yield setting, count(groups.pop(setting), shows), outside
    if factor.draw and excluded_effect(case) == HALF_PASS:
        yield "", count((group[0] for group in groups.values()), shows), outside
    elif factor.draw:
        # Random values fail at the usual rate even if they decide the outcome. So the test is
        # whether a value that has failed fails again.
        firsts = (
            (g, next((n for n, t in enumerate(g) if shows(t)), len(g))) for g in groups.values()
        )
        yield "", count((t for group, first in firsts for t in group[first + 1 :]), shows), outside


def _odds_are_close(one: Sample, other: Sample) -> bool:
    """Tell whether Woolf's interval puts the two samples' odds within `_ODDS_RATIO`."""
    cells = [n + 0.5 for s in (one, other) for n in (s.failures, s.attempts - s.failures)]
    log_ratio = math.log(cells[0] * cells[3] / (cells[1] * cells[2]))
    return abs(log_ratio) + _Z * math.sqrt(sum(1 / n for n in cells)) < math.log(_ODDS_RATIO)
