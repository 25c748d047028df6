"""Takes a lead to a finding: strengthen, narrow, confirm, measure the recipe, describe."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random

from recrash.factors import BY_NAME, OVERLAP, Factor, surroundings_for
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import Comparison, compare
from recrash.jobs.explain.engine.findings import Finding, Lead, Standing
from recrash.jobs.explain.engine.placebo import disown_if_caused_by_hook
from recrash.jobs.explain.engine.strategy import Strategy
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import count
from recrash.model.explanation import Cause, Side
from recrash.model.repro import FactorSetting
from recrash.stats.shift import p_higher

ON_DEMAND = 0.95  # the rate of a recipe that needs no improving
_RECIPE_ATTEMPTS = 20
_MOST_FACTORS = 3  # a mix that seems to need more stood out by chance
_KNOWN_VALUES, _DRAWS = 3, 24  # values that are tried for one with the opposite outcome
_LOOKS_FOR_THE_KNOWN = 16  # attempts, among which a related failure must show the known one
_RAISED = 0.01  # a p-value, which is looked at after each of those attempts
_ALONE = OVERLAP.isolating


def follow(case: Case, lead: Lead, strategies: Mapping[str, Strategy]) -> None:
    """Follow a lead, and add any findings to the case.

    If the lead brings on another failure than the followed one, only its settings are recorded.

    `strategies` are by the names of their factors.
    """
    case.experiment.say("narrowing down what changed the outcome")
    first, followed_before = lead.treatment, set(case.dead_ends)
    if len(case.changes(first)) > _MOST_FACTORS and not leads.hits(case, lead).is_steady:
        case.dead_ends.add(first)
        return  # a weak effect shows more cheaply across all the mixes
    lead = _narrowed(case, lead)
    is_wanted = _is_the_followed_failure(case, lead)
    lead = _narrowed(case, _strengthened(case, lead)) if is_wanted else lead
    case.dead_ends.update((first, lead.treatment))
    if lead.treatment != first and lead.treatment in followed_before:
        return
    factors = _changed(case, lead)
    for factor in factors if lead.provokes else ():
        if disown_if_caused_by_hook(case, factor, lead.treatment, lead.symptoms):
            return
    if not is_wanted:
        changes = case.changes(lead.treatment)
        case.blamed.update(dict.fromkeys(lead.symptoms - case.followed, changes))
        return
    for strategy in (strategies[f.name] for f in factors if f.name in strategies):
        if not (sharp := strategy.sharpen(case, lead)):
            return
        lead = sharp
    if len(factors) > 1 and not lead.opposite:
        lead = _narrowed(case, lead)  # once one setting is sharpened, another may be needless
    for finding in _findings(case, lead):
        case.add_finding(finding)
        row = strategies.get(finding.cause.factor)
        if cause := row.describe(case, finding) if row else finding.cause:
            case.add_finding(replace(finding, cause=cause))
        else:
            case.withdraw(finding)
        # A few lucky attempts may have passed a mild setting off as steady.
        factor = BY_NAME[finding.cause.factor]
        if factor.harshest and lead.provokes and not (finding.is_steady or lead.opposite):
            harsher = replace(lead, treatment=lead.treatment.setting(factor, factor.harshest))
            if harsher.treatment not in case.dead_ends and leads.is_steady(case, harsher):
                follow(case, harsher, strategies)


def _findings(case: Case, lead: Lead) -> list[Finding]:
    """Confirm each of the lead's factors against its opposite, and drop any with no effect."""
    case.dead_ends.add(lead.treatment)
    factors, found = _changed(case, lead), []
    if not any(_is_better(case, factor, lead) for factor in factors):
        return []
    for factor in factors:
        if not (finding := _confirmed(case, factor, lead)):
            case.doubtful.add(factor.name)
            rest = replace(lead, treatment=_without(case, lead.treatment, factor), opposite=None)
            return _findings(case, rest) if len(factors) > 1 else []
        found.append(finding)
    for finding in found:
        case.add_finding(finding)  # so that it is kept if the time runs out from here on
    case.experiment.budget.extend()
    return _with_recipe(case, found)


def cause_of(
    case: Case, factor: Factor, sides: tuple[Treatment, Treatment], counts: Comparison
) -> Cause:
    """Build the record of a confirmed cause, with the factor's own meaning and advice."""
    high, low = (Side(each.get(factor), *seen) for each, seen in zip(sides, counts, strict=True))

    def evidence(side: Side) -> str:
        setting = "without" if side.setting is None else f"with {factor.phrase(side.setting)}"
        return f"{side.failures}/{side.attempts} {setting}"

    first, second = (low, high) if high.setting is None else (high, low)
    return Cause(
        factor=factor.name,
        provoking=high,
        calming=low,
        beside=case.changes(_without(case, sides[0], factor)),
        hides_only=False,
        evidence=f"fails {evidence(first)}, {evidence(second)}",
        meaning=factor.meaning,
        advice=factor.advice,
        test=case.base.test,
    )


def _changed(case: Case, lead: Lead) -> list[Factor]:
    return [BY_NAME[name] for name in case.changes(lead.treatment)]


def _without(case: Case, treatment: Treatment, factor: Factor) -> Treatment:
    return treatment.setting(factor, case.base.get(factor))


def _is_the_followed_failure(case: Case, lead: Lead) -> bool:
    """Tell whether the lead is about the failure that is being followed.

    A lead with further symptoms counts only if its treatment brings on the known failure as well.
    """
    if not case.is_known or lead.symptoms == case.followed or lead.opposite:
        return True
    if case.followed.isdisjoint(lead.symptoms):
        return False
    usual = case.usual(case.followed, without=lead.treatment)

    def is_raised(_: object = None) -> bool:
        seen = case.rate(case.experiment.trials_of(lead.treatment), case.followed)
        return bool(seen.failures) and (
            usual.share < leads.RARELY or p_higher(seen, usual) < _RAISED
        )

    more = _LOOKS_FOR_THE_KNOWN - len(case.experiment.trials_of(lead.treatment))
    case.experiment.run([lead.treatment] * more, until=is_raised)
    return is_raised()


def _narrowed(case: Case, lead: Lead) -> Lead:
    """Return the lead without the settings that its outcome does not need."""
    changes = case.changes(lead.treatment)
    if len(changes) < 2:
        return lead

    def only(names: frozenset[str]) -> Treatment:
        return case.base.plus({name: changes[name] for name in names})

    # Those that keep an attempt from being a fork, or slow it down, are the first to go.
    names = sorted(changes, key=lambda name: case.experiment.cost(only(frozenset([name]))))
    question, usual = leads.question_of(case, lead), leads.usual_rate(case, lead)
    # Each of two factors may do it half of the time by itself.
    needed = leads.needed_items(
        case.experiment, [names], only, question, usual, _MOST_FACTORS, too_low=0.6
    )
    return replace(lead, treatment=only(needed)) if needed else lead


def _strengthened(case: Case, lead: Lead) -> Lead:
    """Return the lead with a hit's seeds or another setting, if that makes it steady."""
    if leads.is_steady(case, lead):
        return lead
    treatment, question = lead.treatment, leads.question_of(case, lead)
    hit = next(filter(question, case.experiment.trials_of(treatment)), None)
    options = [treatment.plus(hit.seeds)] if hit and hit.seeds else []
    for factor in _changed(case, lead) if lead.provokes else ():
        others = (factor.harshest, *factor.tries) if not factor.draw else ()
        options += [treatment.setting(factor, each) for each in others if each is not None]
    for option in dict.fromkeys(options):
        stronger = replace(lead, treatment=option)
        if case.can_try(option.settings) and leads.is_steady(case, stronger):
            return leads.lead_from(case, option) or stronger
    return lead


def _is_better(case: Case, factor: Factor, lead: Lead) -> bool:
    """Tell whether the lead would improve on what has been confirmed of this factor."""
    merit = lead.standing, lead.provokes and leads.hits(case, lead).is_steady
    earlier = (each for each in case.findings.values() if each.cause.factor == factor.name)
    return lead.standing is Standing.ASIDE or all(
        merit > (e.standing, e.is_steady) for e in earlier
    )


def _confirmed(case: Case, factor: Factor, lead: Lead) -> Finding | None:
    experiment, treatment = case.experiment, lead.treatment
    experiment.say(f"confirming {factor.name} on fresh attempts")
    is_alone = surroundings_for({factor.name: treatment.settings[factor.name]}).alone
    if is_alone and not (lead.provokes or factor.own_control):
        treatment = treatment.setting(OVERLAP, _ALONE)  # or running alone would pass for its effect
    opposite = lead.opposite or _opposite(case, factor, replace(lead, treatment=treatment))
    if not opposite:
        return None
    high, low = (treatment, opposite) if lead.provokes else (opposite, treatment)
    counts = compare(experiment, high, low, case.shows(lead.symptoms))
    if not counts:
        _distrust_forks_if_they_misled(case, factor, lead)
        return None
    symptoms = leads.symptoms_under(case, high, lead.symptoms)
    cause = lead.with_details(cause_of(case, factor, (high, low), counts))
    usual = case.rate(case.baseline, symptoms)
    is_likelier = counts.high.is_steady > usual.is_steady or p_higher(counts.high, usual) <= 0.05
    hides_only = high.get(factor) is None or not (
        is_likelier or lead.provokes or factor.takes_sites
    )
    cause = replace(cause, hides_only=hides_only)
    recipe = None if hides_only else high
    return Finding(cause, symptoms, high, low, lead.standing, recipe, False, remedy=lead.remedy)


def _distrust_forks_if_they_misled(case: Case, factor: Factor, lead: Lead) -> None:
    trials, question = case.experiment.trials_of(lead.treatment), leads.question_of(case, lead)
    forks = count((trial for trial in trials if trial.attempt.warm), question)
    fresh = count((trial for trial in trials if not trial.attempt.warm), question)
    if p_higher(forks, fresh) <= leads.RARELY:
        case.experiment.not_forked.add(factor.name)


def _opposite(case: Case, factor: Factor, lead: Lead) -> Treatment | None:
    """Find the control: a treatment that differs only in this factor and has the other outcome."""
    unset = _without(case, lead.treatment, factor)
    reverse = replace(lead, provokes=not lead.provokes)
    is_calm = lead.provokes and leads.usual_rate(case, lead) < 2 * leads.RARELY
    if is_calm and not (factor.draw or factor.own_control):
        return unset
    best = None if factor.own_control else unset
    for setting in _other_settings(case, factor, reverse):
        option = lead.treatment.setting(factor, setting)
        if option == lead.treatment or not case.can_try(option.settings):
            continue
        # Where the opposite outcome is the usual one, one attempt is enough to pick a control.
        is_hit = leads.question_of(case, reverse)
        if is_calm and all(map(is_hit, case.experiment.at_least(option, 1))):
            return option
        if not is_calm and leads.is_steady(case, reverse, option):
            return option
    return best


def _other_settings(case: Case, factor: Factor, reverse: Lead) -> Iterator[FactorSetting]:
    """Yield settings for a control: those seen to work, then the listed ones, then new draws."""
    had = (t for t in case.trials if leads.question_of(case, reverse)(t))
    values = ({**t.seeds, **t.treatment.settings}.get(factor.name) for t in had)
    known = [each for each in dict.fromkeys(values) if each is not None and factor.read(str(each))]
    calm = [factor.isolating] if factor.isolating and not reverse.provokes else []
    yield from (*calm, *known[:_KNOWN_VALUES] * bool(factor.draw), *factor.tries)
    random = Random(0)
    yield from (factor.draw(random) for _ in range(_DRAWS) if factor.draw)


def _with_recipe(case: Case, found: list[Finding]) -> list[Finding]:
    """Return the findings with a measured recipe, checked to need no other attempt beside it."""
    experiment, last = case.experiment, found[-1]
    recipe = last.provoking
    assert recipe and last.cause.provoking
    if last.cause.hides_only and (
        recipe == case.base or last.cause.provoking.failures < last.cause.provoking.attempts
    ):
        # A cure for a failure that comes every time is a whole answer.
        is_steady = recipe == case.base and case.tally(recipe, last.symptoms).share >= ON_DEMAND
        return [
            replace(e, recipe=recipe if is_steady else None, is_steady=is_steady) for e in found
        ]
    experiment.say("measuring the recipe")
    least = case.least_attempts or experiment.affordable(recipe, _RECIPE_ATTEMPTS, fresh=True)
    trials = experiment.at_least(recipe, least, fresh=True)
    symptoms = leads.symptoms_under(case, recipe, last.symptoms)
    is_steady = case.rate(trials, symptoms).share >= ON_DEMAND
    shows = case.shows(symptoms)
    if is_steady and all(t.attempt.overlapped for t in trials) and case.can_try({OVERLAP.name: 2}):
        lone = (trial for _ in range(3) for trial in experiment.alone(recipe))
        if not any(map(shows, lone)):
            crowded = Lead(recipe.setting(OVERLAP, OVERLAP.tries[0]), symptoms, provokes=True)
            overlap = _confirmed(case, OVERLAP, crowded)
            found, recipe = ([*found, overlap], crowded.treatment) if overlap else (found, recipe)
    return [replace(each, symptoms=symptoms, recipe=recipe, is_steady=is_steady) for each in found]
