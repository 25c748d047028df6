"""Finds out whether a program fails when its clock shows a little more time to have passed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from recrash.factors import CLOCK_DELAY, PAUSE
from recrash.factors.delays import HIDDEN, MOST_DELAYS, once
from recrash.factors.pauses import Pause, Way
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding, Lead, Standing
from recrash.jobs.explain.engine.limits import delay_of
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.strategies import waits
from recrash.jobs.explain.strategies.sites import with_place
from recrash.jobs.explain.strategies.stalls import ORDINARY
from recrash.model.explanation import Cause, CauseKind

_LENGTHS = ("250ms", "125ms", "60ms", "15ms")
_LONGER = ("1000ms", "3000ms")  # only for a failure that is known to happen
_VISITS = 3  # of each line, at which the hook can wait


def single_delays(case: Case) -> Iterator[Hypothesis]:
    """Yield a delay before one reading of the clock, for each reading in turn.

    A real machine stalls once. With several delays that add up, the length that is blamed would be
    only a fraction of what the failure needs.
    """
    seen = _VISITS * len(case.survey.places(Use.TIMER))
    readings = min(seen, MOST_DELAYS) if case.survey.is_complete else MOST_DELAYS
    for length in (_LENGTHS[0], f"{ORDINARY}ms", *_LONGER * case.is_known):
        # A delay before the first reading is measured by nothing, unless a library read before.
        for reading in (*range(2, readings + 1), 1):
            if not any(_has_ended_before(case, each) for each in range(2, reading + 1)):
                yield Guess(case.guess(CLOCK_DELAY, once(length, reading)))


def _has_ended_before(case: Case, reading: int) -> bool:
    """Tell whether an attempt passed too quickly to have reached the delay at this reading."""
    treatment = case.guess(CLOCK_DELAY, once(_LENGTHS[0], reading))
    made = case.experiment.trials_of(treatment)
    return any(t.passed and 0 < t.attempt.seconds < delay_of(treatment) for t in made)


def shortest_delay(case: Case, lead: Lead) -> Lead | None:
    """Narrow a lead to its shortest failing delay, with that delay hidden as its control.

    Threads take the same turns under both, so a race is not taken for a deadline.
    """
    length, *_, reading = str(lead.treatment.get(CLOCK_DELAY)).split()

    def delayed(each: str, hidden: str = "") -> Lead:
        setting = once(each, int(reading)) + hidden
        return replace(lead, treatment=lead.treatment.setting(CLOCK_DELAY, setting))

    if not lead.provokes or leads.is_steady(case, delayed(length, HIDDEN)):
        case.news += 1  # for `stalls_at_readings`
        return None
    if length == _LENGTHS[0]:
        *_, length = length, *takewhile(lambda n: leads.is_steady(case, delayed(n)), _LENGTHS[1:])
    # Many a test fails under a long delay, and is flaky for another reason.
    is_vague = length not in _LENGTHS[1:] and not case.is_known
    standing = Standing.VAGUE if is_vague else Standing.FINAL
    lead = replace(delayed(length), opposite=delayed(length, HIDDEN).treatment, standing=standing)
    return waits.with_guessed_remedy(case, lead)


def stalls_at_readings(case: Case) -> Iterator[Hypothesis]:
    """Yield a stall at each line where a hidden `clock_delay` has failed the program.

    No clock shows a hidden delay, so it only changed who came first, which a pause can explain.
    """
    for trial in list(case.trials):
        setting = str(trial.treatment.get(CLOCK_DELAY))
        for each in trial.seen("delayed") if trial.failure and setting.endswith(HIDDEN) else ():
            stall = Pause((each.site,), Way.STALL, _milliseconds(setting), first_visit=each.amount)
            yield Guess(case.guess(PAUSE, stall.entries))


def _milliseconds(setting: object) -> int:
    return int(str(setting).partition("ms")[0])


def with_limit(case: Case, finding: Finding) -> Cause:
    """Return the cause with the line that sets the limit, or else the check or the reading."""
    length = _milliseconds(finding.cause.provoking and finding.cause.provoking.setting)
    meaning, advice = waits.WORDS[CauseKind.DEADLINE]
    cause = replace(finding.cause, kind=CauseKind.DEADLINE, meaning=meaning, advice=advice)
    if not finding.remedy:
        reading = with_place(case, finding).places
        # A test is mended at its check, and the reading is only evidence.
        evidence = [replace(p, role="paused" if p.role == "change" else p.role) for p in reading]
        cause = replace(cause, places=tuple(evidence) if Outline(case).is_of_tests else reading)
    return replace(waits.with_remedy(case, replace(finding, cause=cause)), margin=length / 1000)


def why_time_scale_is_not_tried(case: Case) -> str | None:
    """Return why `time_scale` is not to be tried, which is when no failure is known.

    Files, servers and compiled code keep the real time, which could make up a new failure.
    """
    return None if case.is_known else "it is only for a failure that is known to happen"
