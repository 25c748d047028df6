"""Finds where a failing attempt first parts from those that pass. That is a suspect, no more."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Sighting
from recrash.model.explanation import Suspect

_PASSES, _MOST_ATTEMPTS = 3, 40


def first_difference(case: Case) -> Iterator[Hypothesis]:
    usual = case.tally(case.base)
    if case.survey.loads_hooks and usual.failures and not usual.is_steady:
        attempts = min(_MOST_ATTEMPTS, _PASSES / min(usual.share, 1 - usual.share))
        cost = attempts * case.experiment.cost(case.base, fresh=True)
        yield Inquiry("comparing a failing attempt with passing ones", cost, partial(_look, case))


def _look(case: Case) -> None:
    traced, shows = case.base.watching(steps=True), case.shows(case.followed)

    def has_enough(made: list[Trial]) -> bool:
        return any(map(shows, made)) and sum(trial.passed for trial in made) >= _PASSES

    made = case.experiment.run([traced] * _MOST_ATTEMPTS, fresh=True, until=has_enough)
    if has_enough(made):
        failing = [_steps(trial) for trial in made if shows(trial)]
        case.suspect = _parting(failing, [_steps(trial) for trial in made if trial.passed])


def _steps(trial: Trial) -> list[Sighting]:
    return [each for each in trial.attempt.sightings if each.kind in ("step", "value")]


def _parting(failing: list[list[Sighting]], passing: list[list[Sighting]]) -> Suspect | None:
    """Return the first step on which all passes agree, and from which every failure differs."""
    runs, line = [*failing, *passing], None
    for steps in zip(*runs, strict=False):
        said = [(each.kind, each.site, each.value) for each in steps]
        in_failures, in_passes = set(said[: len(failing)]), set(said[len(failing) :])
        if len(in_passes) == 1 and in_passes.isdisjoint(in_failures):
            is_a_value = said[0][:2] == said[-1][:2]
            place = steps[0].place if is_a_value or not line else line.place
            return Suspect(replace(place, role="suspect"), _words(steps[0]), _words(steps[-1]))
        if len({each[:2] for each in said}) > 1:
            return None  # they have parted in a way that does not go with the outcome
        line = steps[0]
    return None


def _words(step: Sighting) -> str:
    return step.value or f"line {step.place.line} came next"
