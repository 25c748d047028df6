"""Names the fork that left a library's threads behind."""

from collections.abc import Iterator
from functools import partial

from recrash.capture.forks import lost_threads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.model.attempt import Attempt, Place
from recrash.model.crash import PythonFrame
from recrash.model.explanation import Cause, Proof
from recrash.workspace.paths import from_folder

_MOST_TRIES = 6


def has_lost_threads(case: Case) -> bool:
    return any(lost_threads(case.examples[id].threads) for id in case.followed)


def forks_without_threads(case: Case) -> Iterator[Hypothesis]:
    if has_lost_threads(case):
        yield Inquiry(
            "checking that a fork waits for its parent's threads", 0, partial(_find, case)
        )


def _find(case: Case) -> None:
    def hangs() -> list[Attempt]:
        trials = dict.fromkeys((*case.first_trials, *case.baseline))
        return [trial.attempt for trial in trials if lost_threads(trial.attempt.threads)]

    case.experiment.run([case.base] * _MOST_TRIES, fresh=True, until=lambda _: len(hangs()) > 1)
    seen = [lost for attempt in hangs() if (lost := lost_threads(attempt.threads))]
    if len(seen) < 2 or seen[0].fork != seen[1].fork:
        return

    def place(frame: PythonFrame, role: str) -> Place:
        sources = (attempt.source_at(frame.file, frame.line) for attempt in hangs())
        file = from_folder(frame.file or "", case.experiment.repro.cwd)
        return Place(file, frame.line, frame.function, next(filter(None, sources), None), role)

    library, fork, wait = seen[0]
    cause = Cause(
        factor="fork",
        provoking=None,
        calming=None,
        beside={},
        hides_only=False,
        evidence=f"the child waits in {library}, and lacks threads that its parent has there",
        meaning="it forks after a library has started threads, which the child does not get",
        advice='Start the processes with multiprocessing\'s "spawn" method, or before that work.',
        places=(place(fork, "change"), *([place(wait, "assertion")] if wait else [])),
        proof=Proof.OBSERVED,
    )
    ids = (attempt.signature.id for attempt in hangs() if attempt.signature)
    case.add_finding(Finding(cause, case.followed | frozenset(ids)))
