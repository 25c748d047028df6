"""Keeps clashes between explain's own attempts, as at a fixed port, from counting as failures."""

from collections.abc import Iterable

from recrash.campaign.interference import clash_note, clashes_among, looks_like_contention
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Attempt
from recrash.model.crash import Signature

_SHARE = 0.3  # of the time that is left, for lone attempts


def clashes(
    experiment: Experiment, treatment: Treatment, made: Iterable[Attempt]
) -> list[Signature]:
    """Return the failures that come only when attempts overlap.

    If there are any, the experiment makes its later attempts one at a time.
    """

    def make_alone() -> list[Attempt]:
        return [trial.attempt for trial in experiment.alone(treatment)]

    found: list[Signature] = []
    with experiment.budget.share(_SHARE):
        found = clashes_among(made, experiment.jobs, make_alone)
    experiment.is_apart |= bool(found)
    return found


def set_apart_if_clashing(case: Case) -> None:
    """Drop the baseline's failures that only overlapping attempts have, if attempts may clash."""
    made = [trial.attempt for trial in case.baseline]
    made += [t.attempt for t in case.samples if t not in case.trials and not t.attempt.overlapped]
    is_hinted = any(looks_like_contention(attempt.crash) for attempt in made)
    may_clash = is_hinted or case.survey.may(Use.SHARED, Use.PROCESSES)
    if may_clash and (found := clashes(case.experiment, case.base, made)):
        case.forget([signature.id for signature in found])
        case.note(clash_note(found))
