"""Quick, fallible tests of which treatments are worth following. Nothing here names a cause."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Lead
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Question, count
from recrash.stats.shift import Sample, likelihood_ratio, p_higher
from recrash.stats.subsets import Rates, needed_subset

T = TypeVar("T", bound=Hashable)

STEADY = 0.97  # the rate of a treatment that works every time, as near as can be told
# The effects that are looked for: how far from the usual rate to STEADY, and with what weight.
_EFFECTS = ((1.0, 0.7), (0.5, 0.2), (0.25, 0.1))
# Likelihood ratios. A lead that is not steady costs far more to follow.
_WORTH_REPEATING, _STANDS_OUT, _STANDS_OUT_IF_UNSTEADY = 1.5, 30.0, 500.0
_MOST_REPEATS = 24
_ENOUGH_TO_BE_STEADY = 8
RARELY = 0.1  # a rate that is low enough for a control


@dataclass(frozen=True)
class Verdict:
    """What a treatment's trials so far say about it."""

    lead: Lead | None = None  # if it stands out
    is_worth_repeating: bool = False


def judge(case: Case, treatment: Treatment) -> Verdict:
    """Decide from a treatment's trials whether it stands out, or is worth repeating."""
    trials = case.experiment.trials_of(treatment)
    if treatment in case.dead_ends or treatment == case.base or not trials:
        return Verdict()
    scored = [(_surprise(case, lead), lead) for lead in _possible_leads(case, treatment)]
    surprise, lead = max(scored, key=lambda each: each[0], default=(0.0, None))
    if lead and _stands_out(case, lead, surprise):
        return Verdict(lead)
    return Verdict(None, surprise >= _WORTH_REPEATING and len(trials) < _MOST_REPEATS)


def _stands_out(case: Case, lead: Lead, surprise: float) -> bool:
    experiment, seen = case.experiment, hits(case, lead)
    if seen.failures < 2:
        return False
    if seen.is_steady and seen.attempts >= experiment.affordable(lead.treatment, 3):
        return surprise >= _STANDS_OUT
    # Where forks are cheap, many are made, and a false lead costs as much as many more.
    saving = experiment.cost(lead.treatment, fresh=True) / experiment.cost(lead.treatment)
    return surprise >= _STANDS_OUT_IF_UNSTEADY * max(1, saving)


def lead_from(case: Case, treatment: Treatment, least: int = 1) -> Lead | None:
    """Attempt a treatment while it is worth repeating, and return its lead if it stands out."""
    case.experiment.at_least(treatment, least)
    while (verdict := judge(case, treatment)).is_worth_repeating:
        case.experiment.run([treatment])
    return verdict.lead


def question_of(case: Case, lead: Lead) -> Question:
    """Return a question that asks whether a trial had the outcome that the lead brings on."""
    return (case.shows if lead.provokes else case.lacks)(lead.symptoms)


def hits(case: Case, lead: Lead, treatment: Treatment | None = None) -> Sample:
    """Count how often the lead's treatment, or the one given, has had the lead's outcome."""
    return count(case.experiment.trials_of(treatment or lead.treatment), question_of(case, lead))


def usual_rate(case: Case, lead: Lead) -> float:
    """Estimate the chance of the lead's outcome if its treatment has no effect."""
    copies = lead.treatment.surroundings.copies
    passes = (1 - case.usual(lead.symptoms, without=lead.treatment).estimate) ** copies
    return 1 - passes if lead.provokes else passes


def is_steady(case: Case, lead: Lead, treatment: Treatment | None = None) -> bool:
    """Tell whether the lead's outcome comes every time, after a few more cheap attempts."""
    experiment, treatment = case.experiment, treatment or lead.treatment
    question = question_of(case, lead)
    while all(map(question, trials := experiment.trials_of(treatment))):
        lacking = max(2, experiment.affordable(treatment, _ENOUGH_TO_BE_STEADY)) - len(trials)
        if lacking <= 0:
            return True
        experiment.run([treatment] * lacking, until=lambda made: not all(map(question, made)))
    return False


def symptoms_under(case: Case, treatment: Treatment, core: frozenset[str]) -> frozenset[str]:
    """Return the `core` failures, and the others under this treatment that are the same bug.

    A race or a damaged heap can fail in several ways. Those count if they strike near a core
    failure.
    """
    if not any(factor.varies_symptoms for factor in treatment.factors):
        return core
    may_share_a_cause = case.experiment.signer.may_share_a_cause
    known = [crash for id in core if (crash := case.examples[id].crash)]
    return core | {
        id
        for id in brought_on(case, treatment)
        if any(may_share_a_cause(case.examples[id].crash or each, each) for each in known)
    }


def brought_on(case: Case, treatment: Treatment) -> list[str]:
    """Return the failures that a treatment brings on, the commonest first.

    A failure that also comes by itself counts only if it comes significantly more often.
    """
    trials = [t for t in case.experiment.trials_of(treatment) if not case.is_disowned(t)]
    seen = Counter(trial.failure for trial in trials if trial.failure)
    return [
        id
        for id, times in seen.most_common()
        if not case.comes_by_itself(id)
        or p_higher(Sample(times, len(trials)), case.rate(case.baseline, [id])) < 0.05
    ]


def _possible_leads(case: Case, treatment: Treatment) -> Iterator[Lead]:
    followed = symptoms_under(case, treatment, case.followed)
    if followed:
        yield Lead(treatment, followed, provokes=True)
        yield Lead(treatment, followed, provokes=False)
    others = [id for id in brought_on(case, treatment) if id not in {*followed, *case.blamed}]
    if others:
        yield Lead(treatment, symptoms_under(case, treatment, frozenset(others[:1])), True)


def _surprise(case: Case, lead: Lead) -> float:
    """Return how much likelier the lead's trials are if its treatment has an effect."""
    trials, question = case.experiment.trials_of(lead.treatment), question_of(case, lead)
    # Another failure is no sign of an effect, or a treatment that hides passes would seem to work.
    sample = count(trials, lambda trial: None if trial.error else bool(question(trial)))
    usual = usual_rate(case, lead)
    if usual >= STEADY or not sample.failures:
        return 0.0
    rates = ((usual + part * (STEADY - usual), weight) for part, weight in _EFFECTS)
    return sum(weight * likelihood_ratio(sample, rate, usual) for rate, weight in rates)


def needed_items(
    experiment: Experiment,
    groups: Sequence[Sequence[T]],
    treat: Callable[[frozenset[T]], Treatment],
    question: Question,
    usual: float,
    most: int,
    rate: float | None = None,
    too_low: float = 0.05,
) -> frozenset[T] | None:
    """Find the fewest items whose treatment still gives the outcome. None if over `most`.

    Groups are left out in turn, and within one the likeliest culprit comes first. `rate` is that
    of all the items, if their own attempts do not show it. `too_low` is the share of it at which
    a subset no longer counts.
    """
    items = frozenset(item for group in groups for item in group)
    sampler = _Subsets(experiment, treat, question)
    whole = sampler.tally(items)
    rate = rate or (STEADY if whole.failures == whole.attempts else whole.estimate)
    rates = Rates(max(rate, min(usual + RARELY, STEADY)), usual, too_low)
    return needed_subset(items, groups, sampler, rates, most)


@dataclass(frozen=True)
class _Subsets(Generic[T]):
    """Attempts the treatments that subsets stand for, for the subset search."""

    experiment: Experiment
    treat: Callable[[frozenset[T]], Treatment]
    question: Question

    def tally(self, subset: frozenset[T]) -> Sample:
        trials = self.experiment.trials_of(self.treat(subset))
        return count(trials, lambda trial: bool(self.question(trial)))

    def width(self, subset: frozenset[T]) -> int:
        return self.experiment.width(self.treat(subset))

    def attempt(self, subsets: Sequence[frozenset[T]]) -> None:
        self.experiment.run(list(map(self.treat, subsets)))
