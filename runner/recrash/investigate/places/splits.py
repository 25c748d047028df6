"""The line at which a factor matters: it acts as in a failure there, and as in a pass elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recrash.factors import RANDOM_SEED, Factor
from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.confirm import Finding, Sites
from recrash.investigate.explain.observations import Settings, key, share
from recrash.investigate.explain.sampler import Probe
from recrash.model.attempt import Attempt, Outcome, Place, Sighting
from recrash.stats.shift import Sample
from recrash.stats.subsets import Rates, needed_subset

_MOST_PLACES = 3
_MOST_SEEDS, _MOST_SEEDS_IF_FORKED = 200, 1600
_ORDERS = 12  # of a set, in which to look for one that passes
_MOST_FILES = 80
_LAST_SEED_AT = 0.8  # of the budget


@dataclass(frozen=True)
class Located:
    places: tuple[Place, ...]
    values: tuple[str, ...]


class SplitSearch:
    """With `of_result`, to fail is to give another result than with no site chosen."""

    def __init__(
        self, search: Search, sampler: RealSampler, finding: Finding, of_result: bool = False
    ) -> None:
        self._of_result = of_result
        self.say, self.jobs = sampler.say, sampler.jobs
        self._search, self._sampler, self._finding = search, sampler, finding
        self._settings = finding.settings(finding.provoking)
        self._other: object = finding.calming.setting
        self._argument: object = None
        # With no site chosen, a pinned factor always passes. A stress only leaves it as it was.
        self._usual = share(search.observed.tally({})) if finding.factor.one_site_tells else 0
        self._made: dict[Probe, list[Attempt]] = defaultdict(list)

    @property
    def spent(self) -> float:
        return self._sampler.spent

    def run(self) -> Located | None:
        self.say(f"looking for the {self._finding.factor.site} that matters")
        prepare = {"hash_seed": self._prepare_sets, "random_seed": self._prepare_draws}
        if self._of_result:
            self._sampler.results.hold()
        if not prepare.get(self._finding.factor.name, self._prepare_others)():
            return None
        seen = _sites_of(self._attempts(None, 1))
        is_one = self._finding.factor.one_site_tells
        if not (seen and self._fails(None)) or (not self._usual and self._fails(())):
            return None
        needed = self._needed(self._nearest_the_failure(seen) if is_one else tuple(seen))
        if not needed or not self._is_confirmed(needed):
            return None
        return Located(tuple(seen[site].place for site in needed), self._values(needed))

    def _nearest_the_failure(self, seen: dict[str, Sighting]) -> Sites:
        """Those in a function that failed come first, and then the latest."""
        observed = self._search.observed
        stack = observed.examples[min(observed.followed)][1].python_stack
        failed = {frame.function for frame in stack}
        return tuple(
            sorted(seen, key=lambda s: (seen[s].place.function not in failed, -seen[s].time))
        )

    def _prepare_others(self) -> bool:
        self._take_as_passing(self._probe(()))
        return True

    def _prepare_sets(self) -> bool:
        files = _sites_of(self._attempts(None, 1)).values()
        paths = tuple(each.place.file for each in files)[:_MOST_FILES]
        if self._of_result:
            self._other = 0
            self._take_as_passing(self._probe((), (paths, None)))
        # Compiled anew, a set of constants can have another order under the same seed.
        for order in (None, *range(_ORDERS)):
            self._argument = paths, order
            if not _sites_of(self._attempts(None, 1)) or self._fails(None):
                break
        if not (_sites_of(self._attempts(None, 1)) and self._fails(None)):
            return False
        for self._other in range(_ORDERS):
            if self._attempts((), 1)[0].outcome is Outcome.PASSED:
                return True
        return False

    def _prepare_draws(self) -> bool:
        """With a stream for each line, other seeds fail and pass than before."""
        sites = tuple(_sites_of(self._attempts(None, 1)))
        found: dict[bool | None, int] = {}
        if not sites:
            return False
        self._take_as_passing(self._probe(None, (0, sites)))
        forks = try_forks_for_draws(self._sampler, self._settings)
        for first in range(0, _MOST_SEEDS_IF_FORKED if forks else _MOST_SEEDS, self.jobs):
            seeds = {
                self._probe(None, (seed, sites)): seed for seed in range(first, first + self.jobs)
            }
            for probe, attempt in self._sampler.probe(list(seeds)):
                found.setdefault(self._failed(attempt), seeds[probe])
            if {True, False} <= found.keys():
                self._argument, self._other = (found[True], sites), found[False]
                return True
            if self.spent > _LAST_SEED_AT:
                break
        return False

    def _needed(self, sites: Sites) -> Sites:
        """Two clock readings may fail merely by disagreeing. So the rest must pass without them."""
        needed: list[str] = []
        while (
            sites
            and len(needed) <= _MOST_PLACES - self._of_result
            and (not needed or (not self._finding.factor.one_site_tells and self._fails(sites)))
        ):
            parts = _PartsOfSites(self, sites)
            kept = needed_subset(
                frozenset(sites), [sites], parts, Rates(0.97, self._usual, 0.05), _MOST_PLACES
            )
            if not kept:
                return ()
            needed += [site for site in sites if site in kept]
            sites = tuple(site for site in sites if site not in kept)
        # A result may well follow more lines than are worth naming.
        return (
            tuple(needed[:_MOST_PLACES]) if len(needed) <= _MOST_PLACES or self._of_result else ()
        )

    def _is_confirmed(self, sites: Sites) -> bool:
        search = self._search
        return bool(search.comparer.compare_sites(search.observed, self.make, sites, ()))

    def _take_as_passing(self, probe: Probe) -> None:
        if self._of_result:
            self._sampler.results.hold()
            self._sampler.probe([probe])

    def _values(self, sites: Sites) -> tuple[str, ...]:
        """Only of a line that ran once, where they differ."""
        sides = (self._made[self._probe(chosen)][-1].sightings for chosen in (sites, ()))
        values = [[each.value for each in seen if each.site == sites[0]] for seen in sides]
        is_telling = all(len(side) == 1 and side[0] for side in values) and values[0] != values[1]
        return (values[0][0], values[1][0]) if is_telling else ()

    def _probe(self, chosen: Sites | None, argument: object = None) -> Probe:
        split = self._finding.factor.name, chosen, self._other, argument or self._argument
        return Probe(key(self._settings), (("split", (*split, self._of_result)),), 3)

    def make(
        self, choices: Sequence[Sites | None], fresh: bool = False
    ) -> list[tuple[Sites | None, Attempt]]:
        probes = {self._probe(chosen): chosen for chosen in choices}
        made = self._sampler.probe(list(map(self._probe, choices)), fresh)
        for probe, attempt in made:
            self._made[probe].append(attempt)
        return [(probes[probe], attempt) for probe, attempt in made]

    def _attempts(self, chosen: Sites | None, least: int) -> list[Attempt]:
        self.make([chosen] * (least - len(self._made[self._probe(chosen)])))
        return self._made[self._probe(chosen)]

    def _failed(self, attempt: Attempt) -> bool | None:
        if attempt.signature and attempt.signature.id in self._search.observed.followed:
            return True
        return False if attempt.outcome is Outcome.PASSED else None

    def _fails(self, chosen: Sites | None) -> bool:
        return any(map(self._failed, self._attempts(chosen, 1)))

    def tally(self, chosen: Sites) -> Sample:
        made = self._made[self._probe(chosen)]
        return Sample(sum(bool(self._failed(attempt)) for attempt in made), len(made))


def sites_met(
    sampler: RealSampler, factor: Factor, settings: Settings, fresh: bool = False
) -> set[str]:
    """The lines at which the factor acts, in one attempt."""
    split = ("split", (factor.name, None, None, None))
    made = sampler.probe([Probe(key(settings), (split,), 3)], fresh)
    return set(_sites_of(attempt for _, attempt in made))


def try_forks_for_draws(sampler: RealSampler, settings: Settings) -> bool:
    """A fork's seed does not reach a generator that its parent made, so its lines go unseen."""

    def sites(fresh: bool) -> set[str]:
        return sites_met(sampler, RANDOM_SEED, settings, fresh)

    return sampler.try_forks_for(settings, lambda: sites(fresh=True) <= sites(fresh=False))


def _sites_of(attempts: Iterable[Attempt]) -> dict[str, Sighting]:
    """The user's own first."""
    seen = (each for attempt in attempts for each in attempt.sightings if each.kind == "site")
    return {each.site: each for each in sorted(seen, key=lambda each: each.rank)}


@dataclass(frozen=True)
class _PartsOfSites:
    search: SplitSearch
    sites: Sites

    def _in_order(self, subset: frozenset[str]) -> Sites:
        return tuple(site for site in self.sites if site in subset)

    def tally(self, subset: frozenset[str]) -> Sample:
        return self.search.tally(self._in_order(subset))

    def width(self, subset: frozenset[str]) -> int:
        return self.search.jobs

    def attempt(self, subsets: Sequence[frozenset[str]]) -> None:
        self.search.make(list(map(self._in_order, subsets)))
