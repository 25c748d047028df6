"""Decides what a pause that changes the outcome shows: a race, a missing wait, or a deadline."""

from dataclasses import replace
from functools import partial

from recrash.factors import PAUSE
from recrash.factors.pauses import Pause, Way
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Remedy, Standing
from recrash.jobs.explain.engine.survey import CONCURRENCY, Use
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.source.syntax import is_assertion
from recrash.jobs.explain.strategies.pause_trials import PauseTrials, with_race_details
from recrash.jobs.explain.strategies.pauses import lines_of
from recrash.jobs.explain.strategies.stalls import ORDINARY, SHORT
from recrash.jobs.explain.strategies.waits import (
    deadline_words,
    guessed_remedy,
    with_guessed_remedy,
)
from recrash.jobs.explain.strategies.windows import (
    LATE_CHECK_WORDS,
    is_at_a_tests_failing_check,
    lead_for_race_window,
)
from recrash.jobs.explain.strategies.witness import PauseObservations
from recrash.model.explanation import CauseKind

_OVERLAP_WORDS = (
    "a race: it fails when the calls that threads make at this line overlap",
    "Make the call under a lock, or give each thread an object of its own.",
)
_KEPT_APART_WORDS = (
    "several threads run this line, and it passes when one of them is held up before it",
    "Look for what they share here. Put it under a lock, or give each thread its own.",
)
_STALL_WORDS = (
    "it counts on nothing being late",
    "Look for the timeout or the sleep that must be beaten, and wait for the event itself.",
)
_CURE_WORDS = (
    "it does not wait: it passes once others have had time to run before this line",
    "Before this line, wait for the thing itself: join, await, or poll with a limit.",
)


def may_be_in_compiled_code(case: Case) -> bool:
    """Tell whether a program fails by itself and has compiled code, which no pause can enter."""
    return bool(case.tally(case.base).failures) and case.survey.saw(Use.NATIVE)


def best_pause(case: Case, lead: Lead) -> Lead | None:
    """Narrow a lead to its most telling pause, and say what that shows. None dismisses it."""
    trials = PauseTrials(case, lead)
    case.experiment.say("narrowing down the lines")
    pause = trials.fewest_lines()
    if not pause:
        return None
    case.dead_ends.update(pause.lines * (not pause.way.is_once))
    if pause.way is Way.IN_TURN or not lead.provokes:
        return _lead_from_cure(trials, pause)
    witness = trials.witness(pause)
    why = witness.why_no_race(ends_early=pause.way is Way.TOGETHER)
    is_a_window = not why and pause.way is not Way.HOLD and witness.shows_a_window
    remedy = None
    if pause.way is not Way.TOGETHER and not (is_a_window and _raises_in_a_script(trials, pause)):
        remedy = guessed_remedy(case, trials.lead_of(pause))
    if remedy and remedy.may_only_stagger and not _is_in_a_test(trials, pause):
        remedy = None
    # A sleep is no wait however long it is, but a limit can be generous.
    is_too_long = witness.times_paused * pause.milliseconds > ORDINARY and not case.is_known
    if remedy and not (is_too_long and remedy.kind is CauseKind.DEADLINE):
        return _lead_with_remedy(trials, pause, witness, remedy)
    is_only_late = bool(why or remedy) or (pause.way.is_once and not is_a_window)
    if why and pause.way is Way.TOGETHER:
        return None  # a thread waited in vain for another, which says nothing of a machine
    if is_only_late and is_too_long:
        _dismiss(trials, pause, remedy)
        return None
    if is_only_late:
        return _lead_for_stall(trials, pause, is_timed=bool(why))
    return (
        _lead_for_overlap(trials, pause)
        if pause.way is Way.TOGETHER
        else lead_for_race_window(trials, pause, witness)
    )


def _raises_in_a_script(trials: PauseTrials, pause: Pause) -> bool:
    """Tell whether the pause makes a script raise an error, other than by its own assertion."""
    outline = Outline(trials.case)
    failing = outline.failing(trials.symptoms(pause))[:1]
    return not outline.is_of_tests and not any(is_assertion(each.node) for each in failing)


def _is_in_a_test(trials: PauseTrials, pause: Pause) -> bool:
    """Tell whether the pause holds up a test's code or its event loop, and not what is tested."""
    outline = Outline(trials.case)
    files = [trials.lines[site].place.file for site in pause.lines]
    return outline.is_of_tests and (pause.way.is_once or all(map(outline.holds, files)))


def _lead_from_cure(trials: PauseTrials, pause: Pause) -> Lead | None:
    """Return the lead for a pause that takes the failure away, or None if that shows nothing.

    If threads need only take a line in turn to pass, starting it together may be a recipe.
    """
    if trials.lead.provokes:
        return None  # turns that make it fail only hold a thread up
    if pause.way in (Way.TOGETHER, Way.HOLD):
        return None
    if pause.way in (Way.WAIT, Way.STALL):
        is_shared = set(pause.lines) <= set(lines_of(trials.case).shared)
        words = _KEPT_APART_WORDS if is_shared else _CURE_WORDS
        details = partial(with_race_details, places=trials.places(pause), words=words)
        is_always = trials.case.tally(trials.case.base).is_steady
        standing = Standing.FINAL if is_always else Standing.VAGUE
        lead = replace(trials.lead_of(pause), standing=standing, with_details=details)
        return with_guessed_remedy(trials.case, lead) if is_always else lead
    together = replace(pause, way=Way.TOGETHER)
    if trials.rate(together) >= min(0.75, trials.case.usual(trials.lead.symptoms).share):
        return replace(_lead_for_overlap(trials, together), standing=Standing.VAGUE)
    details = partial(with_race_details, places=trials.places(pause), words=_OVERLAP_WORDS)
    return replace(trials.lead_of(pause), with_details=details)


def _lead_for_overlap(trials: PauseTrials, together: Pause) -> Lead:
    in_turn = trials.treatment(replace(together, way=Way.IN_TURN))
    details = partial(with_race_details, places=trials.places(together), words=_OVERLAP_WORDS)
    return replace(trials.lead_of(together), provokes=True, opposite=in_turn, with_details=details)


def _lead_with_remedy(
    trials: PauseTrials, pause: Pause, witness: PauseObservations, remedy: Remedy
) -> Lead:
    """Return the lead for a failure that an edit of a sleep, a limit or a check takes away."""
    late, who = witness.late() if remedy.kind is CauseKind.MISSING_WAIT else (None, None)
    is_a_child = pause.way is Way.HOLD and remedy.kind is CauseKind.MISSING_WAIT and not late
    is_a_child = is_a_child and trials.case.survey.saw(Use.PROCESSES)
    places = (replace(late, role="late"),) if late else trials.places(pause, "paused")
    late_one = "a child process" if is_a_child else who
    details = partial(with_race_details, places=places, words=_STALL_WORDS, late=late_one)
    best = pause if pause.way.is_once else trials.strongest(pause)
    standing = Standing.VAGUE if remedy.may_only_stagger else Standing.FINAL
    return replace(trials.lead_of(best), remedy=remedy, standing=standing, with_details=details)


def _lead_for_stall(trials: PauseTrials, pause: Pause, is_timed: bool) -> Lead:
    """Return the lead for a failure that a late line brings on, with no race or remedy found."""
    best = pause if pause.way.is_once else trials.strongest(pause)
    details = partial(with_race_details, places=trials.places(best, "paused"), words=_STALL_WORDS)
    if is_timed or not trials.case.survey.may(*CONCURRENCY):  # so a clock has noticed
        words = deadline_words(trials.case, trials.lead_of(pause).symptoms)
        details = partial(details, words=words, kind=CauseKind.DEADLINE)
    elif is_at_a_tests_failing_check(trials, best):
        details = partial(details, words=LATE_CHECK_WORDS)
    # Many a test fails under a long or a repeated delay, and is flaky for another reason.
    is_sure = is_timed and best.way.is_once and best.milliseconds <= SHORT
    standing = Standing.FINAL if is_sure else Standing.VAGUE
    return replace(trials.lead_of(best), standing=standing, with_details=details)


def _dismiss(trials: PauseTrials, pause: Pause, remedy: Remedy | None) -> None:
    """Note a failure that needs a longer hold-up than most machines have, and so is no cause."""
    place, symptoms = trials.places(pause)[0], trials.symptoms(pause)
    limit = f" The limit is at {remedy.place.file}:{remedy.place.line}." if remedy else ""
    trials.case.beyond_its_margin = trials.case.beyond_its_margin or (
        f"It fails if it is held up for over {ORDINARY} ms in all at {place.file}:{place.line},"
        f" which is too long to count as a cause.{limit}"
    )
    if pause.milliseconds > ORDINARY:
        trials.case.disown(PAUSE, symptoms)
