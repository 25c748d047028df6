"""Finds out by experiment which other signatures are the same bug as the followed one."""

from collections.abc import Collection

from recrash.investigate.explain.confirm import Finding
from recrash.investigate.explain.observations import Observations, Settings, count, share
from recrash.stats.shift import Sample, p_higher

_BLOCK = 20
_MOST_ATTEMPTS = 120  # on each side: enough for symptoms that are a twentieth of the failures
_LAST_BLOCK_AT = 0.6  # of the budget
_BY_CHANCE = 0.05
_LEFT_WHEN_CALM = 0.25  # of a symptom's rate under the recipe, at most


def learn_symptoms(observed: Observations, finding: Finding, recipe: Settings) -> bool:
    """Follows the failures that the recipe brings on too, and the calming setting takes away.

    They must strike near a known symptom, and the cause must be of a kind that varies them: a
    locale or a seed that breaks two things has found two bugs. True if it found any.
    """
    if not (finding.factor.varies_symptoms and finding.factor.name in recipe):
        return False
    calming = finding.settings(finding.calming)

    def seen(ids: Collection[str], settings: Settings) -> Sample:
        return count(
            observed.made_with(settings), lambda e: None if e.error else e.signature in ids
        )

    def is_calmed(ids: Collection[str]) -> bool:
        return share(seen(ids, calming)) <= _LEFT_WHEN_CALM * share(seen(ids, recipe))

    for size in range(_BLOCK, _MOST_ATTEMPTS + 1, _BLOCK):
        if not _candidates(observed) or (size > _BLOCK and observed.sampler.spent > _LAST_BLOCK_AT):
            break
        lacking = ([side] * (size - len(observed.made_with(side))) for side in (recipe, calming))
        observed.attempt([settings for side in lacking for settings in side], fresh=True)
        if not is_calmed(observed.followed):
            break
        others = {
            id for id in _candidates(observed) if seen([id], recipe).failures and is_calmed([id])
        }
        # A bug that is known to have several symptoms needs no more proof for a rare one.
        is_sure = p_higher(seen(others, recipe), seen(others, calming)) <= _BY_CHANCE
        if others and (is_sure or len(observed.followed) > 1):
            observed.followed |= others
            return True
        if len(observed.followed) > 1:
            break
    return False


def _candidates(observed: Observations) -> set[str]:
    """The other failures that strike near a known symptom."""
    known = [observed.examples[id][1] for id in observed.followed]
    return {
        id
        for id, (_, crash) in observed.examples.items()
        if id not in observed.followed
        and any(observed.signer.strike_nearby(crash, other) for other in known)
    }
