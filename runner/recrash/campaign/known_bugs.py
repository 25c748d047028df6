"""`Bug` records for a repro, with what earlier experiments found out about them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.repro import Expect, Repro, Verdict
from recrash.signature import Signer, is_same_bug
from recrash.store import Reader

if TYPE_CHECKING:
    from recrash.model.explanation import Explanation


class KnownBugs:
    """The bug that each repro expects, and the symptoms that each bug has.

    The store is read once for each repro, since a command seldom changes what is found there.
    """

    def __init__(self, reader: Reader, signer: Signer) -> None:
        self._reader = reader
        self._signer = signer
        self._explained: dict[str, list[tuple[frozenset[str], Explanation]]] = {}
        self._expected: dict[tuple[str, Expect], Bug] = {}
        self._renamed: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def shows(self, bug: Bug, attempt: Attempt) -> bool:
        """Tell whether an attempt failed with this bug."""
        crash, signature = attempt.crash, attempt.signature
        return bool(crash and signature and is_same_bug(bug, crash, signature.id, self._signer))

    def add_rename(self, repro: Repro, old_ids: Iterable[str], new: str) -> None:
        """Record that old signature ids stand for a new one, in this repro only.

        In another repro, the same ids may mean other bugs.
        """
        for old in old_ids:
            self._renamed[repro.name, old].add(new)
        self.forget()

    def forget(self) -> None:
        """Drop what was read from the store, after its ids or findings have changed."""
        self._explained.clear()
        self._expected.clear()

    def expected_by(self, repro: Repro) -> Bug:
        expect = repro.expect
        if (repro.name, expect) not in self._expected:
            ids = set(map(self._reader.current_id, expect.signatures))
            ids.update(*(self._renamed[repro.name, old] for old in expect.signatures))
            self._expected[repro.name, expect] = Bug(
                self.symptoms(repro, ids),
                report=expect.pasted,
                needs_a_start=expect.verdict != Verdict.PASSED and not expect.names_a_failure,
                types=expect.types,
                kind=expect.kind,
                message=expect.message,
            )
        return self._expected[repro.name, expect]

    def symptoms(self, repro: Repro, signatures: Iterable[str]) -> frozenset[str]:
        """Return these ids, and those that `explain` last found to be the same bug as any."""
        given = frozenset(signatures)
        latest = (next(iter(self._explanations_of(repro, id)), None) for id in given)
        return given.union(*(found[0] for found in latest if found and found[1].causes))

    def explanation(self, repro: Repro, signature: str) -> Explanation | None:
        """Return a signature's latest explanation that names a cause, or else its latest."""
        return next((found for _, found in self._explanations_of(repro, signature)), None)

    def _explanations_of(self, repro: Repro, id: str) -> list[tuple[frozenset[str], Explanation]]:
        """Return the stored explanations that cover a signature, each with all its ids."""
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
