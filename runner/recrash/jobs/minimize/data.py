"""`minimize --data`: shrinks a folder to the files, and text files to the rows, that still fail."""

import contextlib
import math
import os
from pathlib import Path

from recrash.campaign import Arm, Tally
from recrash.jobs.minimize.case import Bench, Shrunk
from recrash.jobs.minimize.followed_bug import commonest_bug
from recrash.jobs.minimize.narrowing import Narrowing
from recrash.jobs.minimize.substituting import Substituting
from recrash.model.attempt import Attempt
from recrash.model.bisection import CutShort
from recrash.model.bug import Bug
from recrash.model.errors import BadInput, CannotRun, OutOfTime
from recrash.model.job import Substitutes
from recrash.model.minimization import Measured, Minimization
from recrash.model.repro import Repro
from recrash.stats.intervals import anytime_interval, attempts_to_rule_out
from recrash.stats.shift import Sample, p_lower
from recrash.workspace.data import files_in, has_rows
from recrash.workspace.data_parts import Files, Parts, rows_of
from recrash.workspace.output import Outputs
from recrash.workspace.paths import is_within

_FAILURES = 6  # to aim for when measuring the input, and when confirming
_MOST_TO_MEASURE = attempts_to_rule_out(0.01)
_MOST_NEEDED = 24
_MOST_TEXTS = 3
_CONFIRMING_SHARE = 0.15  # of a budget


class _OutOfAttempts(Exception):
    """Raised when the attempts that are left are needed for the confirmation."""


class Data:
    """An input file or folder, of which the files and rows that still fail are copied."""

    def __init__(self, repro: Repro, output: str, data: str) -> None:
        self._repro, self._output, self._typed = repro, output, data
        self._path = os.path.realpath(data)
        self.source: str | None = self._path
        self._copy = os.path.join(output, os.path.basename(os.path.abspath(data)))
        self._substitutes: Substitutes = {}  # of the smallest input so far
        self._after: Measured | None = None
        self._notes: tuple[str, ...] = ()

    def check(self, outputs: Outputs) -> None:
        if not os.path.exists(self._typed):
            cure = "Give --data the input that the repro reads."
            raise BadInput("no such file or folder", cure, self._typed)
        if os.path.isfile(self._output):
            raise BadInput("is a file", "With --data, give -o a folder.", self._output)
        copy = os.path.realpath(self._copy)
        if is_within(copy, self._path) or is_within(self._path, copy):
            raise BadInput(
                "would be written among the input", "Give -o another folder.", self._copy
            )
        outputs.check_folder(self._copy)
        if os.path.isfile(self._path):
            outputs.check(self._copy)

    def prepare(self, bench: Bench) -> None:
        self._campaign, self._most = bench.campaign, bench.most_attempts
        base, is_folder = self._campaign.arm(self._repro), os.path.isdir(self._path)
        self._files = list(files_in(self._path)) if is_folder else [self._path]
        self._rows = None if is_folder else rows_of(self._path)
        self._maker = Substituting(self._campaign, base, base.repro, self._campaign.warm)
        self._before = self._measure_input(base)

    def shrink(self) -> CutShort | None:
        if not self._before.failures:
            return None
        cut_short = self._cut_within_limits()
        with contextlib.suppress(OutOfTime):
            self._after = self._confirm()
            if self._fails_without_any():
                self._notes = ("It also fails with none of the input, so that is not the cause.",)
        return cut_short

    def shrunk(self) -> Shrunk:
        before, after, contents = self._before, self._after, {}
        for kept in self._kept if before.failures else ():
            content = self._substitutes.get(kept)
            copy = self._copy + kept.removeprefix(self._path)
            contents[copy] = content if isinstance(content, bytes) else Path(kept).read_bytes()
        sizes = len(self._files), len(self._kept)
        if self._rows is not None:
            whole, small = Path(self._path).read_bytes(), contents.get(self._copy, b"")
            sizes = len(whole.splitlines()), len(small.splitlines())
        rates = [Sample(each.failures, each.attempts) for each in (after, before) if each]
        return Shrunk(
            contents,
            self._copy,
            sizes,
            before,
            after,
            confirmed=bool(after and after.failures and p_lower(*rates) > 0.05),
            notes=self._notes,
            unit="files" if self._rows is None else "lines",
            data=self._typed,
        )

    def finish(self, result: Minimization) -> None:
        """Make the folders that were left empty too, since a loader may count them."""
        for parent, _, _ in os.walk(self._path):
            os.makedirs(self._copy + parent.removeprefix(self._path), exist_ok=True)

    @property
    def _kept(self) -> list[str]:
        return [path for path in self._files if self._substitutes.get(path, b"") is not None]

    def _measure_input(self, base: Arm) -> Measured:
        """Choose the bug to follow, and measure how often the whole input shows it."""
        bugs, repro, seen = self._campaign.bugs, base.repro, list[Attempt]()

        def wanted(tally: Tally) -> int:
            most = min(_MOST_TO_MEASURE, (self._most or 10**9) // 4 or 1)
            _, failures = commonest_bug(bugs, repro, seen)
            is_hopeless = not failures and tally.failures == tally.attempts >= _FAILURES
            return 0 if is_hopeless else min(most, tally.attempts + _FAILURES - failures)

        self._campaign.progress.say("measuring how often the input fails")
        self._campaign.sample({base: wanted}, on_attempt=lambda _, attempt: seen.append(attempt))
        if base.broken:
            raise CannotRun(f"{repro.label} cannot be run: {base.tally.last_error}")
        signature, failures = commonest_bug(bugs, repro, seen)
        self._signature = signature
        self._bug = Bug(bugs.symptoms(repro, [signature.id])) if signature else None
        self._failure_rate = failures / max(1, base.tally.attempts)
        return self._measured(failures, base.tally.attempts, base.warm)

    def _cut_within_limits(self) -> CutShort | None:
        """Cut files and rows, and keep enough of the budget and the attempts to confirm."""
        campaign = self._campaign
        spare = _CONFIRMING_SHARE * campaign.time_left
        if spare < math.inf:
            campaign.set_budget(campaign.time_left - spare)
        try:
            if self._rows is not None:
                self._cut(self._rows)
            else:
                # A file that a list names can be cut only after its row in that list.
                lists = self._texts()
                self._cut_rows(lists)
                self._cut(Files(self._files))
                self._cut_rows([path for path in self._texts() if path not in lists])
        except OutOfTime:
            return CutShort.BUDGET
        except _OutOfAttempts:
            return CutShort.ATTEMPTS
        finally:
            campaign.set_budget(campaign.time_left + spare)
        return None

    def _confirm(self) -> Measured:
        self._campaign.progress.say("confirming on fresh attempts")
        made = self._maker.attempt([0] * self._to_confirm, lambda _: self._substitutes, fresh=True)
        return self._measured(sum(self._is_the_bug(each) for _, each in made), len(made), False)

    def _fails_without_any(self) -> bool:
        """Tell whether the bug also shows with an empty input, which is then not its cause."""
        empty = self._rows.substitutes(frozenset()) if self._rows else dict.fromkeys(self._files)
        return any(self._is_the_bug(each) for _, each in self._maker.attempt([0], lambda _: empty))

    @property
    def _to_confirm(self) -> int:
        return min(round(_FAILURES / self._failure_rate), (self._most or 10**9) // 4 or 1)

    def _texts(self) -> list[str]:
        texts = list(filter(has_rows, self._kept))
        return texts if len(texts) <= _MOST_TEXTS else []

    def _cut_rows(self, paths: list[str]) -> None:
        for path in paths:
            with contextlib.suppress(BadInput):
                self._cut(rows_of(path))

    def _cut(self, parts: Parts) -> None:
        noun = "files" if isinstance(parts, Files) else "rows"
        self._campaign.progress.say(f"shrinking {len(parts):,} {noun}")
        narrowing = Narrowing(self._maker, parts, self._substitutes, self._is_the_bug_in_a_trial)
        try:
            narrowing.narrow([range(len(parts))], self._failure_rate, _MOST_NEEDED)
        finally:
            self._substitutes = narrowing.substitutes(narrowing.smallest)

    def _is_the_bug_in_a_trial(self, attempt: Attempt) -> bool:
        if self._most and self._campaign.attempts + self._to_confirm + 1 >= self._most:
            raise _OutOfAttempts
        return self._is_the_bug(attempt)

    def _is_the_bug(self, attempt: Attempt) -> bool:
        return bool(self._bug and self._campaign.bugs.shows(self._bug, attempt))

    def _measured(self, failures: int, attempts: int, warm: bool) -> Measured:
        signature = self._signature if failures else None
        return Measured(signature, failures, attempts, anytime_interval(failures, attempts), warm)
