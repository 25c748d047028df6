"""A repro's own history, and what has changed against it."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import replace

from recrash.model.repro import Verdict
from recrash.model.stored import Change, Comparison, Context, Series
from recrash.model.text import counted
from recrash.model.version import RULES_VERSION
from recrash.stats import shift
from recrash.stats.shift import Sample, Shift
from recrash.store import Reader
from recrash.triage.differences import differences
from recrash.triage.durations import with_slowdown
from recrash.triage.memory import with_memory
from recrash.triage.symptoms import Symptom, new_bugs, sites_in, unseen
from recrash.triage.tests import changes_of_tests
from recrash.triage.verdict import is_as_expected


class Past:
    """A repro's earlier runs, with which a new series is compared."""

    def __init__(self, reader: Reader, series: Series, announces: bool = False) -> None:
        """Read the earlier runs of this series' repro.

        If this run `announces` changes, what only runs that announced nothing saw is still news.
        """
        self._reader = reader
        self._announces = announces
        self._context = reader.context(series.id)
        earlier = reader.earlier(series)
        latest = {other.path: other for other in earlier if other.path != series.path}
        namesakes = {p for p, other in latest.items() if is_namesake(reader, other, self._context)}
        self._all = [other for other in earlier if other.path not in namesakes and other.attempts]
        # A run that was killed reported nothing, so what it saw is still news.
        compared = [(s, s.comparison) for s in earlier if s.comparison and s.path not in namesakes]
        first = next((s.id for s, said in compared if announces and said.announces), None)
        self._announced = [s for s, said in compared if not first or s.id < first or said.announces]
        self._reported = [series for series in self._announced if series.attempts]

    def seen_fresh(self, signature: str) -> bool:
        return any(signature in series.by_signature and not series.warm for series in self._all)

    def has_failed_at_exit(self) -> bool:
        """Tell whether any earlier failure may have come during the interpreter's teardown."""
        latest = {id: series.id for series in self._all for id in series.by_signature}
        examples = (self._reader.example(*each) for each in latest.items())
        return any(example and example.crash.may_be_at_exit for example in examples)

    def has_baseline(self, series: Series) -> bool:
        return bool(self._baseline(series))

    def is_suspect(self, series: Series) -> bool:
        series = self._with_sites(series)
        fresh = unseen(self._reported, series) if self._reported else []
        is_open = any(s.count_in(series) > 1 for s in fresh) and not new_bugs(
            self._reported, series
        )
        return is_open or shift.is_suspect(_samples([*self._baseline(series), series]))

    def compare(self, series: Series, repros: int) -> Comparison:
        """Return what has changed in this series against the repro's past.

        `repros` is how many the run has, since they share one allowance for false alarms.
        """
        series = self._with_sites(series)
        comparison = with_memory(
            self._compare(series, repros), self._reader, self._reported, series
        )
        comparison = with_slowdown(comparison, self._reader, self._reported, series)
        if comparison.change in (Change.LARGER, Change.SLOWER):
            last = self._reported[-1]
            hosts = (last.host, series.host)
            changed = differences(self._reader.context(last.id), self._context, hosts)
            comparison = replace(comparison, differences=changed)
        fresh = unseen(self._reported, series) if self._reported else []
        listed = (each.signature for each in fresh if each.signature not in comparison.signatures)
        return replace(
            comparison,
            listed=tuple(dict.fromkeys(listed)),
            sites=sites_in(series),
            announces=self._announces,
            rules_version=RULES_VERSION,
        )

    def _with_sites(self, series: Series) -> Series:
        return replace(series, comparison=Comparison(sites=self._reader.sites(series.id)))

    def _compare(self, series: Series, repros: int) -> Comparison:
        if series.not_run == Verdict.SKIPPED and self._announced:
            before = self._announced[-1]
            if before.not_run != Verdict.SKIPPED:
                return Comparison(Change.SKIPPED, f"it was not skipped in run {before.run}")
        if series.not_run or not series.attempts:
            return Comparison()
        if not self._reported:
            if series.failures and not is_as_expected(series, self._context.repro.expect):
                return Comparison(Change.NEW, signatures=tuple(series.by_signature))
            return Comparison()
        alpha = shift.error_rate(repros)
        runs = [*self._baseline(series), series]
        moved = shift.find_shift(_samples(runs), alpha)
        comparison = self._of_signatures(series, alpha) or (moved and _of_rate(moved))
        tests = changes_of_tests(self._reader, self._reported, series, alpha)
        if tests:
            more = f"; and {counted(len(tests) - 3, 'more test')}" if tests[3:] else ""
            summary = "; ".join(each.summary for each in tests[:3]) + more
            comparison = Comparison(tests[0].change, summary, tests=tests)
        elif tests is not None and comparison and self._are_of_tests(comparison.signatures, series):
            comparison = None  # a known test, which this time was the first to fail
        if not comparison:
            return _unsettled(_samples(runs), alpha)
        reference = runs[-moved.runs - 1] if moved else self._reported[-1]
        then = self._reader.context(reference.id)
        is_worse = comparison.change in (Change.NEW, Change.REGRESSED, Change.WORSE)
        has_moved_on = self._context.provenance.commit not in (None, then.provenance.commit)
        was_good = not any(
            signature in reference.by_signature for signature in comparison.signatures
        )
        return replace(
            comparison,
            differences=differences(then, self._context, (reference.host, series.host)),
            good_commit=then.provenance.commit if is_worse and has_moved_on and was_good else None,
            new_baseline=bool(moved) or (comparison.change == Change.REGRESSED),
        )

    def _are_of_tests(self, signatures: Sequence[str], series: Series) -> bool:
        examples = (self._reader.example(signature, series.id) for signature in signatures)
        attempts = (self._reader.attempt(e.attempt).attempt for e in examples if e and e.attempt)
        return bool(signatures) and all(any(t.crash for t in each.tests) for each in attempts)

    def _baseline(self, series: Series) -> list[Series]:
        """Return the runs since the rate last moved. Warm and fresh rates are never mixed."""
        baseline: list[Series] = []
        for other in self._reported:
            if other.warm == series.warm:
                if other.comparison and other.comparison.new_baseline:
                    baseline.clear()
                baseline.append(other)
        return baseline

    def _of_signatures(self, series: Series, alpha: float) -> Comparison | None:
        if new := new_bugs(self._reported, series):
            before = itertools.takewhile(
                lambda s: not any(n.count_in(s) for n in new), self._reported
            )
            past = counted(sum(other.attempts for other in before), "earlier attempt")
            names = " and ".join(map(self._name, new))
            ids = tuple(dict.fromkeys(each.signature for each in new))
            return Comparison(Change.NEW, f"{names}, not seen in {past}", ids)
        if back := tuple(s for s in series.by_signature if self._had_gone(s, series, alpha)):
            return Comparison(Change.REGRESSED, f"{self._titles(back)} had gone, and is back", back)
        return None

    def _had_gone(self, signature: str, series: Series, alpha: float) -> bool:
        alike = [other for other in self._reported if other.warm == series.warm]
        runs = [Sample(other.by_signature.get(signature, 0), other.attempts) for other in alike]
        absent = shift.clean_streak(runs)
        if not absent:
            return False
        if any(s.comparison and s.comparison.change == Change.FIXED for s in alike[-absent:]):
            return True
        alpha /= len({each for other in alike for each in other.by_signature})
        # One of several signatures can go without the repro being announced as fixed.
        since = max(
            (
                i
                for i, s in enumerate(alike[:-absent])
                if s.comparison and s.comparison.new_baseline
            ),
            default=0,
        )
        return shift.attempts_to_show_gone(runs[since:], alpha) == 0

    def _name(self, symptom: Symptom) -> str:
        is_known = any(symptom.signature in other.by_signature for other in self._reported)
        place = f" at {symptom.site}" if symptom.site and is_known else ""
        return self._titles([symptom.signature]) + place

    def _titles(self, signatures: Sequence[str]) -> str:
        return " and ".join(self._reader.signature(signature).title for signature in signatures)


def is_namesake(reader: Reader, other: Series, context: Context) -> bool:
    """Return whether `other` is a different repro of this name, and not this one moved."""
    if not other.path or not os.path.exists(other.path):
        return False
    return reader.context(other.id).provenance.files != context.provenance.files


def _samples(runs: Sequence[Series]) -> list[Sample]:
    return [Sample(series.failures, series.attempts) for series in runs]


def _counts(sample: Sample) -> str:
    return f"{sample.failures}/{sample.attempts}"


def _of_rate(moved: Shift) -> Comparison:
    change = Change.FIXED if moved.gone else Change.WORSE if moved.direction > 0 else Change.BETTER
    when = "now" if moved.runs == 1 else f"over the last {moved.runs} runs"
    summary = f"failed {_counts(moved.after)} {when}, against {_counts(moved.before)} before"
    return Comparison(change, summary)


def _unsettled(runs: list[Sample], alpha: float) -> Comparison:
    more = shift.attempts_to_show_gone(runs, alpha)
    if not more:
        return Comparison()
    clean = shift.clean_streak(runs)
    summary = (
        f"no failure in the last {counted(shift.total(runs[-clean:]).attempts, 'attempt')}, "
        f"after {_counts(shift.total(runs[:-clean]))} failed, does not show a fix yet: "
        f"{counted(more, 'more clean attempt')} would"
    )
    return Comparison(summary=summary, attempts_to_settle=more)
