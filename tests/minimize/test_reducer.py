"""The passes and the search, with drafts run in this process under seeded luck."""

import contextlib
import io
import random
import runpy
import textwrap
from pathlib import Path

import pytest

from recrash.jobs.minimize import passes
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.reducer import Reducer
from recrash.stats.decay import DecayTest

INPUTS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "minimize_inputs.py"))


class Simulated:
    width = 1
    failing_statement = None

    def __init__(self, rate_of, reference, seed=0):
        self.rate_of, self.reference, self.draw = rate_of, reference, random.Random(seed)

    def confirms(self, draft, standard):
        rate, failures, attempts = self.rate_of(draft), 0, 0
        while (verdict := standard.verdict(self.reference, failures, attempts)) is None:
            failures, attempts = failures + (self.draw.random() < rate), attempts + 1
        return verdict

    def keeps(self, drafts, standard):
        return [self.confirms(draft, standard) for draft in drafts]

    def remeasure_input(self):
        pass


def calls_boom(draft):
    """Whether it calls boom(7)."""
    given = []
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        exec(draft.source, {"boom": lambda *values, **named: given.extend(values)})
    return float(7 in given)


def reduced(source, rate_of=calls_boom, reference=0.99, seed=0, **settings):
    original = Draft(textwrap.dedent(source).lstrip("\n"), **settings)
    reducer = Reducer(original, Simulated(rate_of, reference, seed))
    reducer.run()
    return reducer.trail[-1]


@pytest.mark.parametrize(
    "source",
    [
        "import os, sys  # why\ndef unused(): pass\nx = 1\nboom(7)\nprint(x)",
        "if False:\n    pass\nelif 1:\n    boom(7)\nelse:\n    pass",
        "try:\n    1 / 0\nexcept ZeroDivisionError:\n    boom(7)\nfinally:\n    pass",
        "a, b = 1, 7\nboom(b)",
        "for n in [1, 2, 7, 4]:\n    boom(n)",
        "import io\nwith io.StringIO() as file:\n    result: int = boom(1, 7, 3, loud=True)",
        "def f(a, b: int = 7, *, c=2) -> None:\n    return boom(b)\nprint(f(1))",
        "def g(x):\n    boom(x)\ndef f(y):\n    g(y)\nf(7)",
        "class A:\n    def __init__(self):\n        self.n = 1\n    def go(self, n):\n"
        "        boom(n)\nA().go(7)",
        "import functools\n@functools.cache\ndef f():\n    boom(0 + int(7))\nf()",
        "match 1:\n    case 0:\n        pass\n    case _:\n        boom(7 if True else 8)",
    ],
)
def test_each_kind_of_syntax_is_cut_down(source):
    assert reduced(source).source == "boom(7)\n"


def test_a_dict_keeps_its_keys_with_their_values():
    assert reduced("boom({'a': 1, 'b': 7, 'c': 3}['b'])").source == "boom({'b': 7}['b'])\n"


def test_a_bug_that_needs_a_comment_keeps_the_layout():
    source = "a = 1\nb = (\n  2)\nboom( 7 )  # needed\n"
    assert reduced(source, lambda d: "# needed" in d.source).source == "boom( 7 )  # needed\n"


def test_settings_are_cut_after_the_script():
    def rate_of(draft):
        flags = " ".join(draft.args)
        is_valid = ("--size" in flags) == ("3" in flags) and "--mode x" in flags
        return is_valid and ("B", "2") in draft.env and "b" in draft.packages and calls_boom(draft)

    env, args = (("A", "1"), ("B", "2")), ("--size", "3", "--mode", "x", "-v")
    best = reduced("x = 1\nboom(7)", rate_of, env=env, args=args, packages=("a", "b", "c"))
    assert best == Draft("boom(7)\n", (("B", "2"),), ("--mode", "x"), ("b",))


def test_the_rate_does_not_decay_one_small_step_at_a_time():
    source = "".join(f"trigger_{number}()\nfiller_{number}()\n" for number in range(6))

    def rate_of(draft):
        return draft.source.count("trigger") / 10

    rates = [rate_of(reduced(source, rate_of, 0.6, seed)) for seed in range(20)]
    assert min(rates) >= 0.3
    assert sum(rates) / len(rates) >= 0.45


@pytest.mark.parametrize("reduction", passes.PASSES)
def test_every_cut_can_be_made_and_leaves_the_draft_alone(reduction):
    original = Draft(INPUTS["KERAS"])
    count = len(list(reduction(original.open())))
    for number in random.Random(0).sample(range(count), min(count, 8)):
        work = original.open()
        list(reduction(work))[number][1]()
        if draft := work.close():
            assert len(draft.open().origins) == len(draft.origins)
    assert original.source == INPUTS["KERAS"]


@pytest.mark.parametrize("reference", [0.1, 0.5, 0.94])
def test_the_sequential_test_keeps_its_odds(reference):
    standard = DecayTest(decayed=0.6, odds_to_keep=30, odds_to_drop=50)

    def share_kept(rate):
        judge = Simulated(lambda _: rate, reference)
        return sum(judge.confirms(None, standard) for _ in range(500)) / 500

    assert share_kept(reference) >= 0.95
    assert share_kept(0.6 * reference) <= 0.05
