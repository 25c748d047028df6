"""The steps for every outcome: its secrets are hidden, and it is signed and stored."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from recrash.campaign.known_bugs import KnownBugs
from recrash.model.attempt import Attempt, Outcome, TestResult
from recrash.model.commands import store_command
from recrash.model.crash import NO_REPORT, Crash, Signed
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.signature import Signer
from recrash.store import Reader, Recorder


class OutcomeRecorder:
    """Records attempts, however they were made. It needs no executor."""

    def __init__(
        self,
        recorder: Recorder,
        reader: Reader,
        signer: Signer,
        redactor: Redactor,
        bugs: KnownBugs,
    ) -> None:
        self._recorder = recorder
        self._reader = reader
        self._signer = signer
        self._met: set[tuple[str, str | None, str]] = set()
        self._redactor = redactor
        self._bugs = bugs
        self._sign = lru_cache(maxsize=32)(signer.sign)  # most crashes repeat exactly

    def record(
        self, repro: Repro, series: int, number: int, attempt: Attempt, unknown: int = 0
    ) -> tuple[Attempt, bool]:
        """Sign, redact and store an attempt. Return it, and whether it failed as expected."""
        if attempt.tests:
            attempt = replace(attempt, tests=tuple(map(self._signed_test, attempt.tests)))
        is_expected = False
        if attempt.crash:
            signed = self._sign(self._redactor.for_signing(attempt.crash))
            if any(note.endswith(NO_REPORT) for note in attempt.crash.notes):
                signed = self._with_earlier_signature(series, signed)
            attempt = replace(attempt, crash=signed.crash, signature=signed.signature)
            self._settle_renames(repro, signed)
            is_expected = self._bugs.shows(self._bugs.expected_by(repro), attempt)
        attempt = self._redactor.hide_in_attempt(attempt)
        unmatched = attempt.crash is not None and not is_expected
        stored = replace(
            attempt,
            result=attempt.result and replace(attempt.result, numbers=None),
            startup_seconds=round(attempt.startup_seconds),  # so that attempts share their evidence
        )
        self._recorder.add_attempt(series, number, stored, unmatched=unmatched, unknown=unknown)
        return attempt, is_expected

    def relabel(
        self, repro: Repro, series: int, numbers: Sequence[int], crash: Crash | None
    ) -> None:
        """Change stored attempts to failures with this crash, or to passes if it is None."""
        like = Attempt(Outcome.PASSED)
        if crash:
            signed = self._sign(crash)
            like = Attempt(Outcome.FAILED, crash=signed.crash, signature=signed.signature)
        unmatched = bool(crash) and not self._bugs.shows(self._bugs.expected_by(repro), like)
        self._recorder.relabel(series, numbers, self._redactor.hide_in_attempt(like), unmatched)

    def record_interrupted(self, series: int, number: int, attempt: Attempt) -> None:
        """Store an interrupted attempt's stacks and output, as neither a pass nor a failure."""
        attempt = self._redactor.hide_in_attempt(attempt)
        stuck = (call.python for t in attempt.threads if t.crashed for call in t.calls)
        if frame := next(filter(None, stuck), None):
            where = f"{frame.function} ({os.path.basename(frame.file or '')}:{frame.line})"
            attempt = replace(attempt, reason=f"{attempt.reason} in {where}")
        unknown = self._reader.series(series).unknown
        stored = self._recorder.add_attempt(
            series, number, attempt, unmatched=False, unknown=unknown
        )
        self._recorder.remark(
            series, f"`{store_command('show', stored)}` has the interrupted attempt's stacks"
        )

    def _with_earlier_signature(self, series: int, signed: Signed) -> Signed:
        """Give a crash that has no report the signature of the only earlier one that ended alike.

        macOS stops reporting a crash that repeats, which must not make it count as another bug.
        """
        now = self._reader.series(series)
        alike = {
            known
            for each in (now, *self._reader.earlier(now))
            for known in each.by_signature
            if (example := self._reader.example(known, each.id)) and example.crash.native_stack
            if self._signer.id_of(replace(example.crash, native_stack=())) == signed.signature.id
        }
        if len(alike) != 1:
            return signed
        note = "it is counted with this repro's only earlier crash that ended in the same way"
        crash = replace(signed.crash, notes=(*signed.crash.notes, note))
        return replace(signed, crash=crash, signature=self._reader.signature(alike.pop()))

    def _settle_renames(self, repro: Repro, signed: Signed) -> None:
        """Let a failure take over the old ids that a migration could describe only in outline."""
        if (key := (repro.label, repro.path, signed.signature.id)) in self._met:
            return
        self._met.add(key)
        fits = partial(self._signer.fits, crash=signed.crash)
        replaced = self._recorder.renames.settle(repro, signed, fits)
        if repro.path and repro.expect.signatures:
            from recrash.store.migrations.bundles import bundle_outlines

            if any(map(fits, bundle_outlines(Path(repro.path).parent))):
                replaced.update(repro.expect.signatures)
        if replaced:
            self._bugs.add_rename(repro, replaced, signed.signature.id)

    def _signed_test(self, test: TestResult) -> TestResult:
        if not test.crash:
            return test
        signed = self._sign(self._redactor.for_signing(test.crash))
        return replace(test, crash=signed.crash, signature=signed.signature)
