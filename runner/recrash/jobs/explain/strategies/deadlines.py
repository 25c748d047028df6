"""Finds out whether a program fails when its clock shows a little more time to have passed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from recrash.factors import CLOCK_DELAY
from recrash.factors.delays import HIDDEN, MOST_DELAYS, once
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment

_LENGTHS = ("250ms", "125ms", "60ms", "15ms")
_LONGER = ("1000ms", "3000ms")  # only for a failure that is known to happen
_VISITS = 3  # of each line, at which the hook can wait


def single_delays(case: Case) -> Iterator[Hypothesis]:
    """Yields a delay before one reading of the clock, for each reading in turn.

    A machine stalls once. Delays that add up would be blamed at a fraction of their length.
    """
    seen = _VISITS * len(case.survey.places(Use.TIMER))
    readings = min(seen, MOST_DELAYS) if case.survey.is_complete else MOST_DELAYS
    for length in (_LENGTHS[0], *_LONGER * case.is_known):
        # A delay before the first reading is measured by nothing, unless a library read before.
        for reading in (*range(2, readings + 1), 1):
            yield Guess(case.guess(CLOCK_DELAY, once(length, reading)))


def shortest_delay(case: Case, lead: Lead) -> Lead | None:
    """Narrows a lead to its shortest failing delay. Its opposite is that delay, hidden.

    Threads take the same turns under both, so a race is not taken for a deadline.
    """
    length, *_, reading = str(lead.treatment.get(CLOCK_DELAY)).split()

    def delayed(each: str, hidden: str = "") -> Lead:
        setting = once(each, int(reading)) + hidden
        return replace(lead, treatment=lead.treatment.setting(CLOCK_DELAY, setting))

    if not lead.provokes or leads.is_steady(case, delayed(length, HIDDEN)):
        return None
    if length == _LENGTHS[0]:
        *_, length = length, *takewhile(lambda n: leads.is_steady(case, delayed(n)), _LENGTHS[1:])
    # The longest delay fails many a sound test.
    is_vague = length == _LENGTHS[0] and not case.is_known
    standing = Standing.VAGUE if is_vague else Standing.FINAL
    return replace(delayed(length), opposite=delayed(length, HIDDEN).treatment, standing=standing)


def is_a_deadline(case: Case, symptoms: frozenset[str], milliseconds: int) -> bool:
    """Whether delays of this length bring these failures on, and only if the clocks show them."""
    if not case.survey.may(Use.TIMER) or CLOCK_DELAY.name in case.experiment.repro.factors:
        return False
    shown, hidden = (case.guess(CLOCK_DELAY, f"{milliseconds}ms{how}") for how in ("", HIDDEN))
    case.dead_ends.update((shown, hidden))

    def always_fails(treatment: Treatment) -> bool:
        made = (case.experiment.at_least(treatment, times) for times in (1, 2))
        return all(all(map(case.shows(symptoms), trials)) for trials in made)

    is_rare = case.usual(symptoms).share < 2 * leads.RARELY
    return is_rare and always_fails(shown) and not always_fails(hidden)
