"""Takes a pause that changes the outcome down to the line that opens the race's window."""

from dataclasses import replace
from functools import partial

from recrash.factors import PAUSE
from recrash.factors.pauses import Pause, Way
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.strategies.deadlines import is_a_deadline
from recrash.jobs.explain.strategies.pauses import LENGTHS, lines_of, with_pause
from recrash.jobs.explain.strategies.witness import Witness, witness_of
from recrash.model.attempt import Place, Sighting
from recrash.model.explanation import Cause

_MOST_NEEDED = 3  # lines
_TRIES = 4  # of a pause, to compare it with another
_OF_AN_OVERLAP = (
    "a race: it fails when the calls that threads make at this line overlap",
    "Make the call under a lock, or give each thread an object of its own.",
)
_OF_A_STALL = (
    "it counts on this line not being late",
    "Look for the timeout or the sleep that it must beat, and wait for the event itself.",
)
_OF_A_CURE = (
    "it does not wait: it passes once others have had time to run before this line",
    "Before this line, wait for the thing itself: join, await, or poll with a limit.",
)


def may_be_in_compiled_code(case: Case) -> bool:
    """Whether it fails by itself, in a program with compiled code, which no pause can open."""
    return bool(case.tally(case.base).failures) and case.survey.saw(Use.NATIVE)


def best_pause(case: Case, lead: Lead) -> Lead | None:
    """The most telling pause that does as well as the lead's, unless that shows no race."""
    race = _Race(case, lead)
    case.experiment.say("narrowing down the lines")
    pause = race.fewest_lines()
    if not pause:
        return None
    case.dead_ends.update(pause.lines)
    if pause.way is Way.IN_TURN or not lead.provokes:
        return race.from_a_cure(pause)
    witness = race.witness(pause)
    symptoms, longest = race.symptoms(pause), min(_TRIES * pause.milliseconds, LENGTHS[2])
    if is_a_deadline(case, symptoms, longest):
        case.disown(PAUSE, symptoms - case.followed)
        return None  # its own strategy names that better
    why = witness.why_no_race(ends_early=pause.way is Way.TOGETHER)
    if why and case.is_known:
        return race.of_a_stall(pause)
    if why:
        place = race.places(pause)[0]
        if not any(note.startswith("A pause before") for note in case.notes):
            case.note(f"A pause before {place.file}:{place.line} makes it fail, but {why}.")
        case.disown(PAUSE, symptoms)
        return None
    return race.of_overlap(pause) if pause.way is Way.TOGETHER else race.of_a_window(pause, witness)


class _Race:
    """The pauses that are tried around one lead."""

    def __init__(self, case: Case, lead: Lead) -> None:
        self._case, self._lead, self._experiment = case, lead, case.experiment
        self._lines = dict(lines_of(case).by_site)
        entries = lead.treatment.get(PAUSE)
        assert isinstance(entries, tuple)
        self._first = Pause.of(entries)

    def _treatment(self, pause: Pause) -> Treatment:
        treatment = with_pause(self._lead.treatment, pause)
        self._case.dead_ends.add(treatment)
        return treatment

    def symptoms(self, pause: Pause) -> frozenset[str]:
        """All that one pause brings on is one bug."""
        return self._lead.symptoms | set(leads.brought_on(self._case, self._treatment(pause)))

    def _with(self, pause: Pause) -> Lead:
        return replace(self._lead, treatment=self._treatment(pause), symptoms=self.symptoms(pause))

    def _rate(self, pause: Pause, attempts: int = _TRIES) -> float:
        trials = self._experiment.at_least(self._treatment(pause), attempts)
        return self._case.rate(trials, self.symptoms(pause)).share

    def _is_steady(self, pause: Pause) -> bool:
        self._experiment.at_least(self._treatment(pause), 1)
        return leads.is_steady(self._case, self._with(pause))

    def fewest_lines(self) -> Pause | None:
        case, lead, first = self._case, self._lead, self._first
        if len(first.lines) < 2:
            return first
        if lead.provokes and not leads.hits(case, lead).is_steady:
            # One of its lines may do far better than all, which get in each other's way.
            singles = [replace(first, lines=(line,)) for line in first.lines]
            self._experiment.run([self._treatment(each) for each in singles])
            if best := next(filter(self._is_steady, singles), None):
                return best

        def only(lines: frozenset[str]) -> Pause:
            return replace(first, lines=tuple(line for line in first.lines if line in lines))

        question, usual = leads.question_of(case, lead), leads.usual_rate(case, lead)
        needed = leads.needed_items(
            self._experiment,
            [first.lines],
            lambda lines: self._treatment(only(lines)),
            question,
            usual,
            _MOST_NEEDED,
            too_low=0.25,
        )
        return only(needed) if needed and len(needed) <= _MOST_NEEDED else None

    def witness(self, pause: Pause) -> Witness:
        return witness_of(self._case, self._treatment(pause), self.symptoms(pause))

    def places(self, pause: Pause, role: str = "change") -> tuple[Place, ...]:
        """Its lines, and then the user's own line whose call holds the first."""
        first, *others = (self._lines[site] for site in pause.lines)
        caller = [replace(first.other, role="caller")] if first.other else []
        return (
            replace(first.place, role=role),
            *(replace(e.place, role="paused") for e in others),
            *caller,
        )

    def from_a_cure(self, pause: Pause) -> Lead | None:
        """Where threads need only take a line in turn, starting it together may be a recipe."""
        if self._lead.provokes:
            return None  # turns that make it fail only hold a thread up
        if pause.way is Way.TOGETHER:
            return None
        if pause.way is Way.WAIT:
            details = partial(_with_details, places=self.places(pause), words=_OF_A_CURE)
            is_always = self._case.tally(self._case.base).is_steady
            standing = Standing.FINAL if is_always else Standing.VAGUE
            return replace(self._with(pause), standing=standing, with_details=details)
        together = replace(pause, way=Way.TOGETHER)
        if self._rate(together) >= min(0.75, self._case.usual(self._lead.symptoms).share):
            return replace(self.of_overlap(together), standing=Standing.VAGUE)
        details = partial(_with_details, places=self.places(pause), words=_OF_AN_OVERLAP)
        return replace(self._with(pause), with_details=details)

    def of_overlap(self, together: Pause) -> Lead:
        in_turn = self._treatment(replace(together, way=Way.IN_TURN))
        details = partial(_with_details, places=self.places(together), words=_OF_AN_OVERLAP)
        return replace(self._with(together), provokes=True, opposite=in_turn, with_details=details)

    def of_a_stall(self, pause: Pause) -> Lead:
        """A failure that is known to happen comes when a line is late, with no race in sight."""
        best = self._strongest(pause)
        details = partial(_with_details, places=self.places(best, "paused"), words=_OF_A_STALL)
        return replace(self._with(best), standing=Standing.VAGUE, with_details=details)

    def of_a_window(self, pause: Pause, witness: Witness) -> Lead:
        moved = pause
        if len(pause.lines) == 1:
            moved = self._after_the_call(pause, witness) or self._outermost(pause, witness)
        best = self._strongest(moved)
        meanwhile, shared = (witness if moved == pause else self.witness(best)).meanwhile()
        # Without shared state, the pause may only stagger threads, which then meet elsewhere.
        is_vague = not (shared or witness.saw_other_processes)
        places = self.places(best, "paused" if is_vague else "change")
        return replace(
            self._with(best),
            standing=Standing.VAGUE if is_vague else Standing.FINAL,
            with_details=partial(_with_details, places=places, meanwhile=meanwhile, shared=shared),
        )

    def _after_the_call(self, pause: Pause, witness: Witness) -> Pause | None:
        """A window in the standard library, where no state is shared, may well be its caller's."""
        line = self._lines[pause.lines[0]]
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
        moved = replace(pause, lines=(following.site,))
        return next((each for each in (moved, *_longer(moved)) if self._rate(each) > 0.5), None)

    def _outermost(self, pause: Pause, witness: Witness) -> Pause:
        rate = leads.hits(self._case, self._with(pause)).share
        for line in witness.better_lines():
            known: Sighting = self._lines.get(line.site, replace(line, other=None))
            self._lines[line.site] = replace(known, place=line.place)
            moved = replace(pause, lines=(line.site,))
            if moved == pause or (self._rate(moved, 2) and self._rate(moved) >= rate - 0.3):
                return moved
        return pause

    def _strongest(self, pause: Pause) -> Pause:
        other = replace(pause, singly=not pause.singly)
        options = [pause, other, *_longer(pause)[:1], *_longer(other)[:1], *_longer(pause)[1:]]
        return next(filter(self._is_steady, options), None) or max(options, key=self._rate)


def _longer(pause: Pause) -> list[Pause]:
    return [replace(pause, milliseconds=n) for n in LENGTHS if n > pause.milliseconds][:2]


def _with_details(
    cause: Cause,
    places: tuple[Place, ...],
    meanwhile: Place | None = None,
    shared: str | None = None,
    words: tuple[str, str] | None = None,  # its meaning and advice, if not the factor's
) -> Cause:
    if cause.factor != PAUSE.name:
        return cause
    return replace(
        cause,
        places=(*places, *([replace(meanwhile, role="meanwhile")] if meanwhile else [])),
        meanwhile=meanwhile,
        shared=shared,
        meaning=words[0] if words else cause.meaning,
        advice=words[1] if words else cause.advice,
    )
