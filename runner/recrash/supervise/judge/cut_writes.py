"""The writes that were under way when a process was stopped."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.attempt import STOPPED_IN_A_WRITE, Attempt, Outcome, Place, Sighting
from recrash.model.crash import Crash, Kind
from recrash.supervise.judge.excerpts import excerpts_of
from recrash.supervise.observe.steps import Steps
from recrash.workspace.paths import from_folder, own_frames

_KIND = "cut short"  # as the hook `preemption` reports it too


def cut_writes(steps: Steps) -> Iterator[Sighting]:
    """Yield the line that each process was at when a signal ended it with a file half written."""
    for death in steps.stopped_writers:
        stack = tuple(filter(steps.place.is_repro_frame, own_frames(death.stacks.python)))
        for frame in map(steps.place.shorten_frame, stack[:1]):
            excerpts = excerpts_of(Crash(Kind.SIGNAL, python_stack=(frame,)), steps.place)
            source = next((each.text for each in excerpts), None)
            file = from_folder(frame.file or "", steps.place.cwd)
            written = ", ".join(from_folder(path, steps.place.cwd) for path in death.writing)
            yield Sighting(
                _KIND, Place(file, frame.line, frame.function, source), "", value=written
            )


def with_cut_writes(attempt: Attempt, sightings: Sequence[Sighting]) -> Attempt:
    """Add the writes that were cut short to an attempt, with notes unless it passed."""
    cut = [each for each in sightings if each.kind == _KIND]
    notes = [
        f"{STOPPED_IN_A_WRITE}{os.path.basename(each.place.file)}:{each.place.line},"
        f" with {each.value} open for writing"
        for each in (cut if attempt.outcome is not Outcome.PASSED else ())
    ]
    return replace(attempt, sightings=(*attempt.sightings, *cut), notes=(*attempt.notes, *notes))
