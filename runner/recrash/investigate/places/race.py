"""Finds a race by pausing at the lines that run beside other threads, tasks or processes."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from recrash.factors import PAUSE
from recrash.factors.pauses import IN_TURN, OUTSIDE_EVENTS, SINGLY, TOGETHER
from recrash.investigate.explain import RealSampler, Search, leads
from recrash.investigate.explain.observations import (
    Entry,
    Question,
    Settings,
    count,
    estimate,
    key,
    share,
)
from recrash.investigate.explain.sampler import Probe
from recrash.investigate.places.screens import LENGTHS, Entries, Screens
from recrash.investigate.places.witness import Usual, Witness
from recrash.model.attempt import Place, Sighting
from recrash.model.crash import Kind
from recrash.stats.shift import Sample, p_higher
from recrash.stats.subsets import Rates, needed_subset
from recrash.workspace.paths import is_installed

_COMMON = 0.3  # a rate from which it is easier to make the failure go than come
_STEADY = 0.9
_MOST_NEEDED = 3
_MOST_LEADS = 3
_LAST_LEAD_AT = 0.6  # of the budget


@dataclass(frozen=True)
class Race:
    places: tuple[Place, ...]
    meanwhile: Place | None = None
    shared: str | None = None
    is_overlap: bool = False  # no pause opens it: it is inside a call
    is_vague: bool = False  # the pause may only stagger threads, which then meet elsewhere


class RaceSearch:
    """`survey` has the lines, each once for each of up to two threads that ran it."""

    def __init__(
        self, search: Search, sampler: RealSampler, survey: Sequence[Sighting], ignored: set[str]
    ) -> None:
        self.longer: list[Settings] = []  # to try if its recipe is not steady
        self.dismissed: list[tuple[Place, str]] = []  # where a pause shows no race, and why not
        self._search, self._observed, self._sampler = search, search.observed, sampler
        self._unpaused = Usual(sampler, max(entry.seconds for entry in search.observed.baseline))
        seconds = min(entry.seconds for entry in search.observed.baseline)
        self._screens = Screens(survey, seconds, sampler.jobs)
        self._lines = self._screens.lines
        self._used: set[str] = set()  # entries that have been a lead
        self._second_best: list[tuple[Entries, Race]] = []
        self._related: set[str] = set()  # signatures from a pause around a known symptom's
        self._ignored = set(ignored)  # signatures that a delay alone brings on
        observed = self._observed
        self._is_known = search.knows_the_failure
        # No machine can change the order in which a loop's tasks wake each other. That may stand
        # in for the true cause of a failure that is known, but must not make up a new one.
        has_awaits = any(each.kind == "await" for each in survey)
        self._always = (OUTSIDE_EVENTS,) * (has_awaits and not self._is_known)
        self._usual = estimate(observed.tally({}, self._fails))

    def run(self) -> Race | None:
        self._sampler.say("looking for a race")
        is_common, can_rise = self._usual >= _COMMON, self._usual < _STEADY - 0.05
        is_slow = self._sampler.is_slow
        race = self._from_overlap() if is_common and is_slow else None
        race = race or (self._first_race(self._screens.at_suspects()) if can_rise else None)
        # By now there is a better estimate than the baseline's: most pauses change nothing.
        is_common = is_common and share(count(self._observed.entries, self._fails)) >= _COMMON / 1.5
        if race := race or (self._from_overlap() if is_common and not is_slow else None):
            return race
        screens = self._screens.at_all_lines(1 if is_common else 4) if can_rise else iter(())
        if race := self._first_race(screens):
            return race
        ranked = sorted(
            self._second_best, key=lambda each: (each[1].is_vague, -self._rate(each[0]))
        )
        return next((race for best, race in ranked if self._confirmed(best, _in_turn(best))), None)

    def _first_race(self, screens: Iterator[Entries]) -> Race | None:
        pending = [(*entries, *self._always) for entries in dict.fromkeys(screens)]
        for lead in itertools.islice(self._leads(pending), _MOST_LEADS):
            best, race = self._examined(lead)
            if race and (race.is_vague or self._rate(best) < _STEADY):
                self._second_best.append((best, race))
            elif race and self._confirmed(best, _in_turn(best)):
                return race
        return None

    def _fails(self, entry: Entry) -> bool | None:
        """A race has many symptoms, so any failure may count that could be the known one's."""
        observed, id = self._observed, entry.signature
        if not id or id in observed.followed - self._ignored:
            return observed.failed(entry)
        if id in self._ignored | self._related:
            return id in self._related or None
        known = (observed.examples[each][1] for each in observed.followed)
        is_near = any(observed.signer.strike_nearby(observed.examples[id][1], c) for c in known)
        return True if is_near or not self._is_known else None

    def _passes(self, entry: Entry) -> bool | None:
        return None if entry.error else entry.passed

    def _rate(self, entries: Entries, attempts: int = 0) -> float:
        """Of all that it brings on, after this many attempts or more. 0 if none is the bug."""
        made = self._observed.made_with(_settings(entries))
        self._observed.attempt([_settings(entries)] * (attempts - len(made)))
        made = self._observed.made_with(_settings(entries))
        return self._symptoms(entries).total() / len(made) if any(map(self._fails, made)) else 0

    def _leads(self, pending: list[Entries]) -> Iterator[Entries]:
        observed, used = self._observed, self._used
        while pending and self._sampler.spent < _LAST_LEAD_AT:
            batch, pending = pending[: self._sampler.jobs], pending[self._sampler.jobs :]
            batch = [tuple(entry for entry in each if entry not in used) for each in batch]
            made = observed.attempt([_settings(each) for each in batch if self._places(each)])
            hits = self._hits(made)
            hits = [*(alone for hit in hits[:1] for alone in self._hits_alone(hit)), *hits]
            mix = leads.standing_out(
                observed, hits, self._fails, self._usual, self._usual < _COMMON
            )
            if mix and (needed := self._narrowed(mix, self._fails, self._usual)):
                used.update(entry for entry in needed if ":" in entry)
                pending = batch + pending
                yield needed

    def _hits(self, made: Sequence[Entry]) -> list[Settings]:
        return [entry.settings for entry in made if self._fails(entry)]

    def _hits_alone(self, mix: Settings) -> list[Settings]:
        """One of its lines may do far better than all, which get in each other's way."""
        entries = mix[PAUSE.name]
        assert isinstance(entries, tuple)
        lines, how = ([e for e in entries if (":" in e) is is_line] for is_line in (True, False))
        if len(lines) < 2 or self._sampler.is_slow or self._usual >= _COMMON:
            return []
        untried = (_settings((line, *how)) for line in lines)
        return self._hits(
            self._observed.attempt([s for s in untried if not self._observed.made_with(s)])
        )

    def _narrowed(self, mix: Settings, question: Question, usual: float) -> Entries | None:
        entries = mix[PAUSE.name]
        assert isinstance(entries, tuple)
        self._sampler.say("narrowing down the lines")

        def with_only(lines: frozenset[str]) -> Entries:
            return tuple(entry for entry in entries if entry in lines or ":" not in entry)

        rate = leads.rate_to_keep(self._observed.tally(mix, question), usual)
        parts = leads.Parts(self._observed, lambda lines: _settings(with_only(lines)), question)
        lines = [entry for entry in entries if ":" in entry]
        needed = needed_subset(
            frozenset(lines), [lines], parts, Rates(rate, usual, 0.25), _MOST_NEEDED
        )
        return with_only(needed) if needed else None

    def _calming(self) -> Entries | None:
        """The innermost lines that threads need only take in turn."""
        lines = sorted(self._screens.shared, key=lambda each: -each.depth)
        depths = list(dict.fromkeys(each.depth for each in lines))
        usual = estimate(self._observed.tally({}, self._passes))
        for depth in dict.fromkeys([*depths[:: math.ceil(len(depths) / 6) or 1], *depths[-1:]]):
            # The newest are the likeliest, since the deeper ones were not enough.
            entries = tuple(each.site + IN_TURN for each in lines[::-1] if each.depth >= depth)
            made = self._observed.attempt([_settings(entries)] * min(2, self._sampler.jobs))
            if all(entry.passed for entry in made) and (
                mix := leads.standing_out(self._observed, [_settings(entries)], self._passes, usual)
            ):
                # A lower rate spares the attempts that would check the whole list again.
                return self._narrowed(mix, self._passes, min(usual, 0.15))
        return None

    def _examined(self, lead: Entries) -> tuple[Entries, Race | None]:
        """The most telling setting that does as well, and what was seen under it."""
        witness = self._witness(lead)
        is_overlap = any(entry.endswith(TOGETHER) for entry in lead)
        if why := witness.why_no_race(self._unpaused, is_overlap):
            self.dismissed += [(place, why) for place in self._places(lead)]
            self._ignored |= self._symptoms(lead).keys()
            return lead, None
        if is_overlap:
            return lead, self._overlap_at(lead)
        lifted = lead
        if len(self._places(lead)) == 1:
            lifted = self._after_the_call(lead, witness) or self._lifted(lead, witness)
        best = self._strongest(lifted)
        meanwhile, shared = (witness if lifted == lead else self._witness(best)).meanwhile()
        return best, Race(
            self._places(best),
            meanwhile,
            shared,
            is_vague=not (shared or witness.saw_other_processes),
        )

    def _from_overlap(self) -> Race | None:
        if not (calming := self._calming()):
            return None
        together = tuple(entry.removesuffix(IN_TURN) + TOGETHER for entry in calming)
        provoking = together if self._rate(together, 4) >= min(0.75, self._usual) else None
        is_confirmed = self._confirmed(provoking, calming)
        return self._overlap_at(calming) if is_confirmed else None

    def _witness(self, entries: Entries) -> Witness:
        hangs = self._hangs(entries)
        probe = Probe(key(_settings(entries)), (("witness", True),), 1 if hangs else 3)
        for _ in range(3):
            made = self._sampler.probe([probe] * min(2, self._sampler.jobs))
            known = self._symptoms(entries).keys() | self._observed.followed
            if failed := [a for _, a in made if a.signature and a.signature.id in known]:
                return Witness(failed)
        return Witness([])

    def _after_the_call(self, lead: Entries, witness: Witness) -> Entries | None:
        """A window in the standard library, where no state is shared, may well be its caller's."""
        (line,) = self._lines_of(lead)
        if line.rank < 2 or not (call := line.other) or witness.meanwhile()[1]:
            return None
        later = (
            each
            for each in self._lines.values()
            if (each.place.file, each.place.function) == (call.file, call.function)
            and (each.place.line or 0) > (call.line or 0)
        )
        if not (following := min(later, key=lambda each: each.place.line or 0, default=None)):
            return None
        entries = (following.site, *(entry for entry in lead if ":" not in entry))
        return next(
            (each for each in (entries, *_longer(entries)) if self._rate(each, 4) > 0.5), None
        )

    def _lifted(self, lead: Entries, witness: Witness) -> Entries:
        length, rate = tuple(e for e in lead if ":" not in e), self._rate(lead, 4)
        for line in witness.better_lines():
            self._lines[line.site] = replace(self._lines.get(line.site, line), place=line.place)
            entries = (line.site, *length)
            if entries == lead:
                break
            self._rate(entries, 2)
            if line.site in witness.callers and not self._observed.follows_a_log:
                self._related |= self._symptoms(entries).keys()
            if self._rate(entries) and self._rate(entries, 4) >= min(rate, _STEADY) - 0.2:
                return entries
        return lead

    def _strongest(self, entries: Entries) -> Entries:
        rest = tuple(entry for entry in entries if entry != SINGLY)
        other = rest if SINGLY in entries else (*rest, SINGLY)
        options = [
            entries,
            other,
            *_longer(entries)[:1],
            *_longer(other)[:1],
            *_longer(entries)[1:],
        ]
        hangs = self._hangs(entries)
        steady = (o for o in options if self._rate(o, 4) == 1 == self._rate(o, 4 if hangs else 8))
        return next(steady, None) or max(options, key=self._rate)

    def _hangs(self, entries: Entries) -> bool:
        crashes = (self._observed.examples[id][1] for id in self._symptoms(entries))
        return any(crash.kind is Kind.TIMEOUT for crash in crashes)

    def _symptoms(self, entries: Entries) -> Counter[str]:
        """The failures that it brings on. One that comes anyway must come far more often."""
        made, plain = self._observed.made_with(_settings(entries)), self._observed.made_with({})
        seen = Counter(entry.signature for entry in made if entry.signature)
        usual = Counter(entry.signature for entry in plain)

        def is_brought_on(id: str) -> bool:
            rates = Sample(seen[id], len(made)), Sample(usual[id], len(plain))
            return not usual[id] or id in self._observed.followed or p_higher(*rates) < 0.05

        return Counter({id: seen[id] for id in seen.keys() - self._ignored if is_brought_on(id)})

    def _confirmed(self, provoking: Entries | None, calming: Entries | None) -> bool:
        """All that one pause brings on is one bug. A known failure must be a part of it."""
        observed, before = self._observed, set(self._observed.followed)
        known = before | self._related
        if provoking and self._is_known and known.isdisjoint(self._symptoms(provoking)):
            self._rate(provoking, 16)
        symptoms = set(self._symptoms(provoking) if provoking else before)
        if not symptoms or (self._is_known and known.isdisjoint(symptoms)):
            return False
        observed.followed = symptoms | (before if self._is_known else set())
        self._sampler.say("confirming the line")
        finding = self._search.comparer.compare(observed, PAUSE, provoking, calming, {}, True)
        if not finding:
            observed.followed = before
            return False
        if provoking:
            observed.followed |= self._symptoms(provoking).keys() | self._of_other_pauses(provoking)
        self._search.findings.by_factor[PAUSE.name] = finding
        self.longer = list(map(_settings, _longer(provoking))) if provoking and not calming else []
        return True

    def _of_other_pauses(self, entries: Entries) -> set[str]:
        """The failures that only pauses brought on, in the same file of a library."""
        files = [
            p.file.rpartition("-packages/")[2]
            for p in self._places(entries)
            if is_installed(p.file)
        ]
        unpaused = {e.signature for e in self._observed.entries if PAUSE.name not in e.settings}
        return {
            id
            for id, (_, crash) in self._observed.examples.items()
            if id not in unpaused | self._ignored
            and any((frame.file or "").endswith(tuple(files)) for frame in crash.python_stack[:2])
        }

    def _overlap_at(self, entries: Entries) -> Race:
        """The user's own line, whose call holds the first, comes last."""
        lines = self._lines_of(entries)
        places = [*(each.place for each in lines), *filter(None, [lines[0].other])]
        return Race(tuple(places), is_overlap=True)

    def _lines_of(self, entries: Entries) -> list[Sighting]:
        sites = (entry.removesuffix(TOGETHER).removesuffix(IN_TURN) for entry in entries)
        return [self._lines[site] for site in sites if site in self._lines]

    def _places(self, entries: Entries) -> tuple[Place, ...]:
        return tuple(each.place for each in self._lines_of(entries))


def _longer(entries: Entries) -> list[Entries]:
    lines = tuple(entry for entry in entries if not entry.endswith("ms"))
    now = next((n for n, length in enumerate(LENGTHS, 1) if length in entries), 0)
    return [(*lines, length) for length in LENGTHS[now : now + 2]]


def _in_turn(entries: Entries) -> Entries | None:
    """The opposite of starting lines together. A plain pause has none."""
    lines = (entry.removesuffix(TOGETHER) for entry in entries if entry.endswith(TOGETHER))
    return tuple(line + IN_TURN for line in lines) or None


def _settings(entries: Entries) -> Settings:
    return {PAUSE.name: entries}
