import random

import pytest
from scipy.stats import fisher_exact, nchypergeom_fisher

from recrash.stats.contrast import Contrast, attempts_to_tell_apart, share_of_error
from recrash.stats.shift import Sample


@pytest.fixture(autouse=True)
def scripts(write):
    write("bad.py", "raise KeyError('x')")
    write("good.py", "pass")


def test_a_fix_is_better_and_its_undoing_is_worse(recrash):
    found = recrash.json("compare", "bad.py", "good.py", code=0)
    assert (found["answer"], found["a"]["failures"], found["b"]["failures"]) == ("better", 10, 0)
    assert found["next_step"] == "recrash run --rule-out 1% good.py"
    said = recrash("compare", "good.py", "bad.py", "-n", 6, "--share", "cache").stdout
    assert "bad.py is worse" in said
    assert said.endswith("Next: recrash explain --share cache bad.py\n")


def test_too_few_attempts_say_how_many_would_do(recrash):
    found = recrash.json("compare", "bad.py", "good.py", "-n", 2, code=0)
    assert (found["answer"], found["attempts"]) == ("unknown", 4)
    again = recrash.json(*found["next_step"].split()[1:])
    assert (again["answer"], again["attempts"]) == ("better", 2 * found["attempts_to_settle"])


def test_the_next_step_shows_no_secret(recrash):
    words = ("bad.py", "good.py", "-n", 1, "--", "--password", "hunter2-Zx81")
    said = recrash("compare", *words).stdout
    assert "Next: recrash compare" in said and "hunter2" not in said


def test_two_variants_of_one_repro(recrash, write):
    write("r.yaml", "{code: 'import sys; 1 / int(sys.argv[1])', matrix: {args: ['0', '1']}}")
    assert "is better" in recrash("compare", "r.yaml", "--format", "markdown").stdout


def test_one_failure_in_place_of_another_is_pointed_out(recrash, write):
    write("other.py", "1 / 0")
    output = recrash("compare", "bad.py", "other.py", "-n", 2).stdout
    assert "Not yet known" in output and "Only other.py showed" in output


def test_it_takes_two_that_can_run(recrash, write):
    assert recrash("compare", "bad.py").returncode == 2
    assert (
        recrash("compare", "bad.py", write("r.yaml", "command: [no-such-program]")).returncode == 3
    )


def test_a_block_is_weighed_as_scipy_would():
    def likelihood(odds):
        return nchypergeom_fisher(18, 8, 7, odds).pmf(5)

    bets = {2.5: 0.2, 6: 0.2, 20: 0.2, 1000: 0.4}
    expected = sum(stake * likelihood(odds) for odds, stake in bets.items()) / likelihood(1)
    assert Contrast().after(Sample(5, 8), Sample(2, 10)).evidence == pytest.approx(expected)


def test_looking_after_every_block_keeps_the_error_rate_while_the_rate_drifts():
    draw = random.Random(0)

    def is_fooled():
        contrast = Contrast()
        for _ in range(12):
            rate = draw.random()
            blocks = [Sample(sum(draw.random() < rate for _ in range(6)), 6) for _ in "ab"]
            if (contrast := contrast.after(*blocks)).evidence >= 10:
                return True
        return False

    assert 0 < sum(is_fooled() for _ in range(600)) < 60


def test_the_shares_of_error_add_up():
    assert 0.0199 < sum(share_of_error(0.02, number) for number in range(1, 5000)) <= 0.02


@pytest.mark.parametrize("rates", [(0.5, 0.2), (0.1, 0.0)])
def test_the_attempts_that_would_settle_it_do_so_about_four_times_in_five(rates):
    draw, count = random.Random(0), attempts_to_tell_apart(*rates, 0.025)

    def settled():
        failures = [sum(draw.random() < rate for _ in range(count)) for rate in rates]
        return fisher_exact([[f, count - f] for f in failures], "greater").pvalue < 0.025

    assert 150 <= sum(settled() for _ in range(200)) <= 190
