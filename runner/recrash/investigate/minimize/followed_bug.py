"""The input's bug, as a draft must still show it."""

from collections.abc import Mapping, Sequence

from recrash.campaign import Campaign
from recrash.factors import BY_NAME
from recrash.investigate.minimize.draft import Draft
from recrash.investigate.minimize.subject import Subject
from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.crash import Crash, Signature
from recrash.model.repro import FactorSetting
from recrash.signature import in_script, is_same_bug


class FollowedBug:
    """The bug with this signature, as the input's attempts showed it."""

    def __init__(
        self, campaign: Campaign, subject: Subject, signature: Signature, seen: Sequence[Attempt]
    ) -> None:
        self._signer, self._subject = campaign.signer, subject
        self._explanation = campaign.bugs.explanation(subject.repro, signature.id)
        symptoms = campaign.bugs.symptoms(subject.repro, [signature.id])
        crashes = [
            (each.signature.id, self._by_origins(each.crash, subject.original))
            for each in seen
            if each.crash and each.signature and each.signature.id in symptoms
        ]
        place = in_script.common_to([crash for _, crash in crashes], subject.name)
        self._bug = Bug(symptoms, tuple(dict(crashes[::-1]).values()), in_script=place)
        self.statement = place.line  # the origin of the one that it always strikes in

    @property
    def calming(self) -> Mapping[str, FactorSetting]:
        """The settings under which `explain` saw it go away. If that has not run, none."""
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
        """The one that the crash will have once the script has its new file name."""
        renamed = in_script.renamed(crash, self._subject.name, self._subject.new_name)
        return self._signer.sign(renamed).signature

    def _by_origins(self, crash: Crash, draft: Draft) -> Crash:
        """The crash, with the script's lines numbered as the statements that they came from."""
        return in_script.renumbered(crash, self._subject.name, draft.origins_by_line())
