"""Names the operation that made the NaN or the infinity which the program ends up with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from recrash.factors import RANDOM_SEED
from recrash.factors.training import NAN_CHECK
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import PRINTED_NON_FINITE, Sighting
from recrash.model.explanation import Cause, Proof
from recrash.parse.non_finite import prints_a_loss, speaks_of_nan
from recrash.workspace.paths import own_frames

_SEEDS = 24  # that are checked, once a NaN has been seen
_BLIND_SEEDS = 8  # for a job that has printed only finite losses so far
_MOST_PLACES = 3


def has_nan(case: Case) -> bool:
    """Tell whether the followed failure is about NaN or, with none, whether a NaN was printed."""
    if not case.crash:
        return any(map(_printed_nan, (*case.first_trials, *case.trials)))
    examples = [case.examples[id] for id in case.followed]
    lines = (
        attempt.source_at(frame.file, frame.line) or ""
        for attempt in examples
        for frame in own_frames(attempt.crash.python_stack if attempt.crash else ())[:1]
    )
    return speaks_of_nan(case.crash, " ".join(lines))


def origins(case: Case) -> Iterator[Hypothesis]:
    """Yield a search for the operation that makes NaN.

    For a job that has printed only finite losses, the search first looks for a seed that gives a
    NaN.
    """
    has_a_loss = any(prints_a_loss(trial.attempt.output) for trial in case.first_trials)
    if has_nan(case):
        yield Inquiry("looking for the operation that makes NaN", 0, partial(_find, case))
    elif has_a_loss and not case.is_known and case.survey.may(Use.DRAWS):
        cost = _BLIND_SEEDS * case.experiment.cost(case.guess(RANDOM_SEED, 1))
        yield Inquiry("looking for a seed that makes NaN", cost, partial(_provoke, case))


def _printed_nan(trial: Trial) -> bool:
    return any(note.startswith(PRINTED_NON_FINITE) for note in trial.attempt.notes)


def _seeded(case: Case, base: Treatment, count: int) -> list[Treatment]:
    if RANDOM_SEED.name in case.experiment.repro.factors:
        return []
    return [base.setting(RANDOM_SEED, seed) for seed in range(1, count + 1)]


def _provoke(case: Case) -> None:
    case.experiment.run(_seeded(case, case.base, _BLIND_SEEDS), until=lambda _: has_nan(case))
    if has_nan(case):
        _find(case)


def _find(case: Case) -> None:
    experiment, followed = case.experiment, case.followed

    def shows(trial: Trial) -> bool:
        return trial.failure in followed if followed else _printed_nan(trial)

    if any(each.cause.factor == "nan" for each in case.findings.values()):
        return None
    checked = case.guess(NAN_CHECK, "on")
    known = [t.treatment.setting(NAN_CHECK, "on").plus(t.seeds) for t in case.trials if shows(t)]
    known = [each for each in known if each.get(RANDOM_SEED) is not None][:2]
    unseeded = [checked] * all(map(shows, case.baseline))
    waiting, made = [*unseeded, *known, *_seeded(case, checked, _SEEDS)], list[Trial]()
    waiting += [checked] * (_SEEDS - len(waiting))
    while batch := waiting[: 1 if waiting[:1] == unseeded else experiment.jobs]:
        del waiting[: len(batch)]
        made += (latest := experiment.run(batch))
        if error := next((trial.error for trial in latest if trial.error), None):
            return case.note(f"Its operations could not be checked for NaN: {error}")
        for first in filter(shows, latest):
            again = experiment.run([first.treatment] * 2, fresh=True)
            clean = [trial for trial in made if trial.passed]
            found = [_suspects(trial, clean) for trial in again if shows(trial)]
            if len(found) == 2 and not any(found):
                return case.note(
                    "No operation of PyTorch, TensorFlow or NumPy was seen to make it."
                )
            if len(found) == 2 and all(found) and found[0][0].site == found[1][0].site:
                symptoms = frozenset(filter(None, (trial.failure for trial in again)))
                cause = _cause(case, found[0])
                return case.add_finding(Finding(cause, symptoms, recipe=first.treatment))
    return case.note("No setting was found that brings the NaN on each time.")


def _suspects(trial: Trial, clean: Sequence[Trial]) -> list[Sighting]:
    """Return the sightings at which a trial's NaN is likeliest to have begun.

    That is the origin of the NaN that the program last used. Failing that, it is each NaN that the
    `clean` trials did not make.

    NumPy's values cannot be followed, nor a tensor from one process to another.
    """
    for kind in ("nan used", "nan held last"):
        last = {each.who: each for each in trial.seen(kind) if not each.rank}
        if last:
            made = {(each.who, each.place): each.time for each in trial.seen("nan made")}
            return [min(last.values(), key=lambda e: made.get((e.who, e.place), e.time))]
    kinds = ("nan made", "nan warned")
    harmless = {each.site for other in clean for kind in kinds for each in other.seen(kind)}
    untraced = [e for e in trial.attempt.sightings if e.kind in kinds and e.site not in harmless]
    given = [*trial.seen("nan held last"), *trial.seen("nan used")]
    return untraced[:_MOST_PLACES] or given[-1:]


def _cause(case: Case, suspects: Sequence[Sighting]) -> Cause:
    first, *others = suspects
    places = [replace(first.place, role="change")]
    places += [replace(first.other, role="backward")] if first.other else []
    places += [replace(each.place, role="warned") for each in others]
    evidence = (f"in step {first.amount}, " if first.amount else "") + first.value
    if printed := sum(map(_printed_nan, case.baseline)):
        evidence += f". With nothing changed, {printed}/{len(case.baseline)} attempts printed one"
    meaning, advice = NAN_CHECK.meaning, NAN_CHECK.advice
    if first.other:
        meaning = "the gradient of this line is where the values stop being finite"
    if first.rank:
        meaning = "this is the first line that is given values which are not finite"
        advice = "Check the data and the constants that reach it."
    elif "uninitialised" in first.value:
        advice = "Fill the tensor before it is read, or make it with zeros."
    return Cause(
        factor="nan",
        provoking=None,
        calming=None,
        beside={},
        hides_only=False,
        evidence=evidence,
        meaning=meaning,
        advice=advice,
        places=tuple(places),
        proof=Proof.OBSERVED,
    )
