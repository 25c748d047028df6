"""Moves a pause that lies inside a race's window to the line that opens it."""

from dataclasses import replace
from functools import partial

from recrash.factors.pauses import Pause
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.source.syntax import is_assertion
from recrash.jobs.explain.strategies.pause_trials import PauseTrials, longer, with_race_details
from recrash.jobs.explain.strategies.witness import PauseObservations
from recrash.model.attempt import Sighting
from recrash.model.explanation import CauseKind

_CHECK_THEN_ACT_WORDS = (
    "a race: something else can run between the check and this line, which acts on it",
    "Put the check and the act under one lock, or make them one step.",
)
LATE_CHECK_WORDS = (
    "a race: this check counts on other work not having got further yet",
    "Hold that work back until the check is made, with an event or a pipe.",
)


def lead_for_race_window(trials: PauseTrials, pause: Pause, witness: PauseObservations) -> Lead:
    """Return the lead with its pause moved to the line that opens the window, and its places."""
    # The window may be at another line, which has other visits.
    plain = Pause(pause.lines, milliseconds=pause.milliseconds, singly=True)
    moved = pause = plain if pause.way.is_once and trials.rate(plain) > 0.5 else pause
    if len(pause.lines) == 1:
        moved = _after_the_call(trials, pause, witness) or _outermost(trials, pause, witness)
    if not witness.meanwhile()[1]:
        moved = _before_the_failing_line(trials, moved) or moved
    best = trials.strongest(moved)
    witness = witness if moved == pause else trials.witness(best)
    meanwhile, shared = witness.meanwhile()
    # Without shared state, the pause may only stagger threads, which then meet elsewhere.
    is_vague = not (shared or (witness.saw_other_processes and _is_where_it_fails(trials, best)))
    places = trials.places(best, "paused" if is_vague else "change")
    check = None if is_vague else witness.check()
    words = _CHECK_THEN_ACT_WORDS if check else None
    details = partial(
        with_race_details,
        places=(places[0], *([replace(check, role="check")] if check else []), *places[1:]),
        meanwhile=meanwhile,
        shared=shared,
        words=LATE_CHECK_WORDS if is_at_a_tests_failing_check(trials, best) else words,
        kind=None if is_vague else CauseKind.RACE,
    )
    standing = Standing.VAGUE if is_vague else Standing.FINAL
    return replace(trials.lead_of(best), standing=standing, with_details=details)


def is_at_a_tests_failing_check(trials: PauseTrials, pause: Pause) -> bool:
    outline, place = Outline(trials.case), trials.lines[pause.lines[0]].place
    paused = outline.statement_at(place.file, place.line) if outline.is_of_tests else None
    failing = outline.failing(trials.symptoms(pause))[:1]
    return bool(paused and paused in failing and is_assertion(paused.node))


def _failing_lines(trials: PauseTrials, pause: Pause) -> list[str]:
    """Return the sites in the stacks of the failures that a pause brings on, the user's first."""
    crashes = (trials.case.examples[id].crash for id in sorted(trials.symptoms(pause)))
    frames = [f for crash in crashes if crash for f in crash.python_stack]
    sites = [
        each
        for frame in frames
        for each in trials.lines.values()
        if each.place.line == frame.line and (frame.file or "").endswith(each.place.file)
    ]
    return [each.site for each in sorted(sites, key=lambda each: each.rank)]


def _is_where_it_fails(trials: PauseTrials, pause: Pause) -> bool:
    """Tell whether the pause is in a function that the failure passes through."""
    place = trials.lines[pause.lines[0]].place
    failing = (trials.lines[site].place for site in _failing_lines(trials, pause))
    return any((p.file, p.function) == (place.file, place.function) for p in failing)


def _before_the_failing_line(trials: PauseTrials, pause: Pause) -> Pause | None:
    """Return a pause just before the failing line, if that mostly brings the failure on.

    In a race between a check and an act, the act is often what fails, and a pause before it shows
    the window best.
    """
    sites = _failing_lines(trials, pause)[:1]
    if not sites or sites[0] in pause.lines:
        return None
    moved = Pause(tuple(sites), singly=True)
    return next((each for each in (moved, *longer(moved)) if trials.rate(each) > 0.5), None)


def _after_the_call(trials: PauseTrials, pause: Pause, witness: PauseObservations) -> Pause | None:
    """Move a pause from the standard library to its caller's next line, if that fails too.

    A window in the standard library, where no state is shared, may well be its caller's.
    """
    line = trials.lines[pause.lines[0]]
    if line.rank < 2 or not (call := line.other) or witness.meanwhile()[1]:
        return None
    later = (
        each
        for each in trials.lines.values()
        if (each.place.file, each.place.function) == (call.file, call.function)
        and (each.place.line or 0) > (call.line or 0)
    )
    if not (following := min(later, key=lambda each: each.place.line or 0, default=None)):
        return None
    moved = replace(pause, lines=(following.site,))
    return next((each for each in (moved, *longer(moved)) if trials.rate(each) > 0.5), None)


def _outermost(trials: PauseTrials, pause: Pause, witness: PauseObservations) -> Pause:
    rate = leads.hits(trials.case, trials.lead_of(pause)).share
    for line in witness.better_lines():
        known: Sighting = trials.lines.get(line.site, replace(line, other=None))
        trials.lines[line.site] = replace(known, place=line.place)
        moved = replace(pause, lines=(line.site,))
        if moved == pause or (trials.rate(moved, 2) and trials.rate(moved) >= rate - 0.3):
            return moved
    return pause
