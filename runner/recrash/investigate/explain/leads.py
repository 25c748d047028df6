"""Cheap, fallible tests that say where to look. Nothing here names a cause."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from recrash.factors import BY_NAME, surroundings_for
from recrash.investigate.explain.observations import (
    Entry,
    Observations,
    Question,
    Settings,
    count,
    estimate,
    share,
)
from recrash.model.repro import FactorSetting
from recrash.stats.shift import Sample, likelihood_ratio, p_higher, p_lower
from recrash.stats.subsets import Rates, needed_subset

_STEADY = 0.96
_UNSTEADY = (0.6, 0.3)
# Likelihood ratios of such a rate against the usual one.
_STANDS_OUT = 30.0
_DOES_NOT = 0.45
_MOST_REPEATS = 16
_MOST_FACTORS = 3  # a mix that seems to need more stood out by chance


@dataclass(frozen=True)
class Lean:
    """A setting that goes with failures, or with passes, across many mixes."""

    factor: str
    setting: FactorSetting
    to_failure: bool
    p: float


def usual_rate(plain: Sample, screened: Sequence[Entry], question: Question) -> float:
    """A few plain attempts can be well off, and every mix would then seem to stand out."""
    mixed = count((entry for entry in screened if not _is_costly(entry.settings)), question)
    plausible = min(0.6, (1.5 * plain.failures + 2) / (plain.attempts + 2))
    return max(estimate(plain), min(plausible, estimate(mixed)) if mixed.attempts > 4 else 0)


def standing_out(
    observed: Observations,
    mixes: Sequence[Settings],
    question: Question,
    usual: float,
    patient: bool = False,
) -> Settings | None:
    """Repeats mixes that gave an outcome once, until one gives it far more often than is usual.

    Only a `patient` look takes one that does not give it every time: such a lead costs far more.
    A costly factor by itself is taken too, as it gets few other chances.
    """
    for mix in sorted(mixes, key=lambda mix: (_is_costly(mix), len(mix))):
        chance = 1 - (1 - usual) ** surroundings_for(mix).copies
        rates = [_STEADY] if chance < _STEADY - 0.15 else []
        lenient = patient or (len(mix) == 1 and _is_costly(mix) and chance < 0.2)
        rates += [rate for rate in _UNSTEADY if lenient and rate > 2 * chance]
        repeats: list[Entry] = []
        width = min(observed.width(mix), _MOST_REPEATS // 2)
        for _ in range(min(_MOST_REPEATS // 2, _MOST_REPEATS // width) if rates else 0):
            repeats += observed.attempt([mix] * width)
            sample = count(repeats, question)
            ratio = sum(likelihood_ratio(sample, rate, chance) for rate in rates) / len(rates)
            if ratio >= _STANDS_OUT:
                return mix
            if ratio < _DOES_NOT or (not lenient and sample.failures < 0.8 * len(repeats)):
                break
    return None


def narrowed(
    observed: Observations, mix: Settings, suspects: Sequence[str], question: Question, usual: float
) -> Settings | None:
    """The mix without every suspect that the outcome can do without. The likeliest come first."""
    rate = rate_to_keep(observed.tally(mix, question), usual)
    costly = [name for name in suspects if BY_NAME[name].costly]
    others = [name for name in suspects if name not in costly]

    def part_of_mix(names: frozenset[str]) -> Settings:
        return {name: setting for name, setting in mix.items() if name in names}

    groups, sampler = (costly, others[1:], others[:1]), Parts(observed, part_of_mix, question)
    needed = needed_subset(frozenset(mix), groups, sampler, Rates(rate, usual), _MOST_FACTORS)
    return None if needed is None else sampler.settings(needed)


def rate_to_keep(seen: Sample, usual: float) -> float:
    """The rate to expect of a part that does as much as the whole."""
    return _STEADY if share(seen) > 0.85 else max(estimate(seen), min(usual + 0.1, _STEADY))


@dataclass(frozen=True)
class Parts:
    """Samples the settings that subsets stand for, for the subset search."""

    observed: Observations
    settings: Callable[[frozenset[str]], Settings]
    question: Question

    def tally(self, subset: frozenset[str]) -> Sample:
        return self.observed.tally(self.settings(subset), self.question)

    def width(self, subset: frozenset[str]) -> int:
        return self.observed.width(self.settings(subset))

    def attempt(self, subsets: Sequence[frozenset[str]]) -> None:
        self.observed.attempt(list(map(self.settings, subsets)))


def _is_costly(mix: Settings) -> bool:
    return any(BY_NAME[name].costly for name in mix)


def by_suspicion(mix: Settings, entries: Sequence[Entry], question: Question) -> list[str]:
    """A setting that was also there when the outcome was another is less of a suspect."""

    def suspicion(name: str) -> float:
        alike = (e for e in entries if e.settings.get(name) == mix[name] and e.settings != mix)
        sample = count(alike, question)
        # A drawn value is in no other mix, and one that decides is rarely the first to be drawn.
        return estimate(sample) if sample.attempts else 0.6 if not BY_NAME[name].tries else 0.4

    return sorted(mix, key=suspicion, reverse=True)


def leanings(entries: Sequence[Entry], failed: Question) -> Iterator[Lean]:
    """For effects too weak for one mix to stand out."""
    entries = [entry for entry in entries if surroundings_for(entry.settings).copies == 1]
    everything = count(entries, failed)
    if everything.failures in (0, everything.attempts):
        return
    for name, factor in BY_NAME.items():
        holders = [entry for entry in entries if name in entry.settings]
        groups = [[e for e in holders if e.settings[name] == setting] for setting in factor.tries]
        for group in filter(None, [*groups, holders if factor.draw else []]):
            inside = count(group, failed)
            rest = Sample(*(whole - part for whole, part in zip(everything, inside, strict=True)))
            for to_failure, test in ((True, p_higher), (False, p_lower)):
                typical = next((e for e in group if failed(e) is to_failure), None)
                if typical:
                    yield Lean(name, typical.settings[name], to_failure, test(inside, rest))
