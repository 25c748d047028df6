"""Shrinks a folder to the files, and text files to the rows, that still fail."""

import contextlib
import os
from collections import Counter

from recrash.campaign import Arm, Campaign, Tally
from recrash.investigate.inputs.narrowing import Narrowing
from recrash.investigate.substituting import Substituting
from recrash.model.attempt import Attempt
from recrash.model.crash import Signature
from recrash.model.errors import BadInput, CannotRun
from recrash.model.job import Substitutes
from recrash.model.minimization import Measured
from recrash.stats.intervals import anytime_interval, attempts_to_rule_out
from recrash.workspace.data import files_in, has_rows
from recrash.workspace.data_parts import Files, Parts, rows_of

_FAILURES = 6  # to measure the input, and to confirm
_MOST_TO_MEASURE = attempts_to_rule_out(0.01)
_MOST_NEEDED = 24
_MOST_TEXTS = 3


class OutOfAttempts(Exception):
    """What is left of them is needed for the confirmation."""


class DataShrinker:
    def __init__(self, campaign: Campaign, base: Arm, path: str, most: int | None) -> None:
        self.files = list(files_in(path)) if os.path.isdir(path) else [path]
        self.substitutes: Substitutes = {}  # of the smallest input so far
        self.signature: Signature | None = None
        self._campaign, self._base, self._most = campaign, base, most
        self._maker = Substituting(campaign, base, base.repro, campaign.warm)
        self._symptoms: frozenset[str] = frozenset()
        self._failure_rate = 1.0
        self._rows = None if os.path.isdir(path) else rows_of(path)

    @property
    def kept(self) -> list[str]:
        return [path for path in self.files if self.substitutes.get(path, b"") is not None]

    def measure_input(self) -> Measured:
        bugs, repro, seen = self._campaign.bugs, self._base.repro, Counter[Signature]()

        def count(_: Arm, attempt: Attempt) -> None:
            if attempt.signature and bugs.shows(bugs.expected_by(repro), attempt):
                seen[attempt.signature] += 1

        def wanted(tally: Tally) -> int:
            most = min(_MOST_TO_MEASURE, (self._most or 10**9) // 4 or 1)
            is_hopeless = not seen and tally.failures == tally.attempts >= _FAILURES
            missing = _FAILURES - max(seen.values(), default=0)
            return 0 if is_hopeless else min(most, tally.attempts + missing)

        self._campaign.progress.say("measuring how often the input fails")
        self._campaign.sample({self._base: wanted}, on_attempt=count)
        tally = self._base.tally
        if self._base.broken:
            raise CannotRun(f"{repro.label} cannot be run: {tally.last_error}")
        self.signature = seen.most_common(1)[0][0] if seen else None
        self._symptoms = bugs.symptoms(repro, [self.signature.id] if self.signature else [])
        failures = sum(count for each, count in seen.items() if each.id in self._symptoms)
        self._failure_rate = failures / max(1, tally.attempts)
        return self._measured(failures, tally.attempts, self._base.warm)

    def shrink(self) -> None:
        """Raises OutOfTime or OutOfAttempts."""
        if self._rows is not None:
            return self._cut(self._rows)
        # Files that a list names cannot go until their rows have.
        lists = self._texts()
        self._cut_rows(lists)
        self._cut(Files(self.files))
        return self._cut_rows([path for path in self._texts() if path not in lists])

    def confirm(self) -> Measured:
        self._campaign.progress.say("confirming on fresh attempts")
        made = self._maker.attempt([0] * self._to_confirm, lambda _: self.substitutes, fresh=True)
        return self._measured(sum(self._is_the_bug(each) for _, each in made), len(made), False)

    def fails_without_any(self) -> bool:
        """Then the failure has nothing to do with what the input holds."""
        empty = self._rows.substitutes(frozenset()) if self._rows else dict.fromkeys(self.files)
        return any(self._is_the_bug(each) for _, each in self._maker.attempt([0], lambda _: empty))

    @property
    def _to_confirm(self) -> int:
        return min(round(_FAILURES / self._failure_rate), (self._most or 10**9) // 4 or 1)

    def _texts(self) -> list[str]:
        texts = list(filter(has_rows, self.kept))
        return texts if len(texts) <= _MOST_TEXTS else []

    def _cut_rows(self, paths: list[str]) -> None:
        for path in paths:
            with contextlib.suppress(BadInput):
                self._cut(rows_of(path))

    def _cut(self, parts: Parts) -> None:
        noun = "files" if isinstance(parts, Files) else "rows"
        self._campaign.progress.say(f"shrinking {len(parts):,} {noun}")
        narrowing = Narrowing(self._maker, parts, self.substitutes, self._is_the_bug_in_a_trial)
        try:
            narrowing.narrow([range(len(parts))], self._failure_rate, _MOST_NEEDED)
        finally:
            self.substitutes = narrowing.substitutes(narrowing.smallest)

    def _is_the_bug_in_a_trial(self, attempt: Attempt) -> bool:
        if self._most and self._campaign.attempts + self._to_confirm + 1 >= self._most:
            raise OutOfAttempts
        return self._is_the_bug(attempt)

    def _is_the_bug(self, attempt: Attempt) -> bool:
        return bool(attempt.signature and attempt.signature.id in self._symptoms)

    def _measured(self, failures: int, attempts: int, warm: bool) -> Measured:
        signature = self.signature if failures else None
        return Measured(signature, failures, attempts, anytime_interval(failures, attempts), warm)
