"""`Bug` records for a repro, with what earlier experiments found out about them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.crash import Evidence
from recrash.model.repro import Expect, Repro, Verdict
from recrash.signature import Signer, is_same_bug
from recrash.signature.earlier_rules import is_renamed
from recrash.store import Reader

if TYPE_CHECKING:
    from recrash.model.explanation import Explanation


class KnownBugs:
    """Says which bug a repro expects, and which symptoms a bug has.

    Reads the store once for each repro, since a command seldom changes what it finds there.
    """

    def __init__(self, reader: Reader, signer: Signer) -> None:
        self._reader = reader
        self._signer = signer
        self._explained: dict[str, list[tuple[frozenset[str], Explanation]]] = {}
        self._expected: dict[tuple[str, Expect], Bug] = {}

    def shows(self, bug: Bug, attempt: Attempt) -> bool:
        crash, signature = attempt.crash, attempt.signature
        if not (crash and signature):
            return False
        return is_same_bug(bug, crash, signature.id, self._signer) or bool(
            bug.earlier and is_renamed(bug.earlier, Evidence(crash, attempt.output), self._signer)
        )

    def forget(self) -> None:
        """For when stored ids have moved."""
        self._explained.clear()
        self._expected.clear()

    def expected_by(self, repro: Repro) -> Bug:
        expect = repro.expect
        if (repro.name, expect) not in self._expected:
            self._expected[repro.name, expect] = Bug(
                self.symptoms(repro, map(self._reader.current_id, expect.signatures)),
                report=expect.pasted,
                earlier=expect.earlier,
                needs_a_start=expect.verdict != Verdict.PASSED and not expect.names_a_failure,
                types=expect.types,
                kind=expect.kind,
                message=expect.message,
            )
        return self._expected[repro.name, expect]

    def symptoms(self, repro: Repro, signatures: Iterable[str]) -> frozenset[str]:
        """These ids, and those that `explain` last found to be the same bug as one of them."""
        given = frozenset(signatures)
        latest = (next(iter(self._about(repro, id)), None) for id in given)
        return given.union(*(found[0] for found in latest if found and found[1].causes))

    def explanation(self, repro: Repro, signature: str) -> Explanation | None:
        """The latest that names a cause, or else the latest."""
        return next((found for _, found in self._about(repro, signature)), None)

    def _about(self, repro: Repro, id: str) -> list[tuple[frozenset[str], Explanation]]:
        name = repro.plain_name or repro.name
        if name not in self._explained:
            from recrash.model.explanation import Explanation

            stored = self._reader.findings(Explanation, "explain", name)
            with_causes_first = sorted((each for _, each in stored), key=lambda e: not e.causes)
            self._explained[name] = [(self._ids(each), each) for each in with_causes_first]
        about = ((ids, found) for ids, found in self._explained[name] if id in ids)
        return [
            (ids, found) for ids, found in about if repro.test in (None, found.test or repro.test)
        ]

    def _ids(self, found: Explanation) -> frozenset[str]:
        signatures = filter(None, (found.signature, *found.other_symptoms))
        return frozenset(self._reader.current_id(signature.id) for signature in signatures)
