"""Guesses that need no more than a factor's own list of settings, and mixes of those."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from recrash.factors import Factor, surroundings_for
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.exclusion import Exclusion
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis, Inquiry

# Tries of each setting. A known failure may only get likelier or rarer, which takes more to see.
_ROUNDS_IF_KNOWN, _ROUNDS = 8, 2
_MIXES_BETWEEN_LOOKS = 20
_SHARE_OF_A_MIX = 0.6  # more finds pairs sooner, and fewer lets one setting hide another less often
_LEAD_P_VALUE = 0.001  # low, because about 50 settings are looked at each time


def may_fail_by_itself(case: Case) -> bool:
    """Tell whether guesses of several kinds have failed, though the baseline has not yet.

    Two kinds are enough if each has also passed.
    """
    if case.is_known:
        return False
    failed = {trial.treatment for trial in case.trials if trial.failure}
    unsteady = {trial.treatment for trial in case.trials if trial.passed} & failed
    kinds = [len({tuple(each.settings) for each in group}) for group in (failed, unsteady)]
    return kinds[0] > 2 or kinds[1] > 1


def unchanged(case: Case) -> Iterator[Hypothesis]:
    """Yield more of the baseline, in which hash seeds, addresses and timing vary by themselves."""
    for times in itertools.count(1):
        if times > 3 * _ROUNDS_IF_KNOWN and case.tally(case.base).is_steady:
            return
        yield Guess(case.base, times)


def seeds_of_failures(case: Case) -> Iterator[Hypothesis]:
    """Yield guesses with the seeds that failed attempts had, which beat any new draw."""
    for trial in sorted(case.samples, key=lambda each: each.failure not in case.followed):
        seeds = {name: s for name, s in trial.seeds.items() if name in case.open_factors}
        has_passed = any(each.passed for each in case.experiment.trials_of(trial.treatment))
        # While it fails every time, its settings may be enough.
        if seeds and (trial.treatment.is_plain or has_passed):
            alone = [{name: seed} for name, seed in seeds.items()] * trial.treatment.is_plain
            yield from (Guess(case.base.plus(each)) for each in alone)
            yield Guess(trial.treatment.plus(seeds))


def seeds(factor: Factor) -> Callable[[Case], Iterator[Hypothesis]]:
    """Return a source of guesses that tries one seed of the factor after another."""
    return lambda case: (Guess(case.guess(factor, seed)) for seed in itertools.count(1))


def listed(factor: Factor) -> Callable[[Case], Iterator[Hypothesis]]:
    """Return a source of guesses that tries the listed settings in rounds, with drawn ones too."""

    def hypotheses(case: Case) -> Iterator[Hypothesis]:
        random = Random(0)
        for times in range(1, 1 + (_ROUNDS_IF_KNOWN if case.is_known else _ROUNDS)):
            harshest = [factor.harshest] if factor.harshest and times > 1 else []
            for setting in (*factor.tries, *harshest):
                yield Guess(case.guess(factor, setting), times)
            # Values that vary by themselves are sampled by the baseline, until one is seen to fail.
            if factor.draw and (case.is_known or factor.tries):
                yield from (Guess(case.guess(factor, factor.draw(random))) for _ in range(2))

    return hypotheses


def vague_unless_known(case: Case, lead: Lead) -> Lead:
    """Mark a lead as vague unless a failure is known, so that the search goes on.

    It is for a stress that fails many programs whose flakiness has another cause.
    """
    return lead if case.is_known else replace(lead, standing=Standing.VAGUE)


def mixes(case: Case) -> Iterator[Hypothesis]:
    """Yield many settings at once, for a failure that needs two, and for effects that are weak."""
    random = Random(0)
    factors = [f for f in case.open_factors.values() if _can_be_mixed(f)]
    for number in itertools.count(1) if len(factors) > 1 else ():
        chosen = (f for f in factors if random.random() < _SHARE_OF_A_MIX)
        mix = {
            f.name: random.choice([*f.tries, *([f.draw(random)] if f.draw else [])]) for f in chosen
        }
        masking = [pair for blamed in case.blamed.values() for pair in blamed.items()]
        usable = {n: s for n, s in mix.items() if case.can_try({n: s}) and (n, s) not in masking}
        yield Guess(case.base.plus(usable))
        if not number % _MIXES_BETWEEN_LOOKS:
            yield Inquiry(
                f"comparing the first {number} mixes", 0, lambda: _lead_across_mixes(case)
            )
        if number > 10 * _MIXES_BETWEEN_LOOKS:
            return


def _can_be_mixed(factor: Factor) -> bool:
    asked = [surroundings_for({factor.name: setting}) for setting in factor.tries]
    is_costly = any(each.alone or each.rehearsals for each in asked)
    return bool(factor.tries or factor.draw) and not (is_costly or factor.fragile)


def _lead_across_mixes(case: Case) -> Iterator[Lead]:
    """Yield a lead for the setting that goes most with failures, or passes, across many mixes."""
    factors = [f for f in case.open_factors.values() if f.name not in case.doubtful]
    if lean := Exclusion(case).best_lead(factors, _LEAD_P_VALUE):
        high, low = (s.failures / s.attempts for s in (lean.with_setting, lean.without))
        treatment = case.base.plus({lean.factor: lean.with_setting.setting or 0})
        yield Lead(treatment, case.followed, provokes=high > low)
