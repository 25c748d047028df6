"""Finds the user's line that asks for the draw which decides the outcome."""

import itertools
from dataclasses import replace

from recrash.factors import BY_NAME, RANDOM_SEED, Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Split, Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.strategies.sites import sites_of, values_at, with_place
from recrash.model.explanation import Cause
from recrash.stats.intervals import clean_bound

_SEEDS_FOR_A_RATE = 20
_OTHER_SEEDS = (1000, 2000, 3000)
_MOST_LINES = 12
_SHARE_FOR_THE_LIBRARY = 0.5  # of the time that is left


def with_draw(case: Case, finding: Finding) -> Cause:
    """Return the cause with the line that draws, and with how many of the seeds have failed."""
    factor, cause = BY_NAME[finding.cause.factor], finding.cause
    failures, seeds = case.rate(_one_for_each_seed(case, factor), finding.symptoms)
    if seeds >= _SEEDS_FOR_A_RATE:
        cause = replace(cause, evidence=f"{cause.evidence}. Of {seeds} seeds, {failures} failed")
    case.add_finding(finding := replace(finding, cause=cause))
    asked = _with_last_deciding_draw(case, finding) if factor is RANDOM_SEED else None
    if not asked:
        return with_place(case, finding)
    # A test is mended at its own line. A script's bug is more often in the library that it asks.
    elsewhere = {each.file for each in case.survey.places(Use.DRAWS)} - {asked.places[0].file}
    if elsewhere and len(asked.places) == 1 and not Outline(case).is_of_tests:
        case.add_finding(replace(finding, cause=asked))
        with case.experiment.budget.share(_SHARE_FOR_THE_LIBRARY):
            located = with_place(case, finding)
            return located if located.places else asked
    return asked


def margin_of_draws(case: Case) -> str | None:
    """Say how rare a failing draw must be, if many seeds have all passed."""
    made = [trial for trial in _one_for_each_seed(case, RANDOM_SEED) if not trial.error]
    if len(made) < _SEEDS_FOR_A_RATE or not all(trial.passed for trial in made):
        return None
    return f"It passed with {len(made)} random seeds, so {clean_bound(len(made))} of draws fail it."


def _one_for_each_seed(case: Case, factor: Factor) -> list[Trial]:
    alone = {t.treatment: t for t in case.trials if [*case.changes(t.treatment)] == [factor.name]}
    return list(alone.values())


def _with_last_deciding_draw(case: Case, finding: Finding) -> Cause | None:
    """Return the cause with the last line whose draws matter, or None if none is found.

    It keeps the failing seed up to a line, and uses another from there on. The last line at which
    that takes the failure away is the answer. This needs no second search for a rare seed, but
    holds only where the lines draw one after another.
    """
    experiment, failing, passing = case.experiment, finding.provoking, finding.calming
    if not (failing and passing) or failing.get(RANDOM_SEED) is None:
        return None
    if case.survey.may(Use.THREADS):
        return None
    experiment.say("looking for the draw that matters")
    outline, shows = Outline(case), case.shows(finding.symptoms)
    split = Split(RANDOM_SEED.name, (), 0, "tests" if outline.is_of_tests else "own")
    traced = [replace(each, split=split) for each in (failing, passing)]
    experiment.run(traced, fresh=True)
    failed, passed = (experiment.trials_of(each)[0] for each in traced)
    in_order = [each.site for each in sorted(failed.seen("site"), key=lambda each: each.time)]
    askers = [site for site, _ in itertools.groupby(in_order)]
    if not (askers and shows(failed)) or len(set(askers)) < len(askers):
        return None

    def switched(site: str, seed: int) -> Treatment:
        return replace(failing, split=replace(split, chosen=(site,), other=seed))

    site, kept = askers[0], traced[0]
    is_sure = len(askers) == 1 and not case.survey.may(Use.PROCESSES)
    for site in askers[::-1][:_MOST_LINES] * (not is_sure):
        options = [switched(site, seed) for seed in _OTHER_SEEDS]
        experiment.run(options, until=lambda made: any(trial.passed for trial in made))
        if cured := next(
            (t for each in options for t in experiment.trials_of(each) if t.passed), None
        ):
            is_sure, passed = bool(compare(experiment, kept, cured.treatment, shows)), cured
            break
        kept = options[0]
    if not is_sure:
        return None
    place = sites_of(failed)[site].place
    inside = [each for each in case.survey.places(Use.DRAWS) if each.line]
    is_for_it = 1 in (len(inside), len(askers))
    inside = [each for each in inside[:1] if is_for_it and each.file != place.file]
    places = replace(place, role="change"), *(replace(each, role="library") for each in inside)
    return replace(finding.cause, places=places, values=values_at(site, failed, passed))
