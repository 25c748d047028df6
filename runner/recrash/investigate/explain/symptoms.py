"""Finds out by experiment which other signatures are the same bug as the followed one."""

from collections.abc import Collection, Sequence

from recrash.investigate.explain.confirm import Finding
from recrash.investigate.explain.observations import Entry, Observations, Settings, count, share
from recrash.stats.shift import Sample, p_higher

_CALM_ATTEMPTS = 20
_BY_CHANCE = 0.05
_LEFT_WHEN_CALM = 0.25  # of a symptom's rate under the recipe, at most


def learn_symptoms(observed: Observations, finding: Finding, recipe: Settings) -> bool:
    """Follows the failures that the recipe brings on too, and the calming setting takes away.

    They must strike near a known symptom, and the cause must be of a kind that varies them: a
    locale or a seed that breaks two things has found two bugs. True if it found any.
    """
    if not (finding.factor.varies_symptoms and finding.factor.name in recipe):
        return False
    provoked, calming = observed.made_with(recipe), finding.settings(finding.calming)
    others = {entry.signature for entry in provoked if entry.signature} - observed.followed
    others = {other for other in others if _strikes_nearby(observed, other)}
    if not others:
        return False
    observed.attempt([calming] * (_CALM_ATTEMPTS - len(observed.made_with(calming))), fresh=True)
    calmed = observed.made_with(calming)

    def seen(ids: Collection[str], entries: Sequence[Entry]) -> Sample:
        return count(entries, lambda entry: None if entry.error else entry.signature in ids)

    def is_calmed(ids: Collection[str]) -> bool:
        return share(seen(ids, calmed)) <= _LEFT_WHEN_CALM * share(seen(ids, provoked))

    others = {other for other in others if is_calmed([other]) and is_calmed(observed.followed)}
    high, low = seen(others, provoked), seen(others, calmed)
    # A bug that is known to have several symptoms needs no more proof for a rare one.
    if not others or (len(observed.followed) == 1 and p_higher(high, low) > _BY_CHANCE):
        return False
    observed.followed |= others
    return True


def _strikes_nearby(observed: Observations, signature: str) -> bool:
    crash = observed.examples[signature][1]
    known = (observed.examples[id][1] for id in observed.followed)
    return any(observed.signer.strike_nearby(crash, other) for other in known)
