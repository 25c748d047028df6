"""Searches the patched program for the same kind of failure, with stronger settings."""

import itertools
from collections.abc import Iterator
from random import Random
from typing import TypeVar

from recrash.factors import BY_NAME, TEST_ORDER, Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Guess
from recrash.jobs.explain.engine.survey import survey_of, surveyed
from recrash.jobs.explain.engine.treatment import Edit, Treatment
from recrash.jobs.explain.strategies import pauses, stalls, stray_warnings

T = TypeVar("T")

_OF_TIMING = ("pause", "clock_delay", "time_scale", "thread_switching", "cpu_load")
_STRONGER = 2  # times the length of the pause that the recipe has
_MOST_GUESSES, _DRAWS = 24, 150


def stronger_guesses(case: Case, failing: Treatment, edit: Edit) -> list[Treatment]:
    """Return treatments for the patched program, the likeliest to fail it first."""
    patched = failing.edited(edit)
    changed = [BY_NAME[name] for name in case.changes(failing)]
    if not changed or any(factor.name in _OF_TIMING for factor in changed):
        return list(itertools.islice(_timing_guesses(case, patched), _MOST_GUESSES))
    return list(_interleaved(*(_other_settings(case, patched, factor) for factor in changed)))


def _timing_guesses(case: Case, patched: Treatment) -> Iterator[Treatment]:
    """Return longer stalls at the patched program's lines, and pauses where it shares state."""
    experiment, before = case.experiment, patched.pause.milliseconds if patched.pause else 0
    anew = Case(experiment, case.base.edited(patched.edit))
    anew.survey = survey_of(experiment.run([surveyed(anew.base)], fresh=True))
    length = max(stalls.ORDINARY, _STRONGER * before)
    hypotheses = _interleaved(
        stalls.stalls_of(anew, (length,)), pauses.at_suspects(anew), pauses.at_single_lines(anew)
    )
    return iter(dict.fromkeys(h.treatment for h in hypotheses if isinstance(h, Guess)))


def _other_settings(case: Case, patched: Treatment, factor: Factor) -> Iterator[Treatment]:
    if factor is TEST_ORDER:
        *earlier, test = patched.order
        orders = [(*earlier, *earlier, test)]
        # A test that also breaks itself has a second cause, which this patch is not for.
        twice = case.experiment.at_least(case.guess(factor, (test, test)), 1)
        orders += [(test, *earlier, test)] * (twice[0].passed or test in earlier)
        return (patched.setting(factor, order) for order in orders)
    if str(patched.get(factor)).startswith(stray_warnings.STRAY):
        return iter(stray_warnings.at_each_line(case, patched))
    random = Random(1)
    draws = min(_DRAWS, 20 * max(1, case.experiment.affordable(patched, _DRAWS)))
    drawn = [factor.draw(random) for _ in range(draws) if factor.draw]
    settings = (*factor.tries, *filter(None, [factor.harshest]), *drawn)
    return (patched.setting(factor, s) for s in settings if case.can_try({factor.name: s}))


def _interleaved(*iterators: Iterator[T]) -> Iterator[T]:
    rounds = itertools.zip_longest(*iterators)
    return (each for one_round in rounds for each in one_round if each is not None)
