"""Takes a pause that changes the outcome down to the line that opens the race's window."""

from dataclasses import replace
from functools import partial

from recrash.factors import PAUSE
from recrash.factors.pauses import Pause, Way
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Remedy, Standing
from recrash.jobs.explain.engine.survey import CONCURRENCY, Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.source.syntax import is_assertion
from recrash.jobs.explain.strategies.pauses import LENGTHS, lines_of, with_pause
from recrash.jobs.explain.strategies.stalls import ORDINARY
from recrash.jobs.explain.strategies.waits import WORDS, guessed_remedy, with_guessed_remedy
from recrash.jobs.explain.strategies.witness import Witness, witness_of
from recrash.model.attempt import Place, Sighting
from recrash.model.explanation import Cause, CauseKind

_MOST_NEEDED = 3  # lines
_TRIES = 4  # of a pause, to compare it with another
_OF_AN_OVERLAP = (
    "a race: it fails when the calls that threads make at this line overlap",
    "Make the call under a lock, or give each thread an object of its own.",
)
_OF_A_CHECK_AND_AN_ACT = (
    "a race: something else can run between the check and this line, which acts on it",
    "Put the check and the act under one lock, or make them one step.",
)
_OF_A_STALL = (
    "it counts on nothing being late",
    "Look for the timeout or the sleep that must be beaten, and wait for the event itself.",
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
    case.dead_ends.update(pause.lines * (not pause.way.is_once))
    if pause.way is Way.IN_TURN or not lead.provokes:
        return race.from_a_cure(pause)
    witness = race.witness(pause)
    why = witness.why_no_race(ends_early=pause.way is Way.TOGETHER)
    is_a_window = not why and pause.way is not Way.HOLD and witness.shows_a_window
    remedy = None
    if pause.way is not Way.TOGETHER and not (is_a_window and race.is_of_a_script(pause)):
        remedy = guessed_remedy(case, race.lead_of(pause))
    if remedy and remedy.may_only_stagger and not race.is_in_a_test(pause):
        remedy = None
    # A sleep is no wait however long it is, but a limit can be generous.
    is_too_long = witness.times_paused * pause.milliseconds > ORDINARY and not case.is_known
    if remedy and not (is_too_long and remedy.kind is CauseKind.DEADLINE):
        return race.of_a_remedy(pause, witness, remedy)
    is_only_late = bool(why or remedy) or (pause.way.is_once and not is_a_window)
    if (is_only_late and is_too_long) or (why and pause.way is Way.TOGETHER):
        race.dismiss(pause, remedy)
        return None
    if is_only_late:
        return race.of_a_stall(pause, is_timed=bool(why))
    return race.of_overlap(pause) if pause.way is Way.TOGETHER else race.of_a_window(pause, witness)


class _Race:
    """The pauses that are tried around one lead."""

    def __init__(self, case: Case, lead: Lead) -> None:
        self._case, self._lead, self._experiment = case, lead, case.experiment
        outline = {e.site: replace(e, rank=0) for e in case.survey.of_kind("ran")}
        outline |= {e.site: replace(e, rank=2) for e in case.survey.of_kind("turn")}
        self._lines = {**outline, **lines_of(case).by_site}
        assert lead.treatment.pause
        self._first = lead.treatment.pause

    def _treatment(self, pause: Pause) -> Treatment:
        treatment = with_pause(self._lead.treatment, pause)
        self._case.dead_ends.add(treatment)
        return treatment

    def symptoms(self, pause: Pause) -> frozenset[str]:
        """All that one pause brings on is one bug."""
        return self._lead.symptoms | set(leads.brought_on(self._case, self._treatment(pause)))

    def lead_of(self, pause: Pause) -> Lead:
        return replace(self._lead, treatment=self._treatment(pause), symptoms=self.symptoms(pause))

    def _rate(self, pause: Pause, attempts: int = _TRIES) -> float:
        trials = self._experiment.at_least(self._treatment(pause), attempts)
        return self._case.rate(trials, self.symptoms(pause)).share

    def _is_steady(self, pause: Pause) -> bool:
        self._experiment.at_least(self._treatment(pause), 1)
        return leads.is_steady(self._case, self.lead_of(pause))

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

    def is_of_a_script(self, pause: Pause) -> bool:
        """Whether it makes a script raise an error, and not merely miss one of its own checks."""
        outline = Outline(self._case)
        failing = outline.failing(self.symptoms(pause))[:1]
        return not outline.is_of_tests and not any(is_assertion(each.node) for each in failing)

    def is_in_a_test(self, pause: Pause) -> bool:
        """Whether it holds up the code of a test, or its event loop, and not what is tested."""
        outline = Outline(self._case)
        files = [self._lines[site].place.file for site in pause.lines]
        return outline.is_of_tests and (pause.way.is_once or all(map(outline.holds, files)))

    def from_a_cure(self, pause: Pause) -> Lead | None:
        """Where threads need only take a line in turn, starting it together may be a recipe."""
        if self._lead.provokes:
            return None  # turns that make it fail only hold a thread up
        if pause.way in (Way.TOGETHER, Way.HOLD):
            return None
        if pause.way in (Way.WAIT, Way.STALL):
            details = partial(_with_details, places=self.places(pause), words=_OF_A_CURE)
            is_always = self._case.tally(self._case.base).is_steady
            standing = Standing.FINAL if is_always else Standing.VAGUE
            lead = replace(self.lead_of(pause), standing=standing, with_details=details)
            return with_guessed_remedy(self._case, lead) if is_always else lead
        together = replace(pause, way=Way.TOGETHER)
        if self._rate(together) >= min(0.75, self._case.usual(self._lead.symptoms).share):
            return replace(self.of_overlap(together), standing=Standing.VAGUE)
        details = partial(_with_details, places=self.places(pause), words=_OF_AN_OVERLAP)
        return replace(self.lead_of(pause), with_details=details)

    def of_overlap(self, together: Pause) -> Lead:
        in_turn = self._treatment(replace(together, way=Way.IN_TURN))
        details = partial(_with_details, places=self.places(together), words=_OF_AN_OVERLAP)
        return replace(
            self.lead_of(together), provokes=True, opposite=in_turn, with_details=details
        )

    def of_a_remedy(self, pause: Pause, witness: Witness, remedy: Remedy) -> Lead:
        """A failure that an edit of a sleep, a limit or a check takes away."""
        late, who = witness.late() if remedy.kind is CauseKind.MISSING_WAIT else (None, None)
        is_a_child = pause.way is Way.HOLD and not late and remedy.kind is CauseKind.MISSING_WAIT
        places = (replace(late, role="late"),) if late else self.places(pause, "paused")
        late_one = "a child process" if is_a_child else who
        details = partial(_with_details, places=places, words=_OF_A_STALL, late=late_one)
        best = pause if pause.way.is_once else self._strongest(pause)
        standing = Standing.VAGUE if remedy.may_only_stagger else Standing.FINAL
        return replace(self.lead_of(best), remedy=remedy, standing=standing, with_details=details)

    def of_a_stall(self, pause: Pause, is_timed: bool) -> Lead:
        """A failure that comes when a line is late, with neither a race nor a remedy in sight."""
        best = pause if pause.way.is_once else self._strongest(pause)
        details = partial(_with_details, places=self.places(best, "paused"), words=_OF_A_STALL)
        if is_timed or not self._case.survey.may(*CONCURRENCY):  # so a clock has noticed
            details = partial(details, words=WORDS[CauseKind.DEADLINE], kind=CauseKind.DEADLINE)
        return replace(self.lead_of(best), standing=Standing.VAGUE, with_details=details)

    def dismiss(self, pause: Pause, remedy: Remedy | None) -> None:
        """Notes a failure that only a hold-up brings on which few machines have."""
        place, symptoms = self.places(pause)[0], self.symptoms(pause)
        limit = f" The limit is at {remedy.place.file}:{remedy.place.line}." if remedy else ""
        self._case.beyond_its_margin = self._case.beyond_its_margin or (
            f"It fails if it is held up for over {ORDINARY} ms in all at {place.file}:{place.line},"
            f" which is too long to count as a cause.{limit}"
        )
        if pause.milliseconds > ORDINARY:
            self._case.disown(PAUSE, symptoms)

    def of_a_window(self, pause: Pause, witness: Witness) -> Lead:
        # The window may be at another line, which has other visits.
        plain = Pause(pause.lines, milliseconds=pause.milliseconds, singly=True)
        moved = pause = plain if pause.way.is_once and self._rate(plain) > 0.5 else pause
        if len(pause.lines) == 1:
            moved = self._after_the_call(pause, witness) or self._outermost(pause, witness)
        if not witness.meanwhile()[1]:
            moved = self._before_the_failing_line(moved) or moved
        best = self._strongest(moved)
        witness = witness if moved == pause else self.witness(best)
        meanwhile, shared = witness.meanwhile()
        # Without shared state, the pause may only stagger threads, which then meet elsewhere.
        is_vague = not (shared or (witness.saw_other_processes and self._is_where_it_fails(best)))
        places = self.places(best, "paused" if is_vague else "change")
        check = None if is_vague else witness.check()
        details = partial(
            _with_details,
            places=(places[0], *([replace(check, role="check")] if check else []), *places[1:]),
            meanwhile=meanwhile,
            shared=shared,
            words=_OF_A_CHECK_AND_AN_ACT if check else None,
            kind=None if is_vague else CauseKind.RACE,
        )
        standing = Standing.VAGUE if is_vague else Standing.FINAL
        return replace(self.lead_of(best), standing=standing, with_details=details)

    def _failing_lines(self, pause: Pause) -> list[str]:
        """The sites in the stacks of the failures that a pause brings on, the user's own first."""
        crashes = (self._case.examples[id].crash for id in sorted(self.symptoms(pause)))
        frames = [f for crash in crashes if crash for f in crash.python_stack]
        sites = [
            each
            for frame in frames
            for each in self._lines.values()
            if each.place.line == frame.line and (frame.file or "").endswith(each.place.file)
        ]
        return [each.site for each in sorted(sites, key=lambda each: each.rank)]

    def _is_where_it_fails(self, pause: Pause) -> bool:
        """Whether the pause is in a function that the failure passes through."""
        place = self._lines[pause.lines[0]].place
        failing = (self._lines[site].place for site in self._failing_lines(pause))
        return any((p.file, p.function) == (place.file, place.function) for p in failing)

    def _before_the_failing_line(self, pause: Pause) -> Pause | None:
        """The act of a check and an act is often what fails, and its own window is the truest."""
        sites = self._failing_lines(pause)[:1]
        if not sites or sites[0] in pause.lines:
            return None
        moved = Pause(tuple(sites), singly=True)
        return next((each for each in (moved, *_longer(moved)) if self._rate(each) > 0.5), None)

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
        rate = leads.hits(self._case, self.lead_of(pause)).share
        for line in witness.better_lines():
            known: Sighting = self._lines.get(line.site, replace(line, other=None))
            self._lines[line.site] = replace(known, place=line.place)
            moved = replace(pause, lines=(line.site,))
            if moved == pause or (self._rate(moved, 2) and self._rate(moved) >= rate - 0.3):
                return moved
        return pause

    def _strongest(self, pause: Pause) -> Pause:
        other = pause if pause.way.is_once else replace(pause, singly=not pause.singly)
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
    kind: CauseKind | None = None,
    late: str | None = None,
) -> Cause:
    if cause.factor != PAUSE.name:
        return cause
    return replace(
        cause,
        places=(*places, *([replace(meanwhile, role="meanwhile")] if meanwhile else [])),
        meanwhile=meanwhile,
        shared=shared,
        kind=kind,
        late=late,
        meaning=words[0] if words else cause.meaning,
        advice=words[1] if words else cause.advice,
    )
