"""Judges an attempt in which a requested pause was not made."""

from collections.abc import Collection
from dataclasses import replace

from recrash.model.attempt import Attempt, Outcome
from recrash.model.job import Surroundings

_MOST_NAMED = 3  # a longer list is a search, which reaches only some of its lines


def with_missed_pauses(
    attempt: Attempt, asked: Surroundings, seen: Collection[tuple[str, str]]
) -> Attempt:
    """Add a note to a passing attempt for each line at which no pause was made.

    If the line is gone, the attempt becomes an error, since its pass says nothing about the race.
    """
    entries = asked.hooks.get("pause")
    lines = [entry for entry in entries if ":" in entry] if isinstance(entries, tuple) else []
    if attempt.outcome is not Outcome.PASSED or len(lines) > _MOST_NAMED:
        return attempt
    for entry in (entry for entry in lines if (entry, "reached") not in seen):
        name = entry.partition("@")[0]
        if (entry, "gone") in seen and (entry, "found") not in seen:
            reason = (
                f"the line that `pause` names, which was {name}, is gone. To see whether the race"
                " is gone too, run `recrash explain` on the repro without it"
            )
            return replace(attempt, outcome=Outcome.ERROR, reason=reason)
        note = f"no pause was made at {name}: it never ran beside another thread, task or process"
        attempt = replace(attempt, notes=(*attempt.notes, note))
    return attempt
