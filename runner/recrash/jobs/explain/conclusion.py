"""Builds the explanation of what an investigation has shown, however far it got."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from recrash.campaign.results import DistinctResults
from recrash.factors import BY_NAME, TEST_ORDER
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.exclusion import Exclusion
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Finding, Standing
from recrash.jobs.explain.engine.limits import is_timeout
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.strategies.draws import margin_of_draws
from recrash.jobs.explain.strategies.stalls import margin_in_words
from recrash.jobs.explain.suite import Suite
from recrash.model.attempt import Place
from recrash.model.crash import Signature
from recrash.model.explanation import Cause, Explanation, OtherFailure, Proof, Recipe, Suspect
from recrash.model.patterns import regex
from recrash.model.text import counted, duration_text
from recrash.parse.numbers import first_difference
from recrash.stats.intervals import anytime_interval
from recrash.stats.shift import Sample, total
from recrash.workspace.paths import from_folder, own_frames

_AS_STRONG = 0.15  # a smaller gap between two causes' effects may be chance
_ALWAYS = 4  # attempts that must all have failed, for a repro to be its own recipe
_LEAD_P_VALUE = 0.01
_NUMERIC_WARNING = regex(
    r"(?m)^\s*(.+\.py):(\d+): RuntimeWarning: "
    r"((?:invalid value|divide by zero|overflow) encountered.*|Mean of empty slice.*)"
)
_NOT_A_NUMBER = regex(r"(?i)\b(nans?|infs?|infinity|(non-?)?finite)\b|^AssertionError None$")


def conclude(case: Case, named_test: str | None) -> Explanation:
    """Build the explanation of one case.

    `named_test` is the test that the user chose, which the answer names even if order plays no
    part.
    """
    experiment, findings = case.experiment, ranked(case)
    symptoms = _symptoms(case, findings)
    signature = _main_signature(case, findings, symptoms)
    baseline, stored = _baseline(case, findings, symptoms)
    named = {finding.cause.factor for finding in findings}
    unusable = {item.factor for item in case.not_tried if item.setting is None}
    unnamed = [f for name, f in case.open_factors.items() if name not in named | unusable]
    unnamed = [] if case.is_about_results else unnamed
    exclusion = Exclusion(case)
    cleared = list(filter(exclusion.is_ruled_out, unnamed))
    recipe = _recipe(case, findings, symptoms)
    found = Explanation(
        name=experiment.repro.label,
        test=case.base.test if case.base.order or TEST_ORDER.name in named else named_test,
        signature=signature,
        baseline=anytime_interval(*baseline),
        baseline_failures=baseline.failures,
        baseline_attempts=baseline.attempts,
        stored_attempts=stored,
        causes=tuple(_with_secrets_hidden(case, each.cause) for each in _distinct(findings)),
        recipe=recipe,
        attempts=sum(not trial.error for trial in case.trials),
        ruled_out=tuple(map(exclusion.tried, cleared)),
        not_reached=tuple(exclusion.tried(f) for f in unnamed if f not in cleared),
        excluded=exclusion.effect if cleared else None,
        lead=exclusion.best_lead(unnamed, _LEAD_P_VALUE) if signature and not findings else None,
        not_tried=tuple(case.not_tried),
        notes=(*case.notes, *_notes(case, findings, signature, recipe)),
        other_symptoms=tuple(
            s for id in sorted(symptoms) if (s := _signature_of(case, id)) != signature
        ),
        other_failures=tuple(_other_failures(case, symptoms)),
        out_of_time=case.is_out_of_time,
        resumed_attempts=case.resumed_attempts,
        failed_at=_failed_at(case, signature.id) if signature else None,
        uses=tuple(filter(None, (case.survey.why([use]) for use in Use))),
        blind_spots=tuple(_blind_spots(case)),
        patch=case.patch,
        patch_seconds=round(case.patch_seconds, 1),
        refused_patches=tuple(dict.fromkeys(case.refused_patches)),
        suspect=None if findings else _hidden_in_suspect(case),
    )
    causes = [replace(cause, test=found.test) for cause in found.causes]
    if causes and not causes[0].places and case.base.test and found.failed_at:
        causes[0] = replace(causes[0], places=(found.failed_at,))
    found = replace(found, causes=tuple(causes))
    return _with_results(case, findings, found) if case.is_about_results else found


def conclude_for_suite(
    experiment: Experiment,
    suite: Suite,
    found: Sequence[Explanation],
    test: str | None,
    flaky: Sequence[str],
) -> Explanation:
    """Merge a suite's explanations into the first one that has a cause."""
    seen, runs = suite.seen, [trial for trial in suite.usual if not trial.error]
    usual = Sample(sum(not trial.passed for trial in runs), len(runs))
    usual = seen.usual_rate(test) if seen and test else usual
    blank = Explanation(
        experiment.repro.label, None, anytime_interval(*usual), *usual, (), None, 0, test=test
    )
    first = max(found, key=lambda each: bool(each.causes), default=blank)
    named = {first.test, *(each.test for each in found if each.causes)}
    is_clean = suite.hunted and not (
        flaky or any(TEST_ORDER.name == c.factor for c in first.causes)
    )
    hunted = f"{counted(suite.hunted, 'other order')} of the tests showed no dependence on order."
    changeable = set(seen.changeable() if seen else ())
    failing = [t for t in seen.always_failing() if t not in changeable] if seen and not test else []
    return replace(
        first,
        causes=(*first.causes, *(c for each in found if each is not first for c in each.causes)),
        always_failing=tuple(each for each in failing if each not in named),
        unexplained=() if test else tuple(each for each in flaky if each not in named),
        notes=tuple(dict.fromkeys([*first.notes, *suite.notes, *[hunted] * bool(is_clean)])),
    )


def ranked(case: Case) -> list[Finding]:
    """Return the case's findings, the best answer first.

    They are ordered by standing, then observed faults before compared ones, then by effect. A
    finding with no failure, such as growth, counts only if nothing fails.
    """
    findings = list(case.findings.values())
    if any(finding.symptoms for finding in findings) or case.is_known:
        findings = [finding for finding in findings if finding.symptoms]
    strongest, names = max(map(_effect, findings), default=0), [f.cause.factor for f in findings]

    def rank(finding: Finding) -> tuple[object, ...]:
        factor = BY_NAME.get(finding.cause.factor)
        is_vaguer = bool(factor and factor.vaguer_than in names)
        gap = strongest - _effect(finding)
        place = list(BY_NAME).index(factor.name) if factor else -1
        is_compared = finding.cause.proof is Proof.COMPARED
        return -finding.standing, is_compared, is_vaguer, gap if gap > _AS_STRONG else 0, place

    return sorted(findings, key=rank)


def _distinct(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the findings, without any that only repeats or blurs an earlier one's line."""
    for number, finding in enumerate(findings):
        factor, first = BY_NAME.get(finding.cause.factor), finding.cause.places[:1]
        if finding.cause.tests or not any(
            each.symptoms & finding.symptoms
            and each.recipe != finding.recipe
            and each.cause.places
            and (
                each.cause.places[:1] == first
                or (factor and factor.vaguer_than and each.cause.kind)
            )
            for each in findings[:number]
        ):
            yield finding


def _effect(finding: Finding) -> float:
    high, low = finding.cause.provoking, finding.cause.calming
    if not (high and low):
        return 1.0
    return Sample(high.failures, high.attempts).share - Sample(low.failures, low.attempts).share


def _symptoms(case: Case, findings: Sequence[Finding]) -> frozenset[str]:
    if not findings or (findings[0].standing is Standing.ASIDE and case.tally(case.base).failures):
        return case.followed
    alike = (each.symptoms for each in findings if each.symptoms & findings[0].symptoms)
    return findings[0].symptoms.union(*alike)


def _signature_of(case: Case, id: str) -> Signature:
    signature = case.examples[id].signature
    assert signature
    return signature


def _main_signature(
    case: Case, findings: Sequence[Finding], symptoms: frozenset[str]
) -> Signature | None:
    seen = Counter(trial.failure for trial in case.trials)
    main = findings[0].main_symptom if findings else None
    id = main or max(sorted(symptoms), key=lambda id: (id in case.followed, seen[id]), default=None)
    return _signature_of(case, id) if id else None


def _baseline(
    case: Case, findings: Sequence[Finding], symptoms: frozenset[str]
) -> tuple[Sample, int]:
    """Return the failure's counts with nothing changed, and how many attempts are stored ones."""
    test, suite = case.base.test, case.suite
    if suite and test and case.base.order and findings and findings[0].cause.tests:
        return suite.usual_rate(test), suite.stored_rate(test).attempts
    if case.is_about_results:
        results = [trial.result for trial in case.baseline if trial.result is not None]
        return Sample(sum(one != other for one, other in pairwise(results)), len(results) - 1), 0
    stored = Sample(sum(case.stored_failures[id] for id in symptoms), case.stored_attempts)
    return total([case.rate(case.baseline, symptoms), stored]), stored.attempts


def _recipe(case: Case, findings: Sequence[Finding], symptoms: frozenset[str]) -> Recipe | None:
    """Return the recipe of the best finding, or another finding's if that fails more often."""
    experiment = case.experiment

    def sample(treatment: Treatment) -> Sample:
        return case.rate(experiment.fresh_trials_of(treatment), symptoms)

    recipes = [each.recipe for each in findings if each.recipe and each.symptoms & symptoms]
    usual = case.rate(case.baseline, symptoms)
    is_own = usual.is_steady and usual.attempts >= _ALWAYS and not case.is_about_results
    best = max(
        recipes or [case.base] * is_own, key=lambda t: round(sample(t).share, 1), default=None
    )
    if not best:
        return None
    limit = experiment.limits.limit(best)
    is_hang = any(is_timeout(case.examples[id]) for id in symptoms)
    return Recipe(
        None,
        anytime_interval(*sample(best)),
        *sample(best),
        {**experiment.repro.factors, **best.settings},
        timeout=limit if is_hang and limit != experiment.limits.timeout else None,
        test=best.test if best.order else experiment.repro.test,
    )


def _other_failures(case: Case, symptoms: frozenset[str]) -> Iterator[OtherFailure]:
    """Yield every failure that was seen and not followed, with the settings that brought it on."""
    trials = [t for t in case.trials if t.failure and not case.is_disowned(t)]
    for id, times in Counter(trial.failure or "" for trial in trials).most_common():
        if id in symptoms or any(id in each.symptoms for each in case.findings.values()):
            continue
        first, *rest = ({**case.changes(t.treatment), **t.seeds} for t in trials if t.failure == id)
        shared = {n: s for n, s in first.items() if all(each.get(n) == s for each in rest)}
        is_natural = case.comes_by_itself(id)
        settings = case.blamed.get(id) or shared
        yield OtherFailure(
            _signature_of(case, id), times, {} if is_natural else settings, is_natural
        )


def _with_secrets_hidden(case: Case, cause: Cause) -> Cause:
    """Return the cause with secrets hidden in its source lines and its limit.

    Some of those are read from files and come from no attempt, so nothing has hidden them yet.
    """
    hide = case.experiment.runner.redactor.hide_printed
    places = (replace(place, source=place.source and hide(place.source)) for place in cause.places)
    return replace(cause, places=tuple(places), limit=cause.limit and hide(cause.limit))


def _hidden_in_suspect(case: Case) -> Suspect | None:
    if not (suspect := case.suspect):
        return None
    hide = case.experiment.runner.redactor.hide_printed
    return replace(
        suspect,
        place=replace(suspect.place, source=hide(suspect.place.source or "")),
        failing=hide(suspect.failing),
        passing=hide(suspect.passing),
    )


def _failed_at(case: Case, id: str) -> Place | None:
    # A failure that was seen in a whole suite has no excerpt.
    with_source = (t.attempt for t in case.trials if t.failure == id and t.attempt.excerpts)
    attempt = next(with_source, case.examples[id])
    crash = attempt.crash
    while crash and crash.members and own_frames(crash.members[0].python_stack):
        crash = crash.members[0]
    for frame in own_frames(crash.python_stack if crash else ())[:1]:
        file = from_folder(frame.file or "", case.experiment.repro.cwd)
        return Place(
            file, frame.line, frame.function, attempt.source_at(frame.file, frame.line), "assertion"
        )
    return None


def _blind_spots(case: Case) -> Iterator[str]:
    survey = case.survey
    if survey.loads_hooks and not survey.is_complete and case.first_trials:
        yield "the end of the program"
    yield from ["compiled code"] * survey.saw(Use.NATIVE)
    yield from ["programs other than Python"] * (
        survey.saw(Use.PROCESSES) or not survey.loads_hooks
    )


def _notes(
    case: Case, findings: Sequence[Finding], signature: Signature | None, recipe: Recipe | None
) -> Iterator[str]:
    if (
        case.suite
        and case.base.order
        and case.base.test
        and not any(f.cause.tests for f in findings[:1])
    ):
        failures, attempts = case.suite.usual_rate(case.base.test)
        if attempts:
            yield f"In the suite it failed {failures}/{attempts}. The other counts are of it alone."
    if not findings:
        yield from filter(
            None, (margin_in_words(case), case.beyond_its_margin, margin_of_draws(case))
        )
    if findings and findings[0].standing is Standing.ASIDE:
        yield "It has also failed where it ran only once. No cause of that was confirmed."
    for place in (
        p for f in case.findings.values() if f not in findings for p in f.cause.places[:1]
    ):
        yield (
            f"It also piles something up at {place.file}:{place.line}, which was not shown to"
            " matter to this failure."
        )
    if not signature:
        return
    example = case.examples[signature.id]
    assert example.crash
    limit = (recipe and recipe.timeout) or case.experiment.limits.limit(case.base)
    if is_timeout(example) and limit and limit != case.experiment.limits.timeout:
        yield f"An attempt still running after about {duration_text(limit)} counted as hung."
    is_numeric = _NOT_A_NUMBER.search(f"{example.crash.type} {example.crash.message}")
    if is_numeric and (first := _NUMERIC_WARNING.search(example.output)):
        yield f"Before it failed, NumPy warned at {first[1]}:{first[2]}: {first[3]}"
    for place in [each.place for each in case.survey.of_kind("fork")][:1]:
        yield (
            f"It forks at {place.file}:{place.line} while other threads run. A lock that one of"
            " them holds stays locked in the child. It was not shown to be the cause."
        )


def _with_results(case: Case, findings: Sequence[Finding], found: Explanation) -> Explanation:
    rule, groups = case.experiment.repro.result, case.experiment.results.groups
    assert rule
    distinct = DistinctResults(rule.tolerance)
    natural = [trial for trial in case.baseline if trial.result is not None]
    for number, trial in enumerate(natural):
        distinct.add(groups[trial.result or 0].result, number)
    outputs = [natural[min(group.members)].attempt.output for group in distinct.ranked()]
    pinned = next((each.calming for each in findings if each.calming), None)
    return replace(
        found,
        results=distinct.counts(),
        pinned=case.changes(pinned) if pinned else None,
        parting=first_difference(*outputs[:2]) if outputs[1:] else (),
    )
