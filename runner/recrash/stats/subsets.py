"""The search for the part of a set that still brings an outcome on.

Its items can be anything: factors, lines, tests or files. It guesses, and names no cause, so its
answer needs confirming on fresh attempts.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from recrash.stats.shift import Sample, likelihood_ratio

T = TypeVar("T", bound=Hashable)
Item = TypeVar("Item", bound=Hashable, contravariant=True)
# Likelihood ratios of the whole set's rate against a much lower one.
_STILL_DOES = 12.0
_NO_LONGER = 0.2
_LIKELIER = 3.0  # enough, once no more attempts are to be spent on a subset
_STEADY = 0.95
_MOST_REPEATS = 16
_MOST_AT_A_TIME = 4  # attempts at one subset


class SubsetSampler(Protocol[Item]):
    """Attempts subsets, and keeps count of how often each brought the outcome on."""

    def tally(self, subset: frozenset[Item]) -> Sample: ...

    def width(self, subset: frozenset[Item]) -> int:
        """Return how many attempts can run at once, if one of them is of this subset."""

    def attempt(self, subsets: Sequence[frozenset[Item]]) -> None:
        """Make one attempt for each entry."""


@dataclass(frozen=True)
class Rates:
    """How often the outcome comes."""

    whole: float  # with every item
    usual: float  # with none
    too_low: float = 0.45  # the share of `whole` at which a subset no longer counts


class _FalseLead(Exception):
    """Raised when the set has stopped standing out."""


def needed_subset(
    items: frozenset[T],
    groups: Sequence[Sequence[T]],
    sampler: SubsetSampler[T],
    rates: Rates,
    most_needed: int,
) -> frozenset[T] | None:
    """Return `items` without those in `groups` that the outcome does not need. One always stays.

    Groups are tried in turn, and within one the likeliest culprit comes first. None if the whole
    stood out only by chance, which is taken to be so if more than `most_needed` seem needed.
    """
    try:
        return _Search(sampler, rates, most_needed).run(items, groups)
    except _FalseLead:
        return None


class _Search(Generic[T]):
    def __init__(self, sampler: SubsetSampler[T], rates: Rates, most_needed: int) -> None:
        self._sampler = sampler
        self._rates = rates
        self._lower = min(max(rates.usual, rates.whole * rates.too_low), rates.whole * 0.85)
        self._most_needed = most_needed
        # Where one hit settles a subset, spare workers do better to try the next subsets.
        hits = math.log(_STILL_DOES) / math.log(rates.whole / self._lower)
        self._at_a_time = min(math.ceil(hits), _MOST_AT_A_TIME)

    def run(self, kept: frozenset[T], groups: Sequence[Sequence[T]]) -> frozenset[T]:
        pending, needed = [group for group in groups if group], 0
        while pending and len(kept) > 1:
            group, *later = pending
            rest = kept.difference(group)
            if rest and self._holds(rest, self._likely_next(kept, pending)):
                kept, pending = rest, later
                continue
            self._check_it_still_stands_out(kept)
            needed += len(group) == 1
            if needed > self._most_needed:
                raise _FalseLead
            pending = [*_halves(group), *later]
        return kept

    def _likely_next(self, kept: frozenset[T], pending: list[Sequence[T]]) -> list[frozenset[T]]:
        """Return the subsets that may be asked about after the first, the soonest first."""
        found: dict[frozenset[T], None] = {}
        states = [(kept, pending)]
        for held, (group, *later) in states:
            if len(found) * self._at_a_time > self._sampler.width(kept.difference(pending[0])):
                break
            rest = held.difference(group)
            found.update(dict.fromkeys([rest] if rest else []))
            outcomes = ((rest, later), (held, [*_halves(group), *later]))
            states += [(left, groups) for left, groups in outcomes if len(left) > 1 and groups]
        return list(found)[1:]

    def _holds(self, subset: frozenset[T], likely_next: Sequence[frozenset[T]]) -> bool:
        made = 0
        while self._is_open(subset) and made < _MOST_REPEATS:
            orders = self._repeats(subset)
            made += len(orders)
            width = self._sampler.width(subset)
            for other in likely_next:
                if self._is_open(other) and self._sampler.width(other) > 1:
                    orders += [other] * min(self._at_a_time, width - len(orders))
            self._sampler.attempt(orders + [subset] * (min(width, _MOST_REPEATS) - len(orders)))
        return self._ratio(subset) > _LIKELIER

    def _check_it_still_stands_out(self, kept: frozenset[T]) -> None:
        if self._rates.usual > 0.15 and self._sampler.tally(kept).attempts < _MOST_REPEATS:
            self._sampler.attempt(self._repeats(kept))
            if self._ratio(kept) < _STILL_DOES:
                raise _FalseLead

    def _repeats(self, subset: frozenset[T]) -> list[frozenset[T]]:
        return [subset] * min(self._at_a_time, self._sampler.width(subset))

    def _is_open(self, subset: frozenset[T]) -> bool:
        if self._rates.whole < _STEADY and self._sampler.tally(subset).attempts < 2:
            return True  # one miss is too often luck
        return _NO_LONGER < self._ratio(subset) < _STILL_DOES

    def _ratio(self, subset: frozenset[T]) -> float:
        return likelihood_ratio(self._sampler.tally(subset), self._rates.whole, self._lower)


def _halves(group: Sequence[T]) -> list[Sequence[T]]:
    """Split a group into halves, the less likely one first. A single item gives none."""
    half = len(group) // 2
    return [group[half:], group[:half]] if half else []
