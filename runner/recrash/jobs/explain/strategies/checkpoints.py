"""Names the write that, if it is cut short, keeps a job from starting again."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.factors.training import PREEMPTION
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.follow import cause_of
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Sighting
from recrash.model.explanation import Cause, Proof
from recrash.model.patterns import regex

_LOADS_A_CHECKPOINT = regex(r"/(torch/serialization\.py|keras/.*saving|h5py/|numpy/lib/_?npyio)")
_MOST_TRIES = 12


def fails_to_load(case: Case) -> bool:
    """Tell whether the followed failure comes as a framework reads a saved file."""
    stack = case.crash.python_stack if case.crash else ()
    return any(_LOADS_A_CHECKPOINT.search(frame.file or "") for frame in stack)


def cut_writes(case: Case) -> Iterator[Hypothesis]:
    """Yield inquiries into whether a write that is cut short causes the failure.

    Many sound programs would fail after a kill in mid-write. So that is tried only if the failure
    comes in loading a file, or --factor asks for it.
    """
    is_asked_for = not case.open_factors  # as --factor has left out every other
    if fails_to_load(case) and any(_cut(trial) for trial in _failures(case)):
        yield Inquiry("checking the write that was cut short", 0, partial(_observe, case))
    if fails_to_load(case) or is_asked_for:
        yield Inquiry("stopping it in the middle of a write", 0, partial(_provoke, case))


def _cut(trial: Trial) -> Sighting | None:
    return next(iter(trial.seen("cut short")), None)


def _failures(case: Case) -> list[Trial]:
    trials = dict.fromkeys((*case.first_trials, *case.baseline))
    return [trial for trial in trials if trial.failure in case.followed]


def _observe(case: Case) -> None:
    """Add a finding if, in every failure, one of the job's processes was stopped at one write."""
    tries = [case.base] * _MOST_TRIES
    case.experiment.run(tries, fresh=True, until=lambda _: len(_failures(case)) > 1)
    seen = [_cut(trial) for trial in _failures(case)]
    if not (seen[1:] and seen[0] and all(each and each.place == seen[0].place for each in seen)):
        return
    cause = Cause(
        factor=PREEMPTION.name,
        provoking=None,
        calming=None,
        beside={},
        hides_only=False,
        evidence=f"in {len(seen)}/{len(seen)} failures, a process had been stopped here with"
        f" {seen[0].value} open for writing",
        meaning=PREEMPTION.meaning,
        advice=PREEMPTION.advice,
        places=(replace(seen[0].place, role="change"),),
        proof=Proof.OBSERVED,
    )
    case.add_finding(Finding(cause, case.followed))


def _provoke(case: Case) -> None:
    """Kill an earlier execution in each of its first writes, until one fails the next start."""
    experiment, survived = case.experiment, 0
    for number in PREEMPTION.tries:
        stopped = case.guess(PREEMPTION, number)
        (trial,) = experiment.at_least(stopped, 1, fresh=True)[:1]
        if not (cut := _cut(trial)):
            break
        survived += trial.passed
        crash = trial.attempt.crash
        # A file that is empty and one that is half written fail in different words.
        loads = crash and any(_LOADS_A_CHECKPOINT.search(f.file or "") for f in crash.python_stack)
        if not trial.failure or (case.is_known and not loads):
            continue
        symptoms = frozenset([trial.failure])
        if counts := compare(experiment, stopped, case.base, case.shows(symptoms)):
            cause = cause_of(case, PREEMPTION, (stopped, case.base), counts)
            cause = replace(cause, places=(replace(cut.place, role="change"),))
            return case.add_finding(Finding(cause, symptoms, stopped, case.base, recipe=stopped))
    if survived:
        case.note(
            f"It started again after being killed in {survived} of its writes, one at a time."
        )
    return None
