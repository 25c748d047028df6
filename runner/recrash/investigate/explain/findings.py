"""The causes confirmed so far, their order, and the recipe that they make."""

from recrash.factors import FACTORS, surroundings_for
from recrash.investigate.explain.confirm import Finding, sample_of
from recrash.investigate.explain.observations import (
    Key,
    Observations,
    Settings,
    estimate,
    key,
    share,
)
from recrash.stats.shift import Sample, p_higher

ON_DEMAND = 0.95
_AS_STRONG = 0.15  # a smaller gap between two causes may be chance
_ALWAYS = 10  # attempts that must all have failed, for a repro to be its own recipe


class Findings:
    def __init__(self, observed: Observations) -> None:
        self.by_factor: dict[str, Finding] = {}
        self.measured: dict[Key, Sample] = {}  # recipes, on attempts made for that alone
        self.offers: list[Settings] = []  # other settings of the causes, which may do better
        self.proven: Settings | None = None  # under which the fault itself was seen
        self._observed = observed

    def ranked(self) -> list[Finding]:
        left = [self.by_factor[f.name] for f in FACTORS if f.name in self.by_factor]
        # What was confirmed beside a fragile value may only have disturbed that.
        ranked = [
            f for f in left if f.factor.fragile and any(f.factor.name in o.beside for o in left)
        ]
        left = [finding for finding in left if finding not in ranked]
        while left:
            strongest = max(finding.strength for finding in left)
            ranked.append(next(f for f in left if f.strength >= strongest - _AS_STRONG))
            left.remove(ranked[-1])
        return sorted(ranked, key=lambda finding: finding.factor.vaguer_than in self.by_factor)

    def hides_only(self, finding: Finding) -> bool:
        provoking = finding.settings(finding.provoking)
        return finding.provoking.setting is None or not self._is_worse_than_usual(provoking)

    def _is_worse_than_usual(self, settings: Settings) -> bool:
        provoked, usual = self._observed.tally(settings), self._observed.tally({})
        return share(provoked) == 1 > share(usual) or p_higher(provoked, usual) <= 0.05

    def calm(self) -> Settings:
        calming = {name: finding.calming.setting for name, finding in self.by_factor.items()}
        return {name: setting for name, setting in calming.items() if setting is not None}

    def joint(self) -> Settings:
        """Every cause's provoking setting at once."""
        provoking = {name: finding.provoking.setting for name, finding in self.by_factor.items()}
        return {name: setting for name, setting in provoking.items() if setting is not None}

    def recipe(self) -> Settings | None:
        """Only of confirmed factors. Of those that fail on demand, the simplest."""
        if self.proven:
            return self.proven
        candidates = [
            finding.settings(finding.provoking)
            for finding in self.ranked()
            if finding.provoking.setting is not None
            and finding.beside.keys() <= self.by_factor.keys()
            and (not self.hides_only(finding) or share(sample_of(finding.provoking)) == 1)
        ]
        candidates += [
            offer
            for offer in self.offers
            if offer.keys() <= self.by_factor.keys() and self._is_worse_than_usual(offer)
        ]
        usual = self._observed.rate_of(self._observed.baseline)
        if not candidates and usual.failures == usual.attempts >= _ALWAYS:
            return {}
        return max(candidates, key=self._merit, default=None)

    def fails_on_demand(self, settings: Settings | None) -> bool:
        return settings is not None and share(self.sample(settings)) >= ON_DEMAND

    def sample(self, settings: Settings) -> Sample:
        observed = self._observed
        fresh = (entry for entry in observed.made_with(settings) if not entry.warm)
        return self.measured.get(key(settings)) or observed.rate_of(fresh)

    def _merit(self, settings: Settings) -> tuple[float, ...]:
        asked = surroundings_for(settings)
        if not self.fails_on_demand(settings):
            return (estimate(self.sample(settings)) * ON_DEMAND,)
        # Where overlap is a cause, a recipe that leaves it to -j would not stand by itself.
        needs_overlap = any(
            finding.factor.is_overlap and finding.beside == settings
            for finding in self.by_factor.values()
        )
        return 1, not (needs_overlap and settings), -len(settings), not asked.busy_neighbours
