import heapq
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recrash.campaign import Arm, Tally, rules
from recrash.model.attempt import Attempt, Outcome
from recrash.model.config import Sampling
from recrash.model.crash import Signature
from recrash.model.rate import Rate
from recrash.stats.intervals import (
    anytime_interval,
    attempts_to_rule_out,
    clean_bound,
    exact_interval,
)

COUNTS = st.integers(1, 10**6).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
PASS = Attempt(Outcome.PASSED, seconds=1)
FAILURE = Attempt(Outcome.FAILED, seconds=0.1, signature=Signature("id", "title"))
RATES = (0.02, 0.1, 0.3, 0.5, 0.9)


@given(COUNTS)
def test_the_exact_interval_is_scipys(counts):
    theirs = stats.binomtest(*counts).proportion_ci(method="exact")
    ours = exact_interval(*counts)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-8)


@given(COUNTS)
def test_the_anytime_interval_is_wider_and_unknowns_widen_it(counts):
    exact, anytime = exact_interval(*counts), anytime_interval(*counts)
    holed = anytime_interval(*counts, unknown=3)
    assert holed.low <= anytime.low <= exact.low <= exact.high <= anytime.high <= holed.high


def test_ruling_out():
    assert [attempts_to_rule_out(r) for r in (0.1, 0.05, 0.01, 0.001)] == [29, 59, 299, 2995]
    assert clean_bound(299).high <= 0.01 < clean_bound(298).high
    assert stats.binom.pmf(0, 299, clean_bound(299).high) == pytest.approx(0.05)


@pytest.mark.parametrize("attempts", [5, 20, 100])
def test_coverage_with_a_fixed_count(attempts):
    for rate in (n / 50 for n in range(1, 50)):
        held = [k for k in range(attempts + 1) if covers(exact_interval(k, attempts), rate)]
        assert stats.binom.pmf(held, attempts, rate).sum() >= 0.95


def test_each_end_holds_when_ruling_out():
    intervals = [clean_bound(29), *(exact_interval(k, 29) for k in range(1, 30))]
    for rate in (n / 200 for n in range(1, 200)):
        chance = stats.binom.pmf(range(30), 29, rate)
        assert chance[[interval.high < rate for interval in intervals]].sum() <= 0.05
        assert chance[[interval.low > rate for interval in intervals]].sum() <= 0.025


def covers(interval, rate):
    return interval.low <= rate <= interval.high


def simulate(rule, rate, chance, jobs=1, budget=float("inf")):
    """A parallel run in which failures finish ten times sooner than passes."""
    arm, running, now = Arm(None, 0, False, None), [], 0
    while True:
        while len(running) < jobs and arm.started < rule(arm.tally):
            attempt = FAILURE if chance.random() < rate else PASS
            heapq.heappush(running, (now + attempt.seconds, arm.start(), attempt))
        if not running or running[0][0] > budget:
            return anytime_interval(arm.tally.failures, arm.tally.attempts, arm.unknown)
        now, number, attempt = heapq.heappop(running)
        arm.settle(number)
        arm.count(attempt)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (rules.adaptive(Sampling(max_attempts=100), 1), {}),
        (rules.adaptive(Sampling(precision=0.2), 4, expect_flaky=True), {"jobs": 4}),
        (rules.until_failure(), {"jobs": 4}),
        (rules.exactly(1000), {"jobs": 32, "budget": 0.9}),
    ],
    ids=["adaptive", "expected flake", "until fail", "cut short by a budget"],
)
def test_coverage_when_the_data_decide(rule, options, rate):
    chance = random.Random(1)
    held = sum(covers(simulate(rule, rate, chance, **options), rate) for _ in range(400))
    assert held >= 0.95 * 400


def test_the_anytime_interval_holds_at_every_look_where_the_exact_one_does_not():
    def always_holds(interval, seed):
        chance, failures = random.Random(seed), 0
        for attempts in range(1, 121):
            failures += chance.random() < 0.3
            if not covers(interval(failures, attempts), 0.3):
                return False
        return True

    assert sum(always_holds(anytime_interval, seed) for seed in range(400)) >= 380
    assert sum(always_holds(exact_interval, seed) for seed in range(400)) < 360


def test_the_adaptive_rule_stops_at_each_of_its_limits():
    rule = rules.adaptive(Sampling(), jobs=2)
    assert rule(Tally(5, 0)) == rule(Tally(5, 5)) == 5
    assert rule(Tally(5, 1)) == 300
    assert rule(Tally(150, 5)) == 5
    assert rule(Tally(20, 10, seconds=121)) == 5


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (exact_interval(5, 5), "100% (47–100)"),
        (exact_interval(25, 100), "25% (16–35)"),
        (exact_interval(0, 29), "under 12%"),
        (clean_bound(299), "under 1%"),
        (exact_interval(1, 10_000), "0.01% (0.0002–0.056)"),
        (exact_interval(999, 1000), "99.9% (99.44–99.9975)"),
        (Rate(None, 0, 1, 0.95), "not measured"),
    ],
)
def test_bounds_are_rounded_outward(rate, text):
    assert str(rate) == text
