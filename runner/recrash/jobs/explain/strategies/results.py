"""Finds why results differ: the factors to pin for attempts to agree, and their lines."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from recrash.factors import FACTORS, HASH_SEED, RANDOM_SEED, Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.follow import cause_of
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.strategies.operations import with_first_operation
from recrash.jobs.explain.strategies.sites import differs_from, locate

_BY_CHANCE = 0.05  # that attempts agree as often as is asked, if the pins do nothing
_PINNING = "pinning what varies, until the results agree"
_MORE_SURELY = f"{_PINNING}, more surely"
_MOST_TO_AGREE, _IF_CHEAP = 40, 8  # attempts
_MOST_NUMBERS = 10_000  # of a result, that are looked through for NaN


def pins(case: Case) -> Iterator[Hypothesis]:
    """Yield two searches for the factors to pin for results to agree.

    The second asks for stronger evidence of agreement, in case the first was misled by chance.
    """
    for care in (1, 3):
        yield Inquiry(_MORE_SURELY if care > 1 else _PINNING, 0, partial(_search, case, care))
    pinned = [
        f.name
        for f in _pinnable(case)
        if any(t.treatment.get(f) for t in case.trials if not t.error)
    ]
    if pinned and not case.findings:
        case.note(f"Pinning {', '.join(pinned)} was not shown to make them agree.")


def _search(case: Case, care: int) -> None:
    experiment = case.experiment
    experiment.forks_with_variables = True
    experiment.may_fork &= care == 1
    enough = next((each for each in _candidates(case) if _agree(case, each, care)), None)
    if not enough:
        case.dead_ends.add(_MORE_SURELY)
        return
    for factor in enough[:-1]:
        fewer = [each for each in enough if each is not factor]
        enough = fewer if _agree(case, fewer, care) else enough
    for factor in enough:
        if finding := _confirmed(case, factor, _pinned(case, enough)):
            case.add_finding(finding)
            experiment.budget.extend()
    for finding in list(case.findings.values()):
        case.add_finding(with_first_operation(case, finding))


def _pinnable(case: Case) -> list[Factor]:
    """Return the factors that can be pinned, the broad ones last, as they hide exact causes."""
    factors = (f for f in FACTORS if f.pin and f.name in case.open_factors)
    return sorted(
        factors,
        key=lambda f: (
            bool(f.pin and f.pin.is_last_resort),
            f is not RANDOM_SEED,
            bool(f.vaguer_than),
            bool(f.tries),
        ),
    )


def _candidates(case: Case) -> Iterator[list[Factor]]:
    """Yield sets of pins: ever more of the usual ones, then each last resort too, then all."""
    factors = _pinnable(case)
    usual = [each for each in factors if each.pin and not each.pin.is_last_resort]
    yield from (usual[:count] for count in range(1, len(usual) + 1))
    yield from ([*usual, each] for each in factors if each not in usual)
    trials = {
        each.name: case.experiment.trials_of(_pinned(case, [*usual, each])) for each in factors
    }
    yield [each for each in factors if not all(trial.error for trial in trials[each.name])]


def _pinned(case: Case, factors: Sequence[Factor]) -> Treatment:
    return case.base.plus({each.name: each.pin.setting for each in factors if each.pin})


def _agree(case: Case, factors: Sequence[Factor], care: int) -> bool:
    """Tell whether more attempts agree under these pins than chance would explain."""
    experiment, treatment = case.experiment, _pinned(case, factors)
    experiment.say(f"pinning {', '.join(each.name for each in factors)}")
    natural = [trial.result for trial in case.baseline if trial.result is not None]
    pairs = list(itertools.combinations(natural[:_MOST_TO_AGREE], 2))
    alike = sum(one == other for one, other in pairs) / len(pairs)
    wanted = 1 + care * (math.ceil(math.log(_BY_CHANCE) / math.log(alike)) if 0 < alike < 1 else 1)
    wanted = min(wanted, _MOST_TO_AGREE)

    def is_unanimous(_: object = None) -> bool:
        results = {trial.result for trial in experiment.trials_of(treatment)}
        return len(results) < 2 and None not in results

    def lacking() -> int:
        """Return how many more attempts must agree.

        Forks of one parent share a hash seed, so they count as one unless that is pinned.
        """
        made = experiment.trials_of(treatment)
        seeds = {t.attempt.hash_seed if t.attempt.warm else id(t) for t in made}
        return wanted - (len(made) if HASH_SEED in factors else len(seeds))

    for fresh in (False, True):
        experiment.run([treatment] * lacking(), fresh, until=lambda _: not is_unanimous())
        if is_unanimous():
            more = experiment.affordable(treatment, _IF_CHEAP) - len(
                experiment.trials_of(treatment)
            )
            experiment.run([treatment] * more, until=lambda _: not is_unanimous())
    trials = experiment.trials_of(treatment)
    if not (trials and is_unanimous()):
        return False
    # A pin that turns every result into NaN makes them agree, and explains nothing.
    return _nans(case, trials[0].result or 0) <= min(_nans(case, each) for each in natural)


def _nans(case: Case, result: int) -> int:
    numbers = memoryview(case.experiment.results.groups[result].result.numbers or b"").cast("d")
    return sum(map(math.isnan, numbers[:_MOST_NUMBERS]))


def _confirmed(case: Case, factor: Factor, pinned: Treatment) -> Finding | None:
    """Confirm that results differ unless this factor is pinned, and return the finding.

    Where its line can be found, one comparison shows both the factor and the line.
    """
    experiment, free, pin = case.experiment, pinned.setting(factor, None), factor.pin
    assert pin
    other = next((each for each in factor.tries if each != pin.setting), 2)
    varied = pinned if factor.draw and not factor.tries else pinned.setting(factor, other)
    located = locate(case, factor, varied, pin.setting, None) if factor.site else None
    experiment.say(f"confirming {factor.name} on fresh attempts")
    counts = located.confirm(case) if located else None
    pinned_phrase = factor.phrase(pin.setting)
    how = f"with that {factor.site} held still", "with it varied"
    if not counts or counts.low.failures:
        located, how = None, (f"with {pinned_phrase}", "without")
        reference = experiment.trials_of(pinned)[0]
        counts = compare(experiment, free, pinned, differs_from(reference))
        if (
            not counts
            or counts.low.failures
            or len({t.result for t in experiment.trials_of(free)}) < 2
        ):
            return None
    low, high = (f"{each.failures}/{each.attempts}" for each in (counts.low, counts.high))
    cause = replace(
        cause_of(case, factor, (free, pinned), counts),
        evidence=f"differs {low} {how[0]}, {high} {how[1]}",
        meaning=pin.meaning,
        advice=pin.advice,
    )
    return Finding(located.added_to(cause) if located else cause, case.followed, free, pinned)
