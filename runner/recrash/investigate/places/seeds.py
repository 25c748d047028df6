"""Tries random seeds one by one. A program that draws needs only one that fails, however rare."""

from functools import cached_property

from recrash.factors import RANDOM_SEED
from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.observations import Settings, share
from recrash.investigate.places.splits import sites_met, try_forks_for_draws
from recrash.model.attempt import Attempt
from recrash.model.job import hook_seed

_AT_ONCE, _AT_ONCE_IF_FORKED = 6, 24
_MOST_SEEDS = 1500
_MOST_FAILING = 2  # that fail and are no cause, which says that the seed does not decide
_LAST_AT = 0.85  # of the budget


class SeedSearch:
    def __init__(self, search: Search, sampler: RealSampler) -> None:
        self._search, self._observed, self._sampler = search, search.observed, sampler
        self._tried = self._failing = 0
        self._suspects: list[Settings] = []

    @cached_property
    def _draws(self) -> bool:
        is_open = RANDOM_SEED in self._search.mixer.factors
        return is_open and bool(sites_met(self._sampler, RANDOM_SEED, self._seeds(1)[0]))

    @cached_property
    def _forks(self) -> bool:
        return try_forks_for_draws(self._sampler, self._seeds(1)[0])

    def _seeds(self, count: int) -> list[Settings]:
        return [{RANDOM_SEED.name: s} for s in self._search.mixer.options(RANDOM_SEED, count)]

    def seed_other_guesses(self) -> None:
        """So that a failure among them which only the draws brought on can be had again."""
        if not self._sampler.seeded and self._draws:
            self._sampler.seeded = RANDOM_SEED
            self._observed.listeners.append(self._note)

    def _note(self, settings: Settings, attempt: Attempt) -> None:
        if attempt.signature and attempt.seed and settings and RANDOM_SEED.name not in settings:
            self._suspects.append({RANDOM_SEED.name: hook_seed(attempt.seed)})

    def try_suspects(self) -> None:
        """The seeds of other guesses that failed, if nothing else has explained that."""
        suspects, self._suspects = self._suspects[:_AT_ONCE], []
        if suspects and not self._search.findings.by_factor:
            self._search.try_each(suspects, {})

    def run_if_promising(self, until: float) -> None:
        """Mixes hold seeds too. These are worth more if they are cheaper, or one has failed."""
        has_failed = any(map(self._observed.failed, self._observed.entries))
        if self._is_open(until) and (self._forks or has_failed):
            self.run(until)

    def run(self, until: float = _LAST_AT) -> None:
        """`until` is a share of the budget."""
        while self._is_open(until) and (self._forks or not self._sampler.is_slow):
            self._sampler.say(f"trying random seeds: {self._tried} so far")
            seeds = self._seeds(
                max(_AT_ONCE_IF_FORKED if self._forks else _AT_ONCE, self._sampler.jobs)
            )
            self._search.try_each(seeds, {})
            self._tried += len(seeds)
            self._failing += any(self._observed.tally(seed).failures for seed in seeds)

    def _is_open(self, until: float) -> bool:
        return (
            not self._search.findings.by_factor
            and self._tried < _MOST_SEEDS
            and self._failing < _MOST_FAILING
            and self._sampler.spent < min(until, _LAST_AT)
            and share(self._observed.tally({})) <= 0.8
            and self._draws
        )
