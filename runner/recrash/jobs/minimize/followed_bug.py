"""Recognises the input's bug in the attempts at a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import mode

from recrash.campaign import Campaign
from recrash.campaign.known_bugs import KnownBugs
from recrash.factors import BY_NAME
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.subject import Subject
from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.crash import Crash, Signature
from recrash.model.repro import FactorSetting, Repro
from recrash.signature import in_script, is_same_bug


def commonest_bug(
    bugs: KnownBugs, repro: Repro, seen: Sequence[Attempt], chosen: Signature | None = None
) -> tuple[Signature | None, int]:
    """Return the signature to follow, and how many of the attempts showed its bug.

    Unless one has been `chosen`, it is that of the commonest failure that the repro expects.
    """
    expected = [each for each in seen if bugs.shows(bugs.expected_by(repro), each)]
    chosen = chosen or (mode(each.signature for each in expected) if expected else None)
    if not chosen:
        return None, 0
    bug = Bug(bugs.symptoms(repro, [chosen.id]))
    return chosen, sum(bugs.shows(bug, each) for each in expected)


class FollowedBug:
    """The bug with this signature, as the input's attempts showed it."""

    def __init__(
        self, campaign: Campaign, subject: Subject, signature: Signature, seen: Sequence[Attempt]
    ) -> None:
        self._signer, self._subject = campaign.signer, subject
        self._explanation = campaign.bugs.explanation(subject.repro, signature.id)
        bug = Bug(campaign.bugs.symptoms(subject.repro, [signature.id]))
        crashes = [
            (each.signature.id, self._by_origins(each.crash, subject.original))
            for each in seen
            if each.crash and each.signature and campaign.bugs.shows(bug, each)
        ]
        place = in_script.common_to([crash for _, crash in crashes], subject.name)
        self._bug = replace(bug, examples=tuple(dict(crashes[::-1]).values()), in_script=place)
        self.statement = place.line  # the origin of the statement that always fails, if any

    @property
    def calming(self) -> Mapping[str, FactorSetting]:
        """The settings under which `explain` saw the bug go away. Empty if it found none."""
        causes = self._explanation.causes if self._explanation else ()
        cause = next((each for each in causes if each.calming and each.factor in BY_NAME), None)
        if not (cause and cause.calming):
            return {}
        settings = {
            **self._subject.repro.factors,
            **cause.beside,
            cause.factor: cause.calming.setting,
        }
        return {name: setting for name, setting in settings.items() if setting is not None}

    def shows_in(self, attempt: Attempt, draft: Draft) -> bool:
        if not (attempt.crash and attempt.signature):
            return False
        crash = self._by_origins(attempt.crash, draft)
        return is_same_bug(self._bug, crash, attempt.signature.id, self._signer)

    def signature_in_result(self, crash: Crash) -> Signature:
        """Return the signature that the crash will have once the script has its new file name."""
        renamed = in_script.renamed(crash, self._subject.name, self._subject.new_name)
        return self._signer.sign(renamed).signature

    def _by_origins(self, crash: Crash, draft: Draft) -> Crash:
        """Return the crash with the script's line numbers replaced by their statements' origins."""
        return in_script.renumbered(crash, self._subject.name, draft.origins_by_line())
