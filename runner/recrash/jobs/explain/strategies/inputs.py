"""Names the input file, and the row in it, that a failure needs."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import Comparison, compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.leads import needed_items
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import HiddenInputs, Treatment
from recrash.model.attempt import Attempt
from recrash.model.errors import BadInput
from recrash.model.explanation import Cause, Side
from recrash.model.text import counted
from recrash.stats.intervals import attempts_to_rule_out
from recrash.workspace.data import files_in, has_rows, is_data, real_entries, similar_data_files
from recrash.workspace.data_parts import Files, Kept, Parts, rows_of

_LATEST = 16  # files that were read last, which are tried alone first
_MOST_NEEDED = 3  # at once
_MOST_BAD = 4
_MOST_TRIES = 12

Groups = Sequence[Sequence[int]]  # of parts, which are left out in turn


def reads_data(case: Case) -> bool:
    """Tell whether a failure comes by itself in a program that reads data files."""
    experiment = case.experiment
    if not experiment.runner.is_local or experiment.repro.steps[-1].runs_tests:
        return False
    made = (trial.attempt for trial in case.first_trials)
    return bool(case.tally(case.base).failures and any(_data_of(case, each) for each in made))


def bad_inputs(case: Case) -> Iterator[Hypothesis]:
    if reads_data(case):
        # It goes first: the seed that shuffles a bad file in would be confirmed too, and say less.
        yield Inquiry("looking for a bad input", 0, _Search(case).run)


def _data_of(case: Case, attempt: Attempt) -> list[str]:
    """Return the data files that an attempt read, the latest first."""
    repro = case.experiment.repro
    named = (path for each in repro.files.values() for path in (each, *files_in(each)))
    return real_entries(filter(is_data, reversed(attempt.files_read or ()) if repro.cwd else named))


class _Search:
    def __init__(self, case: Case) -> None:
        self._case, self._experiment = case, case.experiment
        self._shows = case.shows(case.followed)
        self._is_found = False

    def run(self) -> None:
        usual = self._case.tally(self._case.base)
        self._is_flaky = not usual.is_steady
        self._tries = min(_MOST_TRIES, max(2, attempts_to_rule_out(usual.estimate)))
        read = self._read_by_a_failure()
        if paths := similar_data_files(read):
            self._find_file(paths, read)
        for path in [path for path in read if has_rows(path) and path not in paths][:2]:
            if not self._is_found:
                self._find_row(path, None)

    def _read_by_a_failure(self) -> list[str]:
        case = self._case
        made = [trial for trial in case.first_trials if not trial.treatment.watch]
        while self._experiment.repro.cwd and not any(map(self._shows, made)):
            if len(made) > 3 * self._tries:
                return []
            made += self._experiment.first_attempts([case.base] * self._experiment.jobs)
        return _data_of(case, next(filter(self._shows, made), made[0]).attempt)

    def _find_file(self, paths: list[str], read: list[str]) -> None:
        self._experiment.say(f"looking for a bad file among {len(paths):,}")
        index = {path: n for n, path in enumerate(paths)}
        ranked = [index[path] for path in read if path in index]
        groups = [sorted(set(index.values()) - set(ranked)), ranked[_LATEST:], ranked[:_LATEST]]
        spare = _least_suspect(groups)[0]
        ways = [
            HiddenInputs("left out", Files(paths), frozenset()),
            HiddenInputs("replaced", Files(paths, spare, repeats_kept=self._is_flaky), frozenset()),
        ]
        # A program that has a list of its files, or counts on a number, needs each to be there.
        needs_all = None in self._outcomes(ways[0], frozenset([spare]), 1)
        for way in reversed(ways) if needs_all else ways:
            if not self._is_found:
                self._find(way, groups)

    def _find_row(self, path: str, beside: HiddenInputs | None) -> None:
        with contextlib.suppress(BadInput):
            if len(rows := rows_of(path)) > 2:
                self._experiment.say(f"looking for a bad row among {len(rows):,}")
                self._find(HiddenInputs(path, rows, frozenset(), beside), [range(len(rows))])

    def _keeping(self, way: HiddenInputs, kept: Kept) -> Treatment:
        return replace(self._case.base, inputs=replace(way, kept=kept))

    def _outcomes(self, way: HiddenInputs, kept: Kept, most: int) -> list[bool | None]:
        """Attempt the kept parts up to `most` times, and return whether each showed the failure.

        It stops once the failure shows. None stands for another failure.
        """
        treatment = self._keeping(way, kept)
        if all(trial.passed for trial in self._experiment.trials_of(treatment)):
            lacking = most - len(self._experiment.trials_of(treatment))
            self._experiment.run([treatment] * lacking, until=lambda ts: any(map(self._shows, ts)))
        return list(map(self._shows, self._experiment.trials_of(treatment)))

    def _find(self, way: HiddenInputs, groups: Groups) -> None:
        spares, parts = _least_suspect(groups), way.parts
        if all(True in self._outcomes(way, frozenset([spare]), 1) for spare in spares[:2]):
            return  # any part will do
        bad, first_kept = list[int](), frozenset[int]()
        while len(bad) < _MOST_BAD:
            kept = self._fewest(way, groups)
            others = [spare for spare in spares if kept and spare not in kept]
            if not (kept and others):
                break
            swaps = {part: kept - {part} | {others[0]} for part in kept}
            needed = [p for p in sorted(kept) if set(self._outcomes(way, swaps[p], 1)) == {False}]
            if not needed:
                break
            self._experiment.say("confirming the input on fresh attempts")
            with_it, swapped = self._keeping(way, kept), self._keeping(way, swaps[needed[0]])
            if not (counts := compare(self._experiment, with_it, swapped, self._shows)):
                break
            self._experiment.budget.extend()
            bad += needed
            first_kept = first_kept or kept
            self._report(parts, bad, counts, "")
            groups = [[part for part in group if part not in bad] for group in groups]
            rest = frozenset(part for group in groups for part in group)
            seen = [] if way.beside else self._outcomes(way, rest, self._tries)
            noun = "other file" if isinstance(parts, Files) else "other row"
            without = f"; with only the {counted(len(rest), noun)}, {seen.count(True)}/{len(seen)}"
            self._report(parts, bad, counts, without if seen else "")
            if True not in seen:
                break
        if isinstance(parts, Files) and len(bad) == 1 and has_rows(parts.paths[bad[0]]):
            only = HiddenInputs("beside", replace(parts, repeats_kept=False), first_kept)
            self._find_row(parts.paths[bad[0]], only)

    def _fewest(self, way: HiddenInputs, groups: Groups) -> Kept | None:
        rate = self._case.tally(self._case.base).estimate if self._is_flaky else None
        return needed_items(
            self._experiment,
            groups,
            lambda kept: self._keeping(way, kept),
            self._shows,
            0.0,
            _MOST_NEEDED,
            rate,
        )

    def _report(self, parts: Parts, bad: list[int], counts: Comparison, without: str) -> None:
        self._is_found = True
        places = tuple(replace(parts.place(part), role="input") for part in bad)
        noun = "row" if places[0].line else "file"
        this, other = f"this {noun}", "another in its place"
        if isinstance(parts, Files) and parts.repeats_kept:
            this, other = "copies of this file for all the input", "copies of another"
        high, low = (f"{each.failures}/{each.attempts}" for each in counts)
        cause = Cause(
            factor="input",
            provoking=Side(places[-1].file, *counts.high),
            calming=Side(None, *counts.low),
            beside={},
            hides_only=False,
            evidence=f"fails {high} with {this}, {low} with {other}{without}",
            meaning=f"the failure needs a particular input {noun}",
            advice=f"Mend or remove the {noun}, or have the program deal with its kind.",
            places=places,
        )
        self._case.add_finding(Finding(cause, self._case.followed))


def _least_suspect(groups: Groups) -> list[int]:
    return [part for group in groups for part in group[::-1][: _MOST_NEEDED + _MOST_BAD]]
