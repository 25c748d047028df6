"""Why results differ: the factors that must be pinned for attempts to agree, and their lines."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.campaign.results import DistinctResults
from recrash.factors import BY_NAME, FACTORS, Factor
from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.confirm import Finding
from recrash.investigate.explain.observations import Key, Settings, estimate, key, without
from recrash.investigate.places.splits import Located, SplitSearch
from recrash.model.attempt import Attempt
from recrash.model.crash import Kind
from recrash.model.explanation import Cause, Explanation, Side
from recrash.model.outputs import ResultRule
from recrash.parse.numbers import first_difference
from recrash.stats.shift import Sample
from recrash.stats.subsets import Rates, needed_subset

_BY_CHANCE = 0.03  # that attempts agree as often as is asked, if the pins do nothing
_FEWEST, _MOST = 3, 40
_MOST_NUMBERS = 10_000  # of a result, that are looked through for NaN
_PINS = {factor.name: factor.pin for factor in FACTORS if factor.pin}


class PinSearch:
    """It is also the sampler of its own subset search, whose outcome is agreement."""

    def __init__(self, search: Search, sampler: RealSampler, rule: ResultRule) -> None:
        self._search, self._sampler, self._rule = search, sampler, rule
        self._observed = search.observed
        self._natural: list[Attempt] = []
        self._spoiled: set[Key] = set()  # pins whose results had more NaNs than a natural one
        self._pinned: Settings | None = None
        self._tried: list[str] = []
        self._located: dict[str, Located | None] = {}
        self.applies = False

    def note(self, settings: Settings, attempt: Attempt) -> None:
        if attempt.result and not settings and len(self._natural) < _MOST:
            self._natural.append(attempt)
        elif attempt.result and _nans(attempt) > min(map(_nans, self._natural), default=0):
            self._spoiled.add(key(settings))

    def run(self) -> bool:
        """Whether results differ by themselves. If not, the other factors are to be tried."""
        observed, judge = self._observed, self._sampler.results
        kinds = {observed.examples[id][1].kind for id in observed.followed}
        self.applies = Kind.RESULT in kinds
        if not self.applies:
            judge.is_off = bool(kinds)
            judge.hold(self._natural[0].result if self._natural else None)
            return False
        agreeing = 1 - estimate(observed.tally({}))
        if enough := next(
            (pins for pins in self._candidates() if self._agree(pins, agreeing)), None
        ):
            self._sampler.say("finding out which pins are needed")
            rates = Rates(0.97, agreeing, 0.55)
            groups = [
                [name for name in enough if _PINS[name].is_last_resort == late] for late in (0, 1)
            ]
            self._confirm(needed_subset(frozenset(enough), groups, self, rates, len(enough)) or ())
            self._locate()
        return True

    def _candidates(self) -> Iterator[list[str]]:
        names = [name for name in _PINS if not self._sampler.sets(BY_NAME[name])]
        usual = [name for name in names if not _PINS[name].is_last_resort]
        yield usual
        usable = []
        for name in sorted(set(names) - set(usual), key=_how_telling):
            yield [*usual, name]
            if any(
                entry.error is None for entry in self._observed.made_with(_pins([*usual, name]))
            ):
                usable.append(name)
        yield usual + usable

    def _agree(self, names: Sequence[str], usually: float) -> bool:
        self._sampler.say(f"pinning {', '.join(names)}")
        wanted = min(_MOST, max(_FEWEST, math.ceil(math.log(_BY_CHANCE) / math.log(usually))))
        settings, observed = _pins(names), self._observed
        while names and len(observed.made_with(settings)) < wanted:
            # A new setting's first attempt only gives the result to compare with.
            count = max(1, observed.width(settings) - (not observed.made_with(settings)))
            made = observed.attempt([settings] * count)
            self._tried += [name for name in names if any(not entry.error for entry in made)]
            # A pin that turns every result into NaN makes them agree, and explains nothing.
            if key(settings) in self._spoiled or not all(entry.passed for entry in made):
                return False
        return bool(names)

    def _confirm(self, needed: Sequence[str] | frozenset[str]) -> None:
        pins, search = _pins(needed), self._search
        for name, setting in list(pins.items()):
            self._sampler.say(f"confirming {name}")
            finding = search.comparer.compare(
                self._observed, BY_NAME[name], None, setting, without(pins, name), True
            )
            if finding and not finding.calming.failures:
                search.findings.by_factor[name] = finding
                self._pinned = pins

    def _locate(self) -> None:
        findings = [finding for finding in self._search.findings.ranked() if finding.factor.site]
        if findings:
            self._sampler.extend_budget()
        for finding in findings:
            split = SplitSearch(self._search, self._sampler, _with_another_value(finding), True)
            self._located[finding.factor.name] = split.run()

    def tally(self, subset: frozenset[str]) -> Sample:
        made = self._observed.made_with(_pins(subset))
        return Sample(sum(entry.passed for entry in made), len(made))

    def width(self, subset: frozenset[str]) -> int:
        return self._observed.width(_pins(subset))

    def attempt(self, subsets: Sequence[frozenset[str]]) -> None:
        self._observed.attempt(list(map(_pins, subsets)))

    def added_to(self, found: Explanation) -> Explanation:
        if not self.applies:
            return found
        distinct = DistinctResults(self._rule.tolerance)
        for number, attempt in enumerate(self._natural):
            if attempt.result:
                distinct.add(attempt.result, number)
        outputs = [self._natural[min(group.members)].output for group in distinct.ranked()]
        note = f"Pinning {', '.join(dict.fromkeys(self._tried))} was not shown to make them agree."
        return replace(
            found,
            causes=tuple(map(self._added_to_cause, found.causes)),
            results=distinct.counts(),
            pinned=self._pinned,
            parting=first_difference(*outputs[:2]) if outputs[1:] else (),
            notes=(*found.notes, *([note] if self._tried and not found.causes else [])),
            ruled_out=(),
            not_reached=(),
            excluded=None,
            lead=None,
        )

    def _added_to_cause(self, cause: Cause) -> Cause:
        finding, pin = self._search.findings.by_factor[cause.factor], _PINS[cause.factor]
        pinned, free = (f"{s.failures}/{s.attempts}" for s in (finding.calming, finding.provoking))
        located = self._located.get(cause.factor) or Located((), ())
        return replace(
            cause,
            evidence=f"differs {pinned} with {finding.factor.phrase(pin.setting)}, {free} without",
            meaning=pin.meaning,
            advice=pin.advice,
            hides_only=False,
            places=located.places,
            values=located.values,
        )


def _nans(attempt: Attempt) -> int:
    numbers = memoryview((attempt.result and attempt.result.numbers) or b"").cast("d")
    return sum(map(math.isnan, numbers[:_MOST_NUMBERS]))


def _pins(names: Sequence[str] | frozenset[str]) -> Settings:
    return {name: pin.setting for name, pin in _PINS.items() if name in names}


def _how_telling(name: str) -> tuple[bool, bool, str]:
    """A smaller pool, for one, also hides what a more exact pin would name."""
    factor = BY_NAME[name]
    return bool(factor.vaguer_than), bool(factor.tries), name


def _with_another_value(finding: Finding) -> Finding:
    factor: Factor = finding.factor
    other = next((each for each in factor.tries if each != finding.calming.setting), 2)
    return replace(finding, provoking=Side(other, 0, 0))
