"""Which lines to pause at, in the order that they are worth trying."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from recrash.factors import PAUSE
from recrash.factors.pauses import USUAL_MILLISECONDS, Pause, Way
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.leads import RARELY
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Sighting

LENGTHS = (USUAL_MILLISECONDS, 60, 250, 1000)  # milliseconds
_LENGTHS_FOR_ONE_LINE = (120, 20, 50, 7)  # some windows open for only one of them
_AFTER_THE_OTHERS = 40  # milliseconds, which outlast several naps of the main thread
_MOST_AT_ONCE = 16  # lines: more pauses hide each other, and take too long
_MOST_ALONE = 40  # suspects, after which the rest are tried in groups
_FAR_APART, _MOST_FAR_APART = 0.2, 6  # seconds between two threads at some state, and lines
_OWN, _PACKAGE, _STANDARD = range(3)  # a line's rank


class Lines:
    """The lines that were seen to run beside another thread, task or process."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        ran = [each for each in sightings if each.kind in ("line", "await")]
        self.by_site = {each.site: each for each in ran}
        # Those that use state which several threads use, and which is both written and read.
        suspects = [
            each for each in sightings if each.kind == "suspect" and each.site in self.by_site
        ]
        # The outer lines come first, as their windows hold the inner ones'.
        suspects.sort(key=lambda each: self.by_site[each.site].depth)
        self.suspects = list(dict.fromkeys(each.site for each in suspects))
        self.far_apart = list(dict.fromkeys(e.site for e in suspects if e.seconds > _FAR_APART))
        threads = Counter(
            (site, who.partition("/")[0]) for site, who in {(e.site, e.who) for e in ran if e.who}
        )
        shared = {site for (site, _), count in threads.items() if count > 1}
        self.shared = [site for site in self.of_rank(_OWN, _PACKAGE) if site in shared]

    def of_rank(self, *ranks: int) -> list[str]:
        return [site for rank in ranks for site, each in self.by_site.items() if each.rank == rank]


def lines_of(case: Case) -> Lines:
    later = (
        t
        for each in (_survey_at_full_speed(case), _survey_with_others_first(case))
        for t in case.experiment.trials_of(each)
    )
    return Lines([*case.survey.sightings, *(each for t in later for each in t.attempt.sightings)])


def with_pause(treatment: Treatment, pause: Pause) -> Treatment:
    return treatment.setting(PAUSE, pause.entries)


def at_suspects(case: Case) -> Iterator[Hypothesis]:
    """Yield pauses at the lines where threads share state.

    Each line is tried alone first: in a short program, the first pause lets the other threads
    finish.
    """
    lines = lines_of(case)
    for site in lines.suspects[:_MOST_ALONE]:
        # The other thread came so much later that only a long pause lets it into the window.
        is_far = site in lines.far_apart[:_MOST_FAR_APART]
        for length in (LENGTHS[0], *LENGTHS[-1:] * is_far):
            yield from _guesses(case, _each_alone([site], milliseconds=length))
    second = _survey_at_full_speed(case)

    def survey_again() -> None:
        case.experiment.at_least(second, 1)
        case.news += 1

    # The first survey slows threads a little, so that a pool starts all of its workers.
    yield Inquiry(
        "listing the lines again, at full speed", case.experiment.cost(second), survey_again
    )
    lines = lines_of(case)
    suspects, singly = lines.suspects, Pause((), singly=True)
    yield from _guesses(case, _in_groups(suspects[_MOST_ALONE:], 10, singly))
    for visit in (2, 3):
        yield from _guesses(case, _each_alone(suspects[:_MOST_ALONE], first_visit=visit))
    longer = replace(singly, milliseconds=LENGTHS[1])
    for groups, how in ((1, Pause(())), (2, Pause(())), (10, longer), (10, Pause(()))):
        yield from _guesses(case, _in_groups(suspects, groups, how))


def at_groups_of_lines(case: Case) -> Iterator[Hypothesis]:
    """Yield pauses at random groups of lines.

    Each pass covers its lines once, in new groups. The standard library's lines come after the
    others.
    """
    lines, singly = lines_of(case), Pause((), singly=True)
    near, far = lines.of_rank(_OWN, _PACKAGE), lines.of_rank(_STANDARD)
    passes = (
        (near, 4, singly),
        (far, 3, singly),
        (near, 6, Pause(())),
        (near, 5, Pause((), milliseconds=LENGTHS[1])),
        # A sleep may stand in for waiting on a thread that shares no state.
        (lines.of_rank(_OWN), 10, replace(singly, milliseconds=LENGTHS[2])),
        (far, 5, Pause(())),
    )
    for sites, groups, how in passes:
        yield from _guesses(case, _in_groups(sites, groups, how))


def at_single_lines(case: Case) -> Iterator[Hypothesis]:
    """Yield a pause at each line by itself, beginning with the lines of test files."""
    lines = lines_of(case)
    test_file = (case.base.test or "").partition("::")[0]
    near = sorted(
        lines.of_rank(_OWN, _PACKAGE),
        key=lambda site: (not _is_of_a_test(site, test_file), lines.by_site[site].rank),
    )
    # A window spans lines that run one after another, and one pause in it is enough.
    for start, step in ((0, 1),) if len(near) <= _MOST_ALONE else ((0, 4), (2, 4), (1, 2)):
        tests = [site for site in near if _is_of_a_test(site, test_file)]
        for length in _LENGTHS_FOR_ONE_LINE:
            yield from _guesses(
                case, _each_alone([*tests, *near[start::step]], milliseconds=length)
            )


def after_the_others(case: Case) -> Iterator[Hypothesis]:
    """Yield a pause at each line of the other threads, while the main one lets them go first.

    A window may lie on a path that they take only when they are ahead.
    """
    third = _survey_with_others_first(case)

    def survey_again() -> None:
        case.experiment.at_least(third, 1)
        case.news += 1

    yield Inquiry(
        "listing the lines with the others first", case.experiment.cost(third), survey_again
    )
    lines, usual = lines_of(case), {each.site for each in case.survey.of_kind("line")}
    seen = [each for trial in case.experiment.trials_of(third) for each in trial.seen("line")]
    theirs = [e for e in reversed(seen) if e.rank < _STANDARD and not e.who.endswith("/0")]
    theirs.sort(key=lambda each: (each.site in usual, each.site not in lines.suspects, each.rank))
    how = Pause((), milliseconds=_AFTER_THE_OTHERS, others_first=True)
    yield from _guesses(case, (replace(how, lines=(each.site,)) for each in theirs))


def at_overlapping_calls(case: Case) -> Iterator[Hypothesis]:
    """Yield pauses in which threads start a line together, or take it in turn.

    These can show a race inside compiled code.
    """
    lines = lines_of(case)
    inner_first = sorted(lines.shared, key=lambda site: -lines.by_site[site].depth)
    if case.usual(case.followed).share > RARELY:
        depths = list(dict.fromkeys(lines.by_site[site].depth for site in inner_first))
        for depth in dict.fromkeys([*depths[:: math.ceil(len(depths) / 6) or 1], *depths[-1:]]):
            # The outermost are the likeliest, since the deeper ones were not enough.
            sites = (site for site in inner_first[::-1] if lines.by_site[site].depth >= depth)
            yield from _guesses(case, [Pause(tuple(sites), Way.IN_TURN)])
    for groups in (8, 9):
        yield from _guesses(case, _in_groups(lines.shared, groups, Pause((), Way.TOGETHER)))


def _is_of_a_test(site: str, test_file: str) -> bool:
    file = site.partition(":")[0]
    return file == test_file or file.rpartition("/")[2].startswith(("test_", "conftest"))


def _survey_at_full_speed(case: Case) -> Treatment:
    return case.base.watching(survey=False)


def _survey_with_others_first(case: Case) -> Treatment:
    return with_pause(_survey_at_full_speed(case), Pause((), others_first=True))


def _each_alone(
    sites: Sequence[str], milliseconds: int = LENGTHS[0], first_visit: int = 1
) -> Iterator[Pause]:
    return (Pause((site,), Way.WAIT, milliseconds, True, first_visit) for site in sites)


def _in_groups(sites: Sequence[str], groups: int, how: Pause) -> Iterator[Pause]:
    order = Random(repr((groups, how))).sample(sites, len(sites))
    size = max(1, min(_MOST_AT_ONCE, math.ceil(len(order) / groups)))
    return (replace(how, lines=tuple(order[n : n + size])) for n in range(0, len(order), size))


def _guesses(case: Case, pauses: Iterable[Pause]) -> Iterator[Guess]:
    """Turn pauses into guesses, leaving out the lines that have been a lead already."""
    # No machine can change the order in which a loop's tasks wake each other. That may stand in
    # for the true cause of a failure that is known, but must not make up a new one.
    outside = bool(case.survey.of_kind("await")) and not case.is_known
    for pause in pauses:
        if lines := tuple(site for site in pause.lines if site not in case.dead_ends):
            yield Guess(with_pause(case.base, replace(pause, lines=lines, outside_events=outside)))
