"""Whether an attempt that was stopped could never have gone on, however long it had been given."""

from recrash.capture.forks import lost_threads
from recrash.model.attempt import Attempt
from recrash.model.crash import Kind


def is_deadlock(attempt: Attempt) -> bool:
    """Tell whether an attempt timed out in a known kind of deadlock.

    That is a fork that waits for its parent's threads, or ranks that wait for each other. A rank
    has a count of collectives only once that count has stood still.
    """
    if not attempt.crash or attempt.crash.kind is not Kind.TIMEOUT:
        return False
    ranks = attempt.crash.ranks
    all_wait = all(each.collective and each.collectives is not None for each in ranks)
    differ = len({(each.collective, each.collectives) for each in ranks}) > 1
    return (all_wait and differ) or bool(lost_threads(attempt.threads))
