"""Finds the state through which one test changes another's outcome, and the lines that write it."""

import itertools
import linecache
import os
from collections.abc import Sequence
from dataclasses import replace

from recrash.factors import TEST_ORDER
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.leads import needed_items
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial, count
from recrash.model.attempt import Place
from recrash.model.explanation import Cause
from recrash.model.job import StateProbe
from recrash.workspace.paths import from_folder, own_frames

_MOST_TRIES = 8  # for an attempt in which the order has its effect
_MOST_NEEDED = 4
_TRIED_SINGLY = 8
_MOST_TRACED = 6  # tests: tracing is slow, so of many that each add to the state only the last run


def with_leaked_state(
    case: Case, cause: Cause, order: Treatment, symptoms: frozenset[str], fails: bool
) -> Cause:
    """Return the cause with the state that leaks, and the lines that write it.

    State is named only if restoring it takes the effect away.

    `order` is the one that changes the test's outcome, and `fails` says in which way.
    """
    experiment, folder = case.experiment, case.experiment.repro.cwd
    experiment.say(f"finding what leaks into {order.test}")
    has_effect = (case.shows if fails else case.lacks)(symptoms)
    is_undone = (case.lacks if fails else case.shows)(symptoms)
    # A file that an import makes and a test removes shows only where that test did not run.
    made = [*experiment.fresh_trials_of(order)[:4], *case.baseline[:1]]
    written = (write.path.rstrip("/") for trial in made for write in trial.attempt.writes)
    files = tuple(dict.fromkeys(from_folder(path, folder) for path in written))

    def with_effect(treatment: Treatment) -> Trial | None:
        tries = (trial for _ in range(_MOST_TRIES) for trial in experiment.run([treatment]))
        # One that could not finish under the probe would not the next time.
        return next(filter(has_effect, itertools.takewhile(lambda t: not t.error, tries)), None)

    def restoring(names: frozenset[str]) -> Treatment:
        return replace(order, state=StateProbe(files, restored=tuple(sorted(names))))

    listing = with_effect(replace(order, state=StateProbe(files)))
    changed = [change.name for change in listing.attempt.state_changes] if listing else []
    usual = count(experiment.trials_of(order), is_undone).share
    needed = frozenset(changed) if len(changed) == 1 else None
    # To put everything back can break the test in another way, so parts are tried too.
    for names in [changed, *([name] for name in changed[:_TRIED_SINGLY])] * (len(changed) > 1):
        trials = experiment.at_least(restoring(frozenset(names)), 4 if usual else 1)
        if count(trials, lambda trial: bool(is_undone(trial))).share > max(0.7, usual):
            needed = needed_items(experiment, [names], restoring, is_undone, usual, _MOST_NEEDED)
            break
    if not (needed and compare(experiment, restoring(needed), order, is_undone)):
        return cause
    leaked = tuple(name for name in changed if name in needed)
    tracing = replace(order, state=StateProbe(files, traced=leaked))
    traced: Trial | None
    if len(order.order) > _MOST_TRACED + 1:
        traced = experiment.run([tracing.setting(TEST_ORDER, order.order[-_MOST_TRACED:])])[0]
    else:
        traced = with_effect(tracing)
    return replace(cause, leaked=leaked, places=_places(traced, leaked, folder) if traced else ())


def _places(traced: Trial, names: Sequence[str], folder: str | None) -> tuple[Place, ...]:
    """Return the user's innermost line that wrote each piece of state, and the test's line."""
    places: dict[tuple[str, int], Place] = {}
    for change in (change for change in traced.attempt.state_changes if change.name in names):
        stack = [frame for frame in change.stack if frame.file and frame.line]
        own = own_frames(stack)
        roles = (
            ("also" if places else "change", own[:1]),
            ("caller", own[-1:]),
            ("library", stack[:1]),
        )
        for role, frame in ((role, frame) for role, frames in roles for frame in frames):
            file, line = frame.file or "", frame.line or 0
            linecache.checkcache(path := os.path.join(folder or "", file))
            text = linecache.getline(path, line).strip() or None
            places.setdefault(
                (file, line), Place(from_folder(file, folder), line, frame.function, text, role)
            )
    return tuple(places.values())
