"""Keeps the clashes of explain's own attempts, as at a fixed port, from passing for failures."""

from collections.abc import Iterable

from recrash.campaign.interference import clash_note, clashes_among, speaks_of_a_clash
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
    """The failures among these attempts that need their overlap. Later attempts are then alone."""

    def make_alone() -> list[Attempt]:
        return [trial.attempt for trial in experiment.alone(treatment)]

    found: list[Signature] = []
    with experiment.budget.share(_SHARE):
        found = clashes_among(made, experiment.jobs, make_alone)
    experiment.is_apart |= bool(found)
    return found


def set_apart_if_clashing(case: Case) -> None:
    """Checks the baseline's failures with lone attempts, if the program has something to share."""
    made = [trial.attempt for trial in case.baseline]
    made += [t.attempt for t in case.samples if t not in case.trials and not t.attempt.overlapped]
    is_hinted = any(speaks_of_a_clash(attempt.crash) for attempt in made)
    may_clash = is_hinted or case.survey.may(Use.SHARED, Use.PROCESSES)
    if may_clash and (found := clashes(case.experiment, case.base, made)):
        case.forget([signature.id for signature in found])
        case.note(clash_note(found))
