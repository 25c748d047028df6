import random
import runpy
import statistics
from pathlib import Path

import pytest

from recrash.jobs.bisect.policy import Assessment, Standing
from recrash.stats.changepoint import Posterior

SIMULATION = Path(__file__).parents[2] / "benchmarks" / "bisect_simulation.py"
search = runpy.run_path(str(SIMULATION))["search"]


def searches(low, high, count, commits=64, **options):
    draw = random.Random(1)
    for _ in range(count):
        step = draw.randrange(commits)
        rates = [low] * (step + 1) + [high] * (commits - step)
        answer, attempts, builds = search(rates, draw, **options)
        yield list(answer.steps) == [step], answer, attempts, builds


def test_a_deterministic_failure_takes_at_most_20_attempts():
    results = list(searches(0, 1, 64))
    assert all(right for right, *_ in results)
    assert max(attempts for _, _, attempts, _ in results) <= 20


@pytest.mark.slow
def test_a_flake_of_30_percent_among_64_commits():
    results = list(searches(0, 0.3, 80))
    assert statistics.mean(right for right, *_ in results) >= 0.95
    assert statistics.median(attempts for _, _, attempts, _ in results) <= 90


def test_a_good_side_that_fails_now_and_then():
    assert statistics.mean(right for right, *_ in searches(0.05, 0.5, 100, commits=16)) >= 0.92


def test_ends_that_fail_alike_are_said_not_to_differ():
    assert statistics.mean(not answer.steps for _, answer, *_ in searches(0.4, 0.4, 40, 8)) >= 0.9


@pytest.mark.parametrize("most", [8, 24])
def test_the_probability_is_calibrated_even_when_the_search_is_cut_short(most):
    draw, by_band = random.Random(2), {}
    for _ in range(600):
        high = draw.choice([1, draw.uniform(0.05, 0.4), draw.uniform(0.05, 1)])
        low = draw.choices([0, draw.uniform(0, high / 3), high], weights=[70, 22, 8])[0]
        step = draw.randrange(12)
        answer, *_ = search([low] * (step + 1) + [high] * (12 - step), draw, most=most)
        is_right = list(answer.steps) == ([step] if low < high else [])
        by_band.setdefault(answer.probability > 0.7, []).append((is_right, answer.probability))
    for results in by_band.values():
        right, stated = map(statistics.mean, zip(*results, strict=True))
        assert stated - 0.04 <= right <= stated + 0.15  # modest, as most good sides are clean here
    assert len(by_band) == 2


def test_a_costly_build_is_made_less_often():
    def builds(cost):
        return statistics.mean(built for *_, built in searches(0, 0.3, 10, build_cost=cost))

    assert builds(30) < 0.6 * builds(0)


def test_skipped_candidates_share_their_gap_equally():
    skipped = Standing(skipped=True)
    answer = Assessment([Standing((0, 9)), Standing((0, 9)), skipped, Standing((9, 9))]).likeliest()
    assert answer.steps == range(1, 3)
    assert answer.shares[0] == answer.shares[1] > 0.49


def test_the_posterior_sums_to_one_however_much_was_seen():
    posterior = Posterior([(0, 3000), (0, 0), (2900, 3000), (1, 1)], [1, 3, 1])
    assert posterior.same + sum(posterior.rising) + sum(posterior.falling) == pytest.approx(1)
    assert posterior.rising[:2] == pytest.approx([0.25, 0.75])
    assert max(range(4), key=posterior.gains().__getitem__) == 1


@pytest.mark.slow
@pytest.mark.parametrize("low", [0, 0.02, 0.1])
def test_the_stated_probability_is_the_hit_rate_whatever_the_good_side_does(low):
    results = [each for high in (0.35, 0.6, 0.95) for each in searches(low, high, 80, commits=12)]
    stated = statistics.mean(answer.probability for _, answer, *_ in results)
    assert statistics.mean(right for right, *_ in results) == pytest.approx(stated, abs=0.03)
