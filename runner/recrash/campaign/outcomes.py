"""What happens to every outcome: its secrets are hidden, and it is signed and stored."""

from dataclasses import replace
from functools import lru_cache

from recrash.campaign.known_bugs import KnownBugs
from recrash.model.attempt import Attempt, TestResult
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.signature import Signer
from recrash.store import Recorder


class OutcomeRecorder:
    """Records attempts, however they were made. It needs no executor."""

    def __init__(
        self, recorder: Recorder, signer: Signer, redactor: Redactor, bugs: KnownBugs
    ) -> None:
        self._recorder = recorder
        self._redactor = redactor
        self._bugs = bugs
        self._sign = lru_cache(maxsize=32)(signer.sign)  # most crashes repeat exactly

    def record(
        self, repro: Repro, series: int, number: int, attempt: Attempt, unknown: int = 0
    ) -> tuple[Attempt, bool]:
        """The attempt as it was stored, and whether it failed as the repro expects."""
        if attempt.tests:
            attempt = replace(attempt, tests=tuple(map(self._signed_test, attempt.tests)))
        is_expected = False
        if attempt.crash:
            signed = self._sign(self._redactor.for_signing(attempt.crash))
            attempt = replace(attempt, crash=signed.crash, signature=signed.signature)
            is_expected = self._bugs.shows(self._bugs.expected_by(repro), attempt)
        attempt = self._redactor.hide_in_attempt(attempt)
        unmatched = attempt.crash is not None and not is_expected
        self._recorder.add_attempt(series, number, attempt, unmatched=unmatched, unknown=unknown)
        return attempt, is_expected

    def _signed_test(self, test: TestResult) -> TestResult:
        if not test.crash:
            return test
        signed = self._sign(self._redactor.for_signing(test.crash))
        return replace(test, crash=signed.crash, signature=signed.signature)
