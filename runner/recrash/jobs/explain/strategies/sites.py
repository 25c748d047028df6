"""Finds the line at which a factor matters.

The factor acts as in a failure at some lines, and as in a pass at all the others.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from recrash.factors import BY_NAME, HASH_SEED, RANDOM_SEED, Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import Comparison, compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.leads import needed_items
from recrash.jobs.explain.engine.treatment import Split, Treatment
from recrash.jobs.explain.engine.trial import Question, Trial
from recrash.model.attempt import Place, Sighting
from recrash.model.explanation import Cause

_MOST_PLACES, _MOST_TOGETHER = 3, 6  # lines that each do it alone, and that only do it together
_MOST_FILES = 80  # that are compiled anew, to see their sets
_ORDERS = 12  # of a set, among which to look for one that passes and one that fails
_MOST_SEEDS, _MOST_FOR_A_PASS = 2000, 60


@dataclass(frozen=True)
class Located:
    """The lines at which a factor matters, and the two treatments that show it."""

    places: tuple[Place, ...]
    values: tuple[str, ...]
    there: Treatment
    nowhere: Treatment
    shows: Question
    is_only_line: bool  # the factor acts at no other

    def confirm(self, case: Case) -> Comparison | None:
        return compare(case.experiment, self.there, self.nowhere, self.shows)

    def added_to(self, cause: Cause) -> Cause:
        return replace(cause, places=self.places, values=self.values)


def with_place(case: Case, finding: Finding) -> Cause:
    """Return the cause with its line, if that is found and confirmed.

    If the factor acts at only one line, that needs no second comparison.
    """
    cause, factor = finding.cause, BY_NAME[finding.cause.factor]
    if not (finding.provoking and finding.calming) or finding.provoking.get(factor) is None:
        return cause
    shows = case.shows(finding.symptoms)
    located = locate(case, factor, finding.provoking, finding.calming.get(factor), shows)
    is_sure = located and (located.is_only_line or located.confirm(case))
    return located.added_to(cause) if located and is_sure else cause


def locate(
    case: Case, factor: Factor, failing: Treatment, other: object, shows: Question | None
) -> Located | None:
    """Guess the lines at which a factor matters. The guess still needs confirming.

    If `shows` is None, to fail is to give another result than with the setting `other`.
    """
    experiment = case.experiment
    experiment.say(f"looking for the {factor.site} that matters")
    split = Split(
        factor.name, other=other, own_lines=not shows, allows_fork=factor is not HASH_SEED
    )
    sweeps = {
        HASH_SEED.name: (_orders_of_own_sets, _orders_of_sets),
        RANDOM_SEED.name: (_seeds_of_lines,),
    }.get(factor.name)
    found = (
        _failing_and_passing(case, failing, each(case, failing, split), shows)
        for each in sweeps or ()
    )
    swept = next(filter(None, found), None) if sweeps else split
    if not swept:
        return None

    def at(chosen: Iterable[str] | None) -> Treatment:
        return replace(
            failing, split=replace(swept, chosen=None if chosen is None else tuple(sorted(chosen)))
        )

    experiment.run([each for each in (at(None), at(())) if not experiment.trials_of(each)])
    if (
        len(sites_of(only := experiment.trials_of(at(None))[0])) == 1
        and swept.factor == HASH_SEED.name
    ):
        experiment.count_as(at(sites_of(only)), only)
    everywhere, nowhere = experiment.trials_of(at(None))[0], experiment.trials_of(at(()))[0]
    question = shows or differs_from(nowhere)
    seen = sites_of(everywhere)
    usual = case.tally(case.base).share if factor.one_site_tells else 0.0
    if not (seen and question(everywhere)) or (not usual and question(nowhere) is not False):
        return None
    needed: list[str] = []
    left = _likeliest_first(case, seen)
    while left and len(needed) < _MOST_PLACES:
        # The likeliest line is often the one, which spares the search.
        is_first = not usual and all(map(question, experiment.at_least(at(left[:1]), 1)))
        kept = (
            left[:1]
            if is_first
            else needed_items(experiment, [left], at, question, usual, _MOST_TOGETHER)
        )
        needed += [site for site in left if site in (kept or ())]
        left = [site for site in left if site not in needed]
        # Two clock readings may fail merely by disagreeing, so the rest must pass without them.
        is_over = not (kept and left) or factor.one_site_tells
        if is_over or not any(map(question, experiment.at_least(at(left), 1))):
            break
    there = next(filter(question, experiment.at_least(at(needed), 1)), None) if needed else None
    if not there:
        return None
    places = _places(factor, [seen[site] for site in needed])
    values = values_at(needed[0], there, nowhere)
    return Located(places, values, at(needed), at(()), question, len(seen) == 1)


def differs_from(reference: Trial) -> Question:
    """Return a question that asks whether a trial's result differs from this trial's."""
    return lambda trial: None if trial.result is None else trial.result != reference.result


def _orders_of_own_sets(_: Case, __: Treatment, split: Split) -> Iterator[tuple[object, Split]]:
    orders = (0, 1) if split.own_lines else (None, 0, 1, 2)
    return ((order, replace(split, argument=((), order))) for order in orders)


def _orders_of_sets(case: Case, failing: Treatment, split: Split) -> Iterator[tuple[object, Split]]:
    """Yield splits that try several orders of the sets in the files that were seen to use any.

    Those files are compiled anew, which can give a set of constants another order under the same
    seed.
    """
    files = sites_of(case.experiment.at_least(replace(failing, split=split), 1)[0]).values()
    paths = tuple(each.place.file for each in files)[:_MOST_FILES]
    orders = range(_ORDERS) if split.own_lines else (None, *range(_ORDERS))
    return ((order, replace(split, argument=(paths, order))) for order in orders if paths)


def _seeds_of_lines(case: Case, failing: Treatment, split: Split) -> Iterator[tuple[object, Split]]:
    """Yield splits that give each drawing line its own random stream, for one seed after another.

    With such streams, the seeds that fail and pass are not the same as before.
    """
    fresh = replace(split, allows_fork=False)
    listings = [replace(failing, split=each) for each in (fresh, split)]
    case.experiment.run([each for each in listings if not case.experiment.trials_of(each)])
    sites, in_a_fork = (tuple(sites_of(case.experiment.trials_of(each)[0])) for each in listings)
    # A fork does not see the draws from a generator that its parent made.
    split = split if set(sites) <= set(in_a_fork) else fresh
    return ((seed, replace(split, argument=(seed, sites))) for seed in range(_MOST_SEEDS) if sites)


def _failing_and_passing(
    case: Case, base: Treatment, options: Iterator[tuple[object, Split]], shows: Question | None
) -> Split | None:
    """Find a split under which the program fails, whose `other` is a value that passes."""
    experiment, found = case.experiment, dict[bool | None, tuple[object, Split]]()
    tried = 0
    while batch := list(itertools.islice(options, max(2, experiment.jobs))):
        treatments = [replace(base, split=split) for _, split in batch]
        experiment.run(treatments)
        trials = [experiment.trials_of(each)[0] for each in treatments]
        if not sites_of(trials[0]):
            return None
        shows = shows or differs_from(trials[0])
        for option, trial in zip(batch, trials, strict=True):
            if shows(trial) or option[0] is not None:
                found.setdefault(shows(trial), option)
        tried += len(batch)
        if False not in found and tried > _MOST_FOR_A_PASS:
            return None
        if True in found and False in found:
            split = replace(found[True][1], other=found[False][0])
            # Those two attempts are just what it gives with every line chosen, and with none.
            for outcome, chosen in ((True, None), (False, ())):
                (trial, *_) = experiment.trials_of(replace(base, split=found[outcome][1]))
                experiment.count_as(replace(base, split=replace(split, chosen=chosen)), trial)
            return split
    return None


def sites_of(trial: Trial) -> dict[str, Sighting]:
    """Return the lines at which the factor acted in a trial, the user's own first."""
    first: dict[str, Sighting] = {}
    for each in sorted(trial.seen("site"), key=lambda each: each.rank):
        first.setdefault(each.site, each)
    return first


def _likeliest_first(case: Case, seen: dict[str, Sighting]) -> list[str]:
    """Order the lines: the user's own first, then those in a failed function, then the latest."""
    failed = {frame.function for frame in case.crash.python_stack} if case.crash else set()
    return sorted(
        seen, key=lambda s: (seen[s].rank, seen[s].place.function not in failed, -seen[s].time)
    )


def _places(factor: Factor, needed: Sequence[Sighting]) -> tuple[Place, ...]:
    """Return the places of these lines, each with its role.

    Where a library acts on its caller's behalf, the user's line is the one to change.
    """
    first, *others = needed
    asker = first.other if factor.is_for_its_caller else None
    places = [replace(asker or first.place, role="change")]
    places += [replace(first.place, role="library")] if asker else []
    places += [replace(each.place, role="also") for each in others]
    places += [replace(first.other, role="caller")] if first.other and not asker else []
    return tuple(places)


def values_at(site: str, failing: Trial, passing: Trial) -> tuple[str, ...]:
    """Return the value that a line gave in each trial, if it ran once and the values differ."""
    values = [[e.value for e in each.seen("site") if e.site == site] for each in (failing, passing)]
    is_telling = all(len(side) == 1 and side[0] for side in values) and values[0] != values[1]
    return (values[0][0], values[1][0]) if is_telling else ()
