"""Whether the attempts exclude that a factor matters, and else the best lead that they give."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from recrash.factors import Factor
from recrash.investigate.explain.observations import Entry, Observations, count, share
from recrash.model.explanation import Lead, Side
from recrash.model.repro import FactorSetting
from recrash.stats.shift import Sample, p_higher, p_lower

_ODDS_RATIO = 3
_Z = 2.33  # 1% on each side
_ALWAYS = 7  # attempts that all failed, which a setting that passes half of the time gives in 1%
_LEAD = 0.01
CHANGE_OF_ODDS = "no setting triples the odds of the failure, or cuts them to a third"
HALF_PASS = "no setting makes it pass half of the time"

Comparison = tuple[FactorSetting, Sample, Sample]  # with a setting, and without the factor


def excluded_effect(observed: Observations) -> str | None:
    """What ruling out can mean here. Without a failure, or with few, it can mean nothing."""
    overall = count(observed.entries, observed.failed)
    if not overall.failures:
        return None
    return HALF_PASS if overall.failures == overall.attempts else CHANGE_OF_ODDS


def is_ruled_out(factor: Factor, settings: set[FactorSetting], observed: Observations) -> bool:
    """`settings` are those of its listed ones that can be applied here."""
    effect, compared = excluded_effect(observed), list(_comparisons(factor, observed))
    if not (effect and compared and settings <= {setting for setting, _, _ in compared}):
        return False
    if effect == HALF_PASS:
        return all(inside.attempts >= _ALWAYS for _, inside, _ in compared)
    return all(_odds_are_close(inside, outside) for _, inside, outside in compared)


def best_lead(factors: Sequence[Factor], observed: Observations) -> Lead | None:
    """The listed setting whose attempts differed most from the others. It may be chance."""
    leads = [
        (min(p_higher(inside, outside), p_lower(inside, outside)), factor, setting, inside, outside)
        for factor in factors
        for setting, inside, outside in _comparisons(factor, observed)
        if setting in factor.tries and share(inside) != share(outside)
    ]
    if not leads or (best := min(leads, key=lambda lead: lead[0]))[0] > _LEAD:
        return None
    _, factor, setting, inside, outside = best
    return Lead(factor.name, Side(setting, *inside), Side(None, *outside))


def _comparisons(factor: Factor, observed: Observations) -> Iterator[Comparison]:
    groups: dict[FactorSetting | None, list[Entry]] = defaultdict(list)
    for entry in observed.entries:
        if observed.failed(entry) is not None:
            groups[entry.settings.get(factor.name)].append(entry)
    outside = count(groups.pop(None, ()), observed.failed)
    for setting in factor.tries:
        if setting in groups:
            yield setting, count(groups.pop(setting), observed.failed), outside
    if factor.draw:
        # Values drawn at random fail at the usual rate even where they decide. What tells is
        # whether one that has failed fails again.
        again = [e for group in groups.values() for e in _after_first_failure(group, observed)]
        always = excluded_effect(observed) == HALF_PASS
        firsts = [group[0] for group in groups.values()]
        yield "", count(firsts if always else again, observed.failed), outside


def _after_first_failure(group: list[Entry], observed: Observations) -> list[Entry]:
    first = next((n for n, entry in enumerate(group) if observed.failed(entry)), len(group))
    return group[first + 1 :]


def _odds_are_close(one: Sample, other: Sample) -> bool:
    """By Woolf's interval for the odds ratio."""
    cells = [n + 0.5 for s in (one, other) for n in (s.failures, s.attempts - s.failures)]
    log_ratio = math.log(cells[0] * cells[3] / (cells[1] * cells[2]))
    return abs(log_ratio) + _Z * math.sqrt(sum(1 / n for n in cells)) < math.log(_ODDS_RATIO)
