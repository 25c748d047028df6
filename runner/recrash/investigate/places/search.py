"""What is tried at single lines, and what that adds to an explanation."""

import re
from collections.abc import Iterator
from dataclasses import replace

from recrash.factors import BY_NAME, CLOCK, PAUSE, Factor
from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.observations import Settings, key, share
from recrash.investigate.explain.sampler import Probe
from recrash.investigate.places.calendar import EDGES, away_from_edges, condition_of
from recrash.investigate.places.race import Race, RaceSearch
from recrash.investigate.places.splits import Located, SplitSearch
from recrash.model.attempt import Place, Sighting
from recrash.model.explanation import Cause, Explanation
from recrash.model.patterns import regex
from recrash.model.text import counted

_NUMERIC_WARNING = regex(
    r"^\s*(.+\.py):(\d+): RuntimeWarning: "
    r"((?:invalid value|divide by zero|overflow) encountered.*|Mean of empty slice.*)",
    re.MULTILINE,
)
_NOT_A_NUMBER = regex(r"\b(nans?|infs?|infinity|(non-?)?finite)\b|^AssertionError None$", re.I)
_EDGES_AT_ONCE = 12
_SEEDS_AT_ONCE, _FAILING_SEEDS = 6, 2
_LAST_SEED_AT = 0.6  # of the budget
_LAST_EDGE_AT = 0.7  # of the budget


class PlaceSearch:
    def __init__(self, search: Search, sampler: RealSampler) -> None:
        self._search, self._sampler = search, sampler
        self._race: Race | None = None
        self._race_searches = 0
        self._survey: list[Sighting] = []
        self._timeouts: list[Place] = []
        self._has_tried_edges = self._has_tried_seeds = False
        self._located: dict[str, Located | None] = {}
        self._condition: str | None = None

    def _surveyed(self) -> list[Sighting]:
        if CLOCK not in self._search.mixer.usable and not self._sampler.sets(CLOCK):
            return []  # no hook is loaded
        self._sampler.say("listing the lines that run beside each other")
        probes = [Probe(key({}), (("survey", naps),), 3) for naps in (True, False)]
        return [each for _, attempt in self._sampler.probe(probes) for each in attempt.sightings]

    def try_lines(self) -> None:
        search = self._search
        causes = search.findings.by_factor.values()
        is_suggested = any(finding.factor.vaguer_than for finding in causes)
        is_new = self._race_searches < 1 + is_suggested
        if is_new and not self._race and (is_suggested or not search.is_solved()):
            self._try_races()
        if search.observed.natural_failures() and not (self._has_tried_seeds or causes):
            self._has_tried_seeds = True
            self._try_seeds()
        is_quiet = all(entry.passed for entry in search.observed.baseline)
        if is_quiet and not (self._has_tried_edges or causes):
            self._has_tried_edges = True
            self._try_edges()

    def _try_races(self) -> None:
        self._race_searches += 1
        self._survey = self._survey or self._surveyed()
        lines = [] if self._sampler.sets(PAUSE) else [s for s in self._survey if s.kind != "fork"]
        if lines:
            races = RaceSearch(self._search, self._sampler, lines)
            self._timeouts = races.timeouts
            self._race = races.run()
            self._search.measure_recipe()
            for settings in races.longer:
                if not self._search.is_solved():
                    self._search.observed.attempt([settings] * 6)
                    self._search.findings.offers.append(settings)
                    self._search.measure_recipe()

    def _has_sites(self, factor: Factor, settings: Settings) -> bool:
        split = ("split", (factor.name, None, None, None))
        made = self._sampler.probe([Probe(key(settings), (split,), 3)])
        return any(attempt.sightings for _, attempt in made)

    def _try_seeds(self) -> None:
        """A program that draws needs only one failing seed, which mixes would be slow to find."""
        search, factor, observed = self._search, BY_NAME["random_seed"], self._search.observed
        if (
            self._sampler.is_slow
            or factor not in search.mixer.factors
            or share(observed.tally({})) > 0.8
        ):
            return

        def seeds(count: int) -> list[Settings]:
            return [{factor.name: seed} for seed in search.mixer.options(factor, count)]

        if not self._has_sites(factor, seeds(1)[0]):
            return
        failing = 0
        while failing < _FAILING_SEEDS and self._sampler.spent < _LAST_SEED_AT:
            self._sampler.say("trying random seeds")
            search.try_each(tried := seeds(max(_SEEDS_AT_ONCE, self._sampler.jobs)), {})
            failing += sum(bool(observed.tally(seed).failures) for seed in tried)
            if search.findings.by_factor:
                return

    def _try_edges(self) -> None:
        search, edges = self._search, [e for e in EDGES if self._search.mixer.allows_all(e)]
        if edges and self._has_sites(CLOCK, edges[0]):
            self._sampler.say("trying the edges of the calendar")
            for start in range(0, len(edges), _EDGES_AT_ONCE):
                if not search.findings.by_factor and self._sampler.spent < _LAST_EDGE_AT:
                    search.try_each(edges[start : start + _EDGES_AT_ONCE], {})

    def locate_causes(self) -> None:
        """Raises OutOfTime."""
        findings = self._search.findings.ranked()
        if any(finding.factor.site for finding in findings):
            self._sampler.extend_budget()
        for finding in findings:
            if finding.provoking.setting is None:
                continue
            if finding.factor is CLOCK:
                self._sampler.say("finding out on which dates it fails")
                finding = away_from_edges(self._search.observed, finding)
                self._condition = condition_of(self._search.observed, finding)
            if finding.factor.site:
                search = SplitSearch(self._search, self._sampler, finding)
                self._located[finding.factor.name] = search.run()

    def added_to(self, found: Explanation) -> Explanation:
        causes = tuple(map(self._added_to_cause, found.causes))
        return replace(found, causes=causes, notes=(*found.notes, *self._notes(found)))

    def _added_to_cause(self, cause: Cause) -> Cause:
        if cause.factor == PAUSE.name and (race := self._race):
            cause = replace(cause, places=race.places, meanwhile=race.meanwhile, shared=race.shared)
            if race.is_overlap:
                meaning = "a race: it fails when the calls that threads make at this line overlap"
                advice = "Make the call under a lock, or give each thread an object of its own."
                cause = replace(cause, meaning=meaning, advice=advice)
        if located := self._located.get(cause.factor):
            cause = replace(cause, places=located.places, values=located.values)
        return replace(cause, condition=self._condition) if cause.factor == CLOCK.name else cause

    def _notes(self, found: Explanation) -> Iterator[str]:
        observed = self._search.observed
        for place in self._timeouts[:1]:
            at = f"{place.file}:{place.line}"
            yield f"A pause before {at} makes it fail, but only by tripping a timeout."
        lines = {each.site for each in self._survey if each.kind in ("line", "await")}
        has_paused = any(PAUSE.name in entry.settings for entry in observed.entries)
        if has_paused and not (found.causes or self._timeouts or self._sampler.sets(PAUSE)):
            yield f"Pauses were tried among {counted(len(lines), 'line')}, and none was confirmed."
        if not found.signature:
            return
        crash, output = (
            observed.examples[found.signature.id][1],
            observed.outputs[found.signature.id],
        )
        if _NOT_A_NUMBER.search(f"{crash.type} {crash.message}") and (
            first := _NUMERIC_WARNING.search(output)
        ):
            yield f"Before it failed, NumPy warned at {first[1]}:{first[2]}: {first[3]}"
        for place in [each.place for each in self._survey if each.kind == "fork"][:1]:
            yield (
                f"It forks at {place.file}:{place.line} while other threads run. A lock that one of"
                " them holds stays locked in the child. It was not shown to be the cause."
            )
