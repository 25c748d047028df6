"""Tries other lines and lengths for a pause that has changed the outcome."""

from dataclasses import replace

from recrash.factors import PAUSE
from recrash.factors.pauses import Pause
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.strategies.pauses import LENGTHS, lines_of, with_pause
from recrash.jobs.explain.strategies.witness import PauseObservations, observe_pause
from recrash.model.attempt import Place
from recrash.model.explanation import Cause, CauseKind

_MOST_NEEDED = 3  # lines
_TRIES = 4  # of a pause, to compare it with another


class PauseTrials:
    """The pauses that are tried around one lead."""

    def __init__(self, case: Case, lead: Lead) -> None:
        self.case, self.lead, self._experiment = case, lead, case.experiment
        outline = {e.site: replace(e, rank=0) for e in case.survey.of_kind("ran")}
        outline |= {e.site: replace(e, rank=2) for e in case.survey.of_kind("turn")}
        delayed = {e.site: replace(e, rank=1) for t in case.trials for e in t.seen("delayed")}
        self.lines = {**delayed, **outline, **lines_of(case).by_site}
        assert lead.treatment.pause
        self._first = lead.treatment.pause

    def treatment(self, pause: Pause) -> Treatment:
        treatment = with_pause(self.lead.treatment, pause)
        self.case.dead_ends.add(treatment)
        return treatment

    def symptoms(self, pause: Pause) -> frozenset[str]:
        """Return the lead's failures and all that this pause brings on, which count as one bug."""
        return self.lead.symptoms | set(leads.brought_on(self.case, self.treatment(pause)))

    def lead_of(self, pause: Pause) -> Lead:
        return replace(self.lead, treatment=self.treatment(pause), symptoms=self.symptoms(pause))

    def rate(self, pause: Pause, attempts: int = _TRIES) -> float:
        trials = self._experiment.at_least(self.treatment(pause), attempts)
        return self.case.rate(trials, self.symptoms(pause)).share

    def _is_steady(self, pause: Pause) -> bool:
        self._experiment.at_least(self.treatment(pause), 1)
        return leads.is_steady(self.case, self.lead_of(pause))

    def fewest_lines(self) -> Pause | None:
        case, lead, first = self.case, self.lead, self._first
        if len(first.lines) < 2:
            return first
        if lead.provokes and not leads.hits(case, lead).is_steady:
            # One of its lines may do far better than all, which get in each other's way.
            singles = [replace(first, lines=(line,)) for line in first.lines]
            self._experiment.run([self.treatment(each) for each in singles])
            if best := next(filter(self._is_steady, singles), None):
                return best

        def only(lines: frozenset[str]) -> Pause:
            return replace(first, lines=tuple(line for line in first.lines if line in lines))

        question, usual = leads.question_of(case, lead), leads.usual_rate(case, lead)
        needed = leads.needed_items(
            self._experiment,
            [first.lines],
            lambda lines: self.treatment(only(lines)),
            question,
            usual,
            _MOST_NEEDED,
            too_low=0.25,
        )
        return only(needed) if needed and len(needed) <= _MOST_NEEDED else None

    def witness(self, pause: Pause) -> PauseObservations:
        return observe_pause(self.case, self.treatment(pause), self.symptoms(pause))

    def places(self, pause: Pause, role: str = "change") -> tuple[Place, ...]:
        """Return the pause's lines, and then the user's own line whose call holds the first."""
        first, *others = (self.lines[site] for site in pause.lines)
        caller = [replace(first.other, role="caller")] if first.other else []
        return (
            replace(first.place, role=role),
            *(replace(e.place, role="paused") for e in others),
            *caller,
        )

    def strongest(self, pause: Pause) -> Pause:
        """Return the first steady variant of a pause, or else the one that fails most often."""
        other = pause if pause.way.is_once else replace(pause, singly=not pause.singly)
        options = [pause, other, *longer(pause)[:1], *longer(other)[:1], *longer(pause)[1:]]
        return next(filter(self._is_steady, options), None) or max(options, key=self.rate)


def longer(pause: Pause) -> list[Pause]:
    return [replace(pause, milliseconds=n) for n in LENGTHS if n > pause.milliseconds][:2]


def with_race_details(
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
