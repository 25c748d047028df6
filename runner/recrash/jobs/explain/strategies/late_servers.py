"""Finds out whether a program fails when a server on this machine answers late."""

from collections.abc import Iterator
from dataclasses import replace

from recrash.factors.servers import LATE_SERVER, at_answer
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis
from recrash.jobs.explain.strategies.stalls import ORDINARY, SHORT
from recrash.jobs.explain.strategies.waits import with_guessed_remedy

_MOST_ANSWERS = 8


def late_answers(case: Case) -> Iterator[Hypothesis]:
    """Yield a delay of each answer in turn, as long as the stalls of a busy machine."""
    for length in (SHORT, ORDINARY):
        for number in range(1, _MOST_ANSWERS + 1):
            yield Guess(case.guess(LATE_SERVER, at_answer(length, number)))


def reaches_a_shared_server(case: Case) -> bool:
    """Tell whether the program has reached a server that it did not start, and no stall holds."""
    return any(trial.attempt.contacts for trial in case.first_trials)


def with_limit(case: Case, lead: Lead) -> Lead:
    """Return the lead with the limit or the sleep to change. Without one, the search goes on."""
    return with_guessed_remedy(case, replace(lead, standing=Standing.VAGUE))
