"""The subset search, against simulated outcomes. Everything is seeded."""

import random
from collections import Counter

import pytest

from recrash.stats.shift import Sample
from recrash.stats.subsets import Rates, needed_subset


class Simulation:
    def __init__(self, culprits, rates, workers, seed):
        self.culprits, self.rates, self.workers = culprits, rates, workers
        self.random = random.Random(seed)
        self.failures, self.attempts, self.rounds = Counter(), Counter(), 0

    def tally(self, subset):
        return Sample(self.failures[subset], self.attempts[subset])

    def width(self, subset):
        return self.workers

    def attempt(self, subsets):
        assert 0 < len(subsets) <= self.workers
        self.rounds += 1
        for subset in subsets:
            rate = self.rates.whole if self.culprits <= subset else self.rates.usual
            self.failures[subset] += self.random.random() < rate
            self.attempts[subset] += 1


def search(workers, seed, rates):
    items = range(200)
    culprits = frozenset(random.Random(seed).sample(items, 2))
    sampler = Simulation(culprits, rates, workers, seed)
    return culprits, needed_subset(frozenset(items), [items], sampler, rates, 12), sampler.rounds


@pytest.mark.parametrize("workers", [1, 2, 16])
def test_noise_seldom_loses_a_culprit_or_keeps_much_else(workers):
    runs = [search(workers, seed, Rates(whole=0.9, usual=0.05)) for seed in range(40)]
    assert (
        sum(bool(found and culprits <= found and len(found) <= 4) for culprits, found, _ in runs)
        >= 36
    )


def test_more_workers_take_fewer_rounds():
    one, sixteen = (
        sum(search(n, seed, Rates(0.96, 0.01))[2] for seed in range(20)) for n in (1, 16)
    )
    assert sixteen * 5 < one
