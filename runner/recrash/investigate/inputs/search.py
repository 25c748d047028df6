"""Names the input file, and the row in it, that a failure needs."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.confirm import Finding, Sites
from recrash.investigate.explain.observations import estimate, share
from recrash.jobs.minimize.narrowing import Narrowing
from recrash.model.attempt import Attempt, Place
from recrash.model.errors import BadInput, CannotRun
from recrash.model.explanation import Cause, Explanation, Side
from recrash.model.job import Substitutes
from recrash.model.repro import Repro
from recrash.model.text import counted
from recrash.stats.intervals import attempts_to_rule_out
from recrash.workspace.data import files_in, has_rows, is_data, real_entries, set_around
from recrash.workspace.data_parts import Files, Kept, Parts, rows_of

_LATEST = 16  # files that were read last, which are tried alone first
_MOST_NEEDED = 3  # at once
_MOST_BAD = 4
_MOST_TRIES = 12
_GIVE_UP_AT = 0.5  # of the budget
_WITH, _WITHOUT = ("with",), ("without",)


class _TooCostly(Exception):
    """The other factors need what is left of the budget."""


class InputSearch:
    def __init__(self, search: Search, sampler: RealSampler, repro: Repro) -> None:
        self._search, self._sampler, self._repro = search, sampler, repro
        self._observed = search.observed
        self._places: list[Place] = []
        self._finding: Finding | None = None
        self._used_copies = False  # in the confirmation
        self._rest = ""

    def run(self) -> bool:
        """Whether an input accounts for the failure that is being followed."""
        usual = self._observed.tally({})
        if not (usual.failures and self._sampler.is_local) or self._repro.steps[-1].runs_pytest:
            return False
        self._is_flaky = share(usual) < 1
        self._rate = estimate(usual) if self._is_flaky else 0.97
        self._tries = min(_MOST_TRIES, max(2, attempts_to_rule_out(self._rate)))
        with contextlib.suppress(_TooCostly, CannotRun, BadInput):
            self._look_among(self._files_read())
        return bool(self._places)

    def _files_read(self) -> list[str]:
        """By an attempt that failed, the latest first."""
        if not self._repro.cwd:
            named = self._repro.files.values()
            return real_entries(filter(is_data, (p for n in named for p in (n, *files_in(n)))))
        made = list(self._sampler.first_attempts)
        while any(map(_data_of, made)) and len(made) < 3 * self._tries:
            if any(map(self._shows, made)):
                break
            made += self._sampler.watch(self._sampler.jobs)
        return next((_data_of(each) for each in made if self._shows(each)), [])

    def _look_among(self, read: list[str]) -> None:
        if paths := set_around(read):
            self._sampler.say(f"looking for a bad file among {len(paths):,}")
            index = {path: n for n, path in enumerate(paths)}
            ranked = [index[path] for path in read if path in index]
            unread = sorted(set(index.values()) - set(ranked))
            groups = [unread, ranked[_LATEST:], ranked[:_LATEST]]
            for parts in self._ways_to_leave_out(paths, _least_suspect(groups)[0]):
                if not self._places:
                    self._find(parts, groups, {})
        for path in [path for path in read if has_rows(path) and path not in paths][:2]:
            if not self._places:
                self._find_row(path, {})

    def _ways_to_leave_out(self, paths: Sequence[str], spare: int) -> list[Files]:
        """A program that has a list of its files, or counts on a number, needs each to be there."""
        ways = [Files(paths), Files(paths, spare, repeats_kept=self._is_flaky)]
        alone = Narrowing(self._sampler.substituting(), ways[0], {}, self._shows)
        return ways[::-1] if None in alone.outcomes(frozenset([spare]), 1) else ways

    def _find_row(self, path: str, beside: Substitutes) -> None:
        if len(rows := rows_of(path)) > 2:
            self._sampler.say(f"looking for a bad row among {len(rows):,}")
            self._find(rows, [range(len(rows))], beside)

    def _find(self, parts: Parts, groups: Sequence[Sequence[int]], beside: Substitutes) -> None:
        narrowing = Narrowing(self._sampler.substituting(), parts, beside, self._shows)
        spares = _least_suspect(groups)
        if all(True in narrowing.outcomes(frozenset([spare]), 1) for spare in spares[:2]):
            return  # any part will do
        bad: list[int] = []
        while len(bad) < _MOST_BAD:
            kept = narrowing.narrow(groups, self._rate, _MOST_NEEDED)
            others = [spare for spare in spares if kept and spare not in kept]
            if not (kept and others):
                break
            swaps = {part: kept - {part} | {others[0]} for part in kept}
            needed = [p for p in sorted(kept) if set(narrowing.outcomes(swaps[p], 1)) == {False}]
            if not (needed and self._is_confirmed(narrowing, kept, swaps[needed[0]])):
                break
            bad += needed
            self._places = list(map(parts.place, bad))
            if isinstance(parts, Files) and len(bad) == 1:
                first = parts.paths[bad[0]], replace(parts, repeats_kept=False).substitutes(kept)
            groups = [[part for part in group if part not in bad] for group in groups]
            if beside or not self._fails_without(narrowing, groups):
                break
        if isinstance(parts, Files) and len(bad) == 1 and has_rows(first[0]):
            self._find_row(*first)

    def _fails_without(self, narrowing: Narrowing, groups: Sequence[Sequence[int]]) -> bool:
        rest = frozenset(part for group in groups for part in group)
        seen = narrowing.outcomes(rest, self._tries)
        noun = "other file" if isinstance(narrowing.parts, Files) else "other row"
        self._rest = f"; with only the {counted(len(rest), noun)}, {seen.count(True)}/{len(seen)}"
        return True in seen

    def _is_confirmed(self, narrowing: Narrowing, kept: Kept, swapped: Kept) -> bool:
        def make(choices: Sequence[Sites], fresh: bool) -> list[tuple[Sites, Attempt]]:
            made = narrowing.make([kept if each == _WITH else swapped for each in choices], fresh)
            return [(_WITH if parts == kept else _WITHOUT, attempt) for parts, attempt in made]

        self._sampler.say("confirming the input")
        self._sampler.extend_budget()
        finding = self._search.comparer.compare_sites(self._observed, make, _WITH, _WITHOUT)
        if finding:
            self._finding = finding
            self._used_copies = isinstance(narrowing.parts, Files) and narrowing.parts.repeats_kept
        return bool(finding)

    def _shows(self, attempt: Attempt) -> bool:
        if self._sampler.spent > _GIVE_UP_AT and not self._finding and not attempt.crash:
            raise _TooCostly
        return bool(attempt.signature and attempt.signature.id in self._observed.followed)

    def added_to(self, found: Explanation) -> Explanation:
        if not (self._places and self._finding):
            return found
        high, low = self._finding.provoking, self._finding.calming
        noun = "row" if self._places[0].line else "file"
        this, other = f"this {noun}", "another in its place"
        if self._used_copies:
            this, other = "copies of this file for all the input", "copies of another"
        cause = Cause(
            factor="input",
            provoking=Side(self._places[-1].file, high.failures, high.attempts),
            calming=Side(None, low.failures, low.attempts),
            beside={},
            hides_only=False,
            evidence=f"fails {high.failures}/{high.attempts} with {this},"
            f" {low.failures}/{low.attempts} with {other}{self._rest}",
            meaning=f"the failure needs a particular input {noun}",
            advice=f"Mend or remove the {noun}, or have the program deal with its kind.",
            places=tuple(self._places),
        )
        return replace(found, causes=(cause, *found.causes))


def _data_of(attempt: Attempt) -> list[str]:
    return real_entries(filter(is_data, reversed(attempt.files_read or ())))


def _least_suspect(groups: Sequence[Sequence[int]]) -> list[int]:
    return [part for group in groups for part in group[::-1][: _MOST_NEEDED + _MOST_BAD]]
