"""Finds a race by pausing at the lines that run beside other threads, tasks or processes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from recrash.factors import PAUSE
from recrash.factors.pauses import IN_TURN, TOGETHER
from recrash.investigate.explain import RealSampler, Search, leads
from recrash.investigate.explain.observations import Entry, Question, Settings, estimate, key, share
from recrash.investigate.explain.sampler import Probe
from recrash.investigate.places.witness import Witness
from recrash.investigate.subsets import Rates, needed_subset
from recrash.model.attempt import Place, Sighting
from recrash.model.crash import Kind
from recrash.stats.shift import Sample

Entries = tuple[str, ...]  # a setting of `pause`

_MOST_AT_ONCE = 24  # lines: more pauses hide each other, and take too long
_MOST_IN_A_PASS = 40  # attempts
_LONG, _LONGEST = "60ms", "250ms"
_COMMON = 0.3  # a rate from which it is easier to make the failure go than come
_STEADY = 0.9
_MOST_NEEDED = 3
_MOST_LEADS = 4
_LAST_LEAD_AT = 0.55  # of the budget


@dataclass(frozen=True, slots=True)
class Race:
    places: tuple[Place, ...]
    meanwhile: Place | None = None
    shared: str | None = None
    is_overlap: bool = False  # no pause opens it: it is inside a call


class RaceSearch:
    """`survey` has the lines, each once for each of up to two threads that ran it."""

    def __init__(self, search: Search, sampler: RealSampler, survey: Sequence[Sighting]) -> None:
        self.timeouts: list[Place] = []  # at which a pause only trips one
        self._search, self._observed, self._sampler = search, search.observed, sampler
        self._lines = {each.site: each for each in survey}
        threads = Counter(site for site, _ in {(each.site, each.who) for each in survey})
        self._shared = [
            each for each in self._lines.values() if threads[each.site] > 1 and each.rank < 2
        ]
        self._random = Random()
        self._ignored: set[str] = set()  # signatures
        self._natural = {entry.signature for entry in self._observed.baseline if entry.signature}
        observed = self._observed
        self._is_known = bool(
            observed.natural_failures() or observed.follows_a_log or search.findings.by_factor
        )
        self._usual = estimate(observed.tally({}, self._fails))

    def run(self) -> Race | None:
        self._sampler.say("looking for a race")
        calming = self._calming() if self._usual >= _COMMON else None
        passes = 1 if self._usual >= _COMMON else 4
        leads_left = (
            _MOST_LEADS if self._usual < 0.85 and not (calming and self._sampler.is_slow) else 0
        )
        for lead in self._leads(passes) if leads_left else ():
            if race := self._from_lead(lead, calming):
                return race
            if not (leads_left := leads_left - 1):
                break
        return self._from_overlap(calming) if calming else None

    def _fails(self, entry: Entry) -> bool | None:
        """A race has many symptoms, so any failure may count that could be the known one's."""
        observed, id = self._observed, entry.signature
        if not id or id in observed.followed - self._ignored:
            return observed.failed(entry)
        if id in self._ignored:
            return None
        known = (observed.examples[each][1] for each in observed.followed)
        is_near = any(observed.signer.strike_nearby(observed.examples[id][1], c) for c in known)
        return True if is_near or not self._is_known else None

    def _passes(self, entry: Entry) -> bool | None:
        return None if entry.error else entry.passed

    def _rate(self, entries: Entries, attempts: int = 0) -> float:
        """After at least this many attempts."""
        made = self._observed.made_with(_settings(entries))
        self._observed.attempt([_settings(entries)] * (attempts - len(made)))
        return sum(
            bool(self._fails(e)) for e in self._observed.made_with(_settings(entries))
        ) / max(1, len(made), attempts)

    def _leads(self, passes: int) -> Iterator[Entries]:
        observed, pending = self._observed, list(self._screens(passes))
        while pending and self._sampler.spent < _LAST_LEAD_AT:
            batch, pending = pending[: self._sampler.jobs], pending[self._sampler.jobs :]
            made = observed.attempt(list(map(_settings, batch)))
            hits = [entry.settings for entry in made if self._fails(entry)]
            mix = leads.standing_out(
                observed, hits, self._fails, self._usual, self._usual < _COMMON
            )
            if mix and (needed := self._narrowed(mix, self._fails, self._usual)):
                yield needed

    def _screens(self, passes: int) -> Iterator[Entries]:
        """Each pass has every line once, in new company. The standard library's come last."""
        near = [site for site, each in self._lines.items() if each.rank < 2]
        far = [site for site, each in self._lines.items() if each.rank == 2]
        together = tuple(each.site + TOGETHER for each in self._shared if each.kind == "line")
        plan = [(near, 3, ()), (far, 2, ()), (near, 6, ()), (near, 5, (_LONG,)), (far, 5, ())]
        for number, (sites, parts, length) in enumerate(plan[: passes + 1]):
            order = sorted(
                self._random.sample(sites, len(sites)), key=lambda s: self._lines[s].rank
            )
            size = max(
                1, min(_MOST_AT_ONCE // (1 + 2 * bool(length)), math.ceil(len(sites) / parts))
            )
            for start in range(0, len(order), size)[:_MOST_IN_A_PASS]:
                yield (*order[start : start + size], *length)
            if number == 2 and together:
                yield from (
                    tuple(
                        self._random.sample(together, math.ceil(len(together) / n))[:_MOST_AT_ONCE]
                    )
                    for n in (1, 1, 2, 2)
                )

    def _narrowed(self, mix: Settings, question: Question, usual: float) -> Entries | None:
        entries = mix[PAUSE.name]
        assert isinstance(entries, tuple)
        self._sampler.say("narrowing down the lines")
        seen = self._observed.tally(mix, question)
        rate = 0.96 if share(seen) > 0.85 else max(estimate(seen), min(usual + 0.1, 0.96))
        parts = _PartsOfList(self._search, entries, question)
        lines = [entry for entry in entries if ":" in entry]
        needed = needed_subset(
            frozenset(lines), [lines], parts, Rates(rate, usual, 0.25), _MOST_NEEDED
        )
        return parts.entries(needed) if needed else None

    def _calming(self) -> Entries | None:
        """The innermost lines that threads need only take in turn."""
        lines = sorted((s for s in self._shared if s.kind == "line"), key=lambda each: -each.depth)
        depths = list(dict.fromkeys(each.depth for each in lines))
        usual = estimate(self._observed.tally({}, self._passes))
        for depth in dict.fromkeys([*depths[:: math.ceil(len(depths) / 6) or 1], *depths[-1:]]):
            # The newest are the likeliest, since the deeper ones were not enough.
            entries = tuple(each.site + IN_TURN for each in lines[::-1] if each.depth >= depth)
            made = self._observed.attempt([_settings(entries)] * min(2, self._sampler.jobs))
            if all(entry.passed for entry in made) and (
                mix := leads.standing_out(self._observed, [_settings(entries)], self._passes, usual)
            ):
                return self._narrowed(mix, self._passes, usual)
        return None

    def _from_lead(self, lead: Entries, calming: Entries | None) -> Race | None:
        if any(entry.endswith(TOGETHER) for entry in lead):
            return self._confirmed(lead, calming, Race(self._places(lead), is_overlap=True))
        witness = self._witness(lead)
        usual_seconds = max(entry.seconds for entry in self._observed.baseline)
        if witness.shows_only_a_timeout(usual_seconds):
            self.timeouts += self._places(lead)
            self._ignored |= self._symptoms(lead).keys()
            return None
        lifted = self._lifted(lead, witness) if len(self._places(lead)) == 1 else lead
        best = self._strongest(lifted)
        meanwhile, shared = (witness if lifted == lead else self._witness(best)).meanwhile()
        if calming and not shared:
            return None
        return self._confirmed(best, calming, Race(self._places(best), meanwhile, shared))

    def _from_overlap(self, calming: Entries) -> Race | None:
        together = tuple(entry.removesuffix(IN_TURN) + TOGETHER for entry in calming)
        provoking = together if self._rate(together, 4) >= min(0.75, self._usual) else None
        return self._confirmed(provoking, calming, Race(self._places(calming), is_overlap=True))

    def _witness(self, entries: Entries) -> Witness:
        hangs = any(
            self._observed.examples[id][1].kind is Kind.TIMEOUT for id in self._symptoms(entries)
        )
        probe = Probe(key(_settings(entries)), (("witness", True),), 1 if hangs else 3)
        for _ in range(3):
            made = self._sampler.probe([probe] * min(2, self._sampler.jobs))
            if failed := [attempt for _, attempt in made if attempt.crash]:
                return Witness(failed)
        return Witness([])

    def _lifted(self, lead: Entries, witness: Witness) -> Entries:
        length, rate = tuple(e for e in lead if ":" not in e), self._rate(lead, 4)
        for line in witness.better_lines():
            self._lines.setdefault(line.site, line)
            entries = (line.site, *length)
            if entries == lead:
                break
            if self._rate(entries, 2) and self._rate(entries, 4) >= min(rate, _STEADY) - 0.2:
                return entries
        return lead

    def _strongest(self, entries: Entries) -> Entries:
        lines = tuple(entry for entry in entries if ":" in entry)
        options = list(dict.fromkeys([entries, (*lines, _LONG), (*lines, _LONGEST)]))
        hangs = any(
            self._observed.examples[id][1].kind is Kind.TIMEOUT for id in self._symptoms(entries)
        )
        steady = (o for o in options if self._rate(o, 4) == 1 == self._rate(o, 4 if hangs else 10))
        return next(steady, None) or max(options, key=self._rate)

    def _symptoms(self, entries: Entries) -> Counter[str]:
        made = self._observed.made_with(_settings(entries))
        return Counter(entry.signature for entry in made if entry.signature and self._fails(entry))

    def _confirmed(
        self, provoking: Entries | None, calming: Entries | None, race: Race
    ) -> Race | None:
        """All that one pause brings on is one bug. A known failure must be a part of it."""
        observed, before = self._observed, set(self._observed.followed)
        if provoking and self._is_known and before.isdisjoint(self._symptoms(provoking)):
            self._rate(provoking, 16)
        symptoms = set(self._symptoms(provoking) if provoking else before)
        if not symptoms or (self._is_known and before.isdisjoint(symptoms)):
            return None
        observed.followed = symptoms | (before if self._is_known else set())
        self._sampler.say("confirming the line")
        finding = self._search.comparer.compare(observed, PAUSE, provoking, calming, {}, True)
        if not finding:
            observed.followed = before
            return None
        if provoking:
            observed.followed |= self._symptoms(provoking).keys()
        self._search.findings.by_factor[PAUSE.name] = finding
        return race

    def _places(self, entries: Entries) -> tuple[Place, ...]:
        sites = (entry.removesuffix(TOGETHER).removesuffix(IN_TURN) for entry in entries)
        return tuple(self._lines[site].place for site in sites if site in self._lines)


def _settings(entries: Entries) -> Settings:
    return {PAUSE.name: entries}


@dataclass(frozen=True, slots=True)
class _PartsOfList:
    """Samples some of a setting's lines for the subset search."""

    search: Search
    whole: Entries
    question: Question

    def entries(self, lines: frozenset[str]) -> Entries:
        return tuple(entry for entry in self.whole if entry in lines or ":" not in entry)

    def tally(self, subset: frozenset[str]) -> Sample:
        return self.search.observed.tally(_settings(self.entries(subset)), self.question)

    def width(self, subset: frozenset[str]) -> int:
        return self.search.observed.sampler.jobs

    def attempt(self, subsets: Sequence[frozenset[str]]) -> None:
        self.search.observed.attempt([_settings(self.entries(subset)) for subset in subsets])
