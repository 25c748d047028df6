"""Runs an investigation on a campaign, and stores what it finds."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from recrash.campaign import Campaign
from recrash.factors import TEST_ORDER
from recrash.jobs.explain.conclusion import ranked
from recrash.jobs.explain.earlier_runs import EarlierRuns
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.runner import CampaignRunner
from recrash.jobs.explain.engine.treatment import Edit
from recrash.jobs.explain.investigation import Brief, Investigation
from recrash.jobs.explain.own_fix import check_fix
from recrash.jobs.explain.patches.search import find_patch
from recrash.jobs.explain.strategies import STRATEGIES
from recrash.jobs.explain.suite import alone
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.repro import Repro

_LEAST_FOR_A_PATCH = 20.0  # seconds. Otherwise it gets as long as the cause took.


def checked_factors(typed: Sequence[str]) -> tuple[str, ...]:
    """Return the names that --factor gives, or raise BadInput for one that no strategy has."""
    known = sorted({row.factor for row in STRATEGIES if row.factor})
    names = [part.strip().lower().replace("-", "_") for each in typed for part in each.split(",")]
    for name in (name for name in names if name not in known):
        near = "".join(
            f"Did you mean {each}? " for each in difflib.get_close_matches(name, known, 1)
        )
        raise BadInput(
            "is not a factor", f"{near}They are: {', '.join(known)}.", f"--factor {name}"
        )
    return tuple(names)


def investigate(campaign: Campaign, repro: Repro, brief: Brief, may_widen: bool) -> Investigation:
    """Investigate a repro, look for a patch if one is wanted, and store the explanations.

    With `may_widen`, more attempts than CPUs may run at once while they mostly sleep.
    """
    base = campaign.arm(repro, warm=False)

    def run() -> Investigation:
        experiment = Experiment(CampaignRunner(campaign, base, may_widen), campaign.signer)
        investigation = Investigation(experiment, brief, cache(lambda: EarlierRuns(campaign, base)))
        began = experiment.runner.now()
        investigation.run()
        if brief.wants_a_patch and not investigation.was_interrupted:
            spent = 0 if brief.changes else experiment.runner.now() - began
            _add_patch(investigation, max(_LEAST_FOR_A_PATCH, spent))
        return investigation

    try:
        investigation = campaign.past_any_wrapper(base, run)
        if investigation.was_interrupted:
            campaign.keep_stacks_of_hang()
    finally:
        campaign.cancel_all()
    for found in reversed(investigation.explanations()):
        signature = found.signature.id if found.signature else None
        campaign.recorder.add_finding(repro, signature, found, "explain")
    campaign.bugs.forget()
    campaign.release(base)
    return investigation


def check_own_fix(campaign: Campaign, repro: Repro, edit: Edit, may_widen: bool) -> Explanation:
    """Check an edit against the repro's latest recipe, or raise BadInput if it has none."""
    stored = campaign.reader.findings(Explanation, "explain", repro.plain_name or repro.name)
    usable = (found for _, found in stored if found.causes and found.recipe and found.signature)
    if not (found := next((each for each in usable if repro.test in (None, each.test)), None)):
        cure = "Run the same command without --check-fix, on the code before the fix."
        raise BadInput("explain has found no recipe for it", cure, repro.label)
    base = campaign.arm(repro, warm=False)

    def run() -> Explanation:
        experiment = Experiment(CampaignRunner(campaign, base, may_widen), campaign.signer)
        return check_fix(experiment, found, edit)

    try:
        return campaign.past_any_wrapper(base, run)
    finally:
        campaign.cancel_all()
        campaign.release(base)


def _add_patch(investigation: Investigation, seconds: float) -> None:
    """Look for a patch for the cause that will come first in the answer."""
    for case in [case for case in investigation.cases.values() if ranked(case)][:1]:
        began = case.experiment.runner.now()
        case.experiment.budget.renew(seconds)
        try:
            find_patch(case, ranked(case)[0])
        except KeyboardInterrupt:
            investigation.was_interrupted = True
        case.experiment.budget.lift()
        case.patch_seconds = case.experiment.runner.now() - began


def with_explained_order(campaign: Campaign, repro: Repro) -> Repro | None:
    """Return the repro of one test under the recipe that `explain` last found for it."""
    stored = campaign.reader.findings(Explanation, "explain", repro.plain_name or repro.name)
    recipes = (found.recipe for _, found in stored if found.test == repro.test and found.recipe)
    return next((recipe.applied_to(repro) for recipe in recipes), None)


def with_failing_order(campaign: Campaign, repro: Repro) -> Repro:
    """Return the repro of one test with just the tests that make it fail, if they are found."""
    brief = Brief(factors=[TEST_ORDER.name], is_described=False)
    investigation = investigate(campaign, repro, brief, may_widen=False)
    if investigation.was_interrupted:
        raise KeyboardInterrupt
    test, found = investigation.test, investigation.conclusion()
    if found.causes and found.recipe:
        return found.recipe.applied_to(repro)
    case = investigation.cases.get(alone(test or ""))
    fails_alone = case and any(trial.failure for trial in case.baseline)
    order = {TEST_ORDER.name: (test or "",)} if fails_alone else {}
    return replace(repro, test=test, factors={**repro.factors, **order})
