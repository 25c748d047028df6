"""Builds the view model of many runs from the store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.commands import store_command
from recrash.model.errors import BadInput
from recrash.model.history import History, Point, SignatureHistory, Specimen, Trend
from recrash.model.repro import Verdict
from recrash.model.results import RunResult
from recrash.model.stored import Comparison, Series, TestTotals
from recrash.stats.intervals import anytime_interval
from recrash.store import Database, Reader
from recrash.store.timeline import Entry, Seen, Timeline
from recrash.triage.past import is_namesake
from recrash.triage.tests import change_of, rate_in
from recrash.triage.verdict import rate_of, verdict_of

_NO_COMPARISON = Comparison()

Line = list[Entry]  # the series of one trend, oldest first


class HistoryReader:
    """Reads the trends and signatures of many runs from the store."""

    def __init__(self, database: Database, last: int) -> None:
        """Read from this store. Each trend gets its `last` runs in full."""
        self._reader = Reader(database)
        self._timeline = Timeline(database)
        self._last = last

    def overview(self, up_to: int | None = None) -> History:
        """Return the history of every repro. With `up_to`, it ends at that run."""
        lines = self._lines(self._timeline.entries(up_to))
        runs = () if up_to else tuple(self._timeline.latest_runs(self._last))
        return History(None, self._trends(lines), self._signatures(lines), runs)

    def of(self, subject: str) -> History:
        """Return the history of a repro, a variant, a failed test or a signature."""
        # A name may hold brackets too.
        names = [subject, *(subject[:at] for at, mark in enumerate(subject) if mark == "[")]
        lines = self._lines(self._timeline.entries(names=names))
        if lines := [line for line in lines if any(subject in _names(entry) for entry in line)]:
            return History(subject, self._trends(lines), self._signatures(lines), ())
        if failed_in := self._reader.suites.series_where_failed(subject):
            return self._of_test(subject, set(failed_in))
        if signature := self._reader.find_signature(subject):
            return self._of_signature(signature.id)
        cure = f"`{store_command('history')}` lists the repros and signatures that are stored."
        raise BadInput(f"no repro, failed test or signature is called {subject!r}", cure)

    def _of_test(self, test: str, failed_in: set[int]) -> History:
        lines = self._lines(self._timeline.entries())
        trends = []
        for line in (line for line in lines if any(entry.series in failed_in for entry in line)):
            runs = self._reader.series_among([entry.series for entry in line[-self._last :]])
            points = tuple(self._point_of_test(series, test) for series in runs)
            trends.append(replace(self._trend(line, None), points=points, earlier_changes=()))
        return History(test, tuple(trends), (), ())

    def _point_of_test(self, series: Series, test: str) -> Point:
        totals = self._reader.suites.totals(series.id) or TestTotals({}, {})
        (failures, attempts), news = totals.counts(test), change_of(series, test)
        verdict = Verdict.FLAKY if failures < attempts else Verdict.FAILING
        return replace(
            _point(series, None),
            verdict=verdict if failures else Verdict.PASSED if attempts else Verdict.SKIPPED,
            attempts=attempts,
            failures=failures,
            rate=rate_in(series, failures, attempts),
            signatures={each.signature: each.count for each in totals.failures.get(test, ())},
            change=news.change if news else None,
            change_summary=news.summary if news else None,
        )

    def _of_signature(self, signature: str) -> History:
        names = self._timeline.names_with(signature)
        lines = self._lines(self._timeline.entries(names=names)) if names else []
        lines = [line for line in lines if signature in (s.signature for s in self._seen(line))]
        if not lines:
            problem = f"no `recrash run` has measured the signature {signature}"
            raise BadInput(
                problem, f"`{store_command('show', signature)}` prints what is known of it."
            )
        only = tuple(found for found in self._signatures(lines) if found.id == signature)
        return History(signature, self._trends(lines, signature), only, ())

    def _lines(self, entries: list[Entry]) -> list[Line]:
        alike: dict[tuple[str, str | None], Line] = defaultdict(list)
        for entry in entries:
            alike[entry.history_name, entry.variant].append(entry)
        repros = (repro for group in alike.values() for repro in self._without_namesakes(group))
        lines = [line for repro in repros for line in _warm_and_fresh(repro)]
        return sorted(lines, key=lambda line: (line[-1].name, line[0].series))

    def _without_namesakes(self, group: Line) -> list[Line]:
        """Split entries of one name into a line for each repro. One that has moved stays one."""
        by_path: dict[str | None, Line] = defaultdict(list)
        for entry in group:
            by_path[entry.path].append(entry)
        repros: list[Line] = []
        for entries in sorted(by_path.values(), key=lambda entries: -entries[-1].series):
            same = next((repro for repro in repros if self._is_same(entries, repro)), None)
            if same:
                same[:] = sorted(same + entries)
            else:
                repros.append(entries)
        return repros

    def _is_same(self, older: Line, newer: Line) -> bool:
        if {entry.run for entry in older} & {entry.run for entry in newer}:
            return False
        reader = self._reader
        other, context = reader.series(older[-1].series), reader.context(newer[-1].series)
        return not is_namesake(reader, other, context)

    def _trends(self, lines: list[Line], signature: str | None = None) -> tuple[Trend, ...]:
        return tuple(self._trend(line, signature) for line in lines)

    def _trend(self, line: Line, signature: str | None) -> Trend:
        changes = [entry for entry in line[: -self._last] if entry.changed]
        wanted = [entry.series for entry in changes + line[-self._last :]]
        points = tuple(_point(series, signature) for series in self._reader.series_among(wanted))
        latest, shown = line[-1], points[len(changes) :]
        are_single = len(shown) > 1 and max(point.attempts for point in shown) == 1
        totals = sum(point.failures for point in shown), sum(point.attempts for point in shown)
        return Trend(
            name=latest.name,
            variant=latest.variant,
            path=latest.path,
            warm=_is_warm(line),
            runs=len(line),
            points=shown,
            rate=anytime_interval(*totals) if are_single else None,
            earlier_changes=points[: len(changes)],
        )

    def _seen(self, line: Line) -> list[Seen]:
        return self._timeline.seen_in([entry.series for entry in line])

    def _signatures(self, lines: list[Line]) -> tuple[SignatureHistory, ...]:
        places: dict[tuple[str, bool], list[tuple[str, Seen]]] = defaultdict(list)
        for line in lines:
            for seen in self._seen(line):
                places[seen.signature, _is_warm(line)].append((_label(line[-1]), seen))
        found = (self._signature(*key, where) for key, where in places.items())
        return tuple(sorted(found, key=lambda one: (-one.last_seen.run, -one.count, one.id)))

    def _signature(
        self, signature: str, warm: bool, places: list[tuple[str, Seen]]
    ) -> SignatureHistory:
        return SignatureHistory(
            id=signature,
            title=self._reader.signature(signature).title,
            warm=warm,
            count=sum(seen.failures for _, seen in places),
            first_seen=min((seen.first for _, seen in places), key=lambda first: first.run),
            last_seen=max((seen.last for _, seen in places), key=lambda last: last.run),
            repros=tuple(dict.fromkeys(label for label, _ in places)),
            acknowledgement=self._reader.acknowledgement(signature),
        )


def specimens(reader: Reader, run: RunResult, others: Sequence[str]) -> Iterator[Specimen]:
    """Yield an example for each signature of the run, and then for each of `others`."""
    found = {s.id: (s.crash, s.attempt) for repro in run.repros[::-1] for s in repro.signatures}
    for signature in others:
        if signature not in found and (example := reader.example(signature)):
            found[signature] = example.crash, example.attempt
    for signature, (crash, attempt) in found.items():
        evidence = reader.attempt(attempt).attempt if attempt else None
        yield Specimen(signature, crash, attempt, evidence)


def _warm_and_fresh(repro: Line) -> list[Line]:
    """Split a line into warm and fresh runs. A run with no attempt goes with the one before it."""
    warm = next((bool(entry.warm) for entry in repro if entry.warm is not None), False)
    lines: dict[bool, Line] = defaultdict(list)
    for entry in repro:
        warm = warm if entry.warm is None else bool(entry.warm)
        lines[warm].append(entry)
    return list(lines.values())


def _is_warm(line: Line) -> bool:
    return next((bool(entry.warm) for entry in line if entry.warm is not None), False)


def _label(entry: Entry) -> str:
    return f"{entry.name}[{entry.variant}]" if entry.variant else entry.name


def _names(entry: Entry) -> tuple[str, ...]:
    return entry.name, entry.history_name, _label(entry)


def _point(series: Series, signature: str | None) -> Point:
    counts, comparison = series.by_signature, series.comparison or _NO_COMPARISON
    failures = counts.get(signature, 0) if signature else series.failures
    return Point(
        run=series.run,
        started=series.started,
        verdict=verdict_of(series),
        attempts=series.attempts,
        failures=failures,
        rate=rate_of(series, failures),
        signatures=counts,
        change=comparison.change,
        change_summary=comparison.summary,
        differences=comparison.differences,
        seconds=_mean_seconds(series),
        peak_memory=comparison.peak_memory,
    )


def _mean_seconds(series: Series) -> float | None:
    made = sum(count.count for count in series.counts)
    return round(sum(count.seconds for count in series.counts) / made, 3) if made else None
