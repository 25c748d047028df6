"""A history as tables for the terminal."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from recrash.model.commands import store_command
from recrash.model.history import History, Point, RunSummary, SignatureHistory, Trend
from recrash.model.repro import Verdict
from recrash.model.text import counted, duration_text, first_few, one_line, printable, size_text
from recrash.report.table import plain_table
from recrash.report.usage import BARS
from recrash.report.words import local_time

_KEY = "Recent runs, oldest first: · no failure, ▁ to █ up to 100% failed, ? no attempt."
_MOST_NAMED = 3


def render_history(history: History) -> str:
    parts = _details(history) if history.subject else _overview(history)
    return printable("\n\n".join(filter(None, parts)))


def _overview(history: History) -> Iterator[str]:
    yield _table(("run", "started", "command", "status", "failed", "changes"), _runs(history.runs))
    if history.repros:
        headers = ("repro", "runs", "recent", "latest", "failed", "rate (95%)", "last change")
        titles = _titles(history.repros)
        yield _table(headers, list(map(_summary, titles, history.repros))) + f"\n{_KEY}"
        yield _signatures(history.signatures)
        subject = history.signatures[0].id if history.signatures else history.repros[0].name
        yield f"Next: {store_command('history', *['--'] * subject.startswith('-'), subject)}"


def _details(history: History) -> Iterator[str]:
    headers = (
        *("run", "started", "verdict", "failed", "rate (95%)"),
        *("time", "memory", "change", "signatures"),
    )
    of_signature = any(signature.id == history.subject for signature in history.signatures)
    for title, trend in zip(_titles(history.repros), history.repros, strict=True):
        rows = [_row(point, of_signature) for point in trend.points]
        yield f"{one_line(title)}: {_extent(trend)}\n{_table(headers, rows)}"
        yield "\n".join([*_overall_rate(trend), *_changes(trend)])
    yield _signatures(history.signatures)
    if most := max((t.runs for t in history.repros if t.runs > len(t.points)), default=0):
        yield f"For every run: {store_command('history', '--last', most, history.subject)}"


def _table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    kept = [[row[index] for index in used] for row in rows]
    return plain_table([headers[index] for index in used], kept) if rows else ""


def _runs(runs: Sequence[RunSummary]) -> list[list[object]]:
    return [
        [run.id, local_time(run.started), run.command, run.status, _failed(run), run.changes or ""]
        for run in runs
    ]


def _titles(trends: Sequence[Trend]) -> list[str]:
    titles = [trend.label + (" (warm)" if trend.warm else "") for trend in trends]
    uses = Counter(titles)
    return [
        f"{title} ({trend.path})" if uses[title] > 1 else title
        for title, trend in zip(titles, trends, strict=True)
    ]


def _summary(title: str, trend: Trend) -> list[object]:
    latest, changes = trend.points[-1], _changed(trend)
    change = changes[-1] if changes else None
    when = f"{change.change} in run {change.run}, {_day(change.started)}" if change else ""
    bars = "".join(map(_bar, trend.points))
    return [title, trend.runs, bars, latest.verdict, _failed(latest), _rate(latest), when]


def _bar(point: Point) -> str:
    if not point.attempts or point.verdict == Verdict.ERROR:
        return "?"
    height = math.ceil(len(BARS) * point.failures / point.attempts)
    return BARS[height - 1] if height else "·"


def _extent(trend: Trend) -> str:
    whole = counted(trend.runs, "run")
    return whole if trend.runs == len(trend.points) else f"the last {len(trend.points)} of {whole}"


def _row(point: Point, of_signature: bool) -> list[object]:
    """Return one run's row. One signature's row has no verdict, which is about all failures."""
    signatures = ", ".join(f"{signature} ×{n}" for signature, n in point.signatures.items())
    return [
        point.run,
        local_time(point.started),
        "" if of_signature and point.attempts else point.verdict,
        _failed(point),
        _rate(point),
        duration_text(point.seconds) if point.seconds else "",
        size_text(point.peak_memory) if point.peak_memory else "",
        point.change or "",
        "" if of_signature else signatures,
    ]


def _overall_rate(trend: Trend) -> Iterator[str]:
    """Yield the rate over all runs, for a watched job that has only one attempt in each."""
    failures, attempts = (
        sum(getattr(p, n) for p in trend.points) for n in ("failures", "attempts")
    )
    if trend.rate:
        yield f"Over these runs it failed {failures}/{attempts}: {trend.rate}."


def _changed(trend: Trend) -> list[Point]:
    return [point for point in (*trend.earlier_changes, *trend.points) if point.change]


def _changes(trend: Trend) -> Iterator[str]:
    for point in _changed(trend):
        what = ": ".join(filter(None, (point.change, point.change_summary)))
        yield f"run {point.run}, {_day(point.started)}, {what}"
        if point.differences:
            yield f"  what else changed: {'; '.join(point.differences)}"


def _signatures(signatures: Sequence[SignatureHistory]) -> str:
    rows = [
        [
            f"{signature.id} {signature.title}" + (" (warm)" if signature.warm else ""),
            signature.count,
            f"{_day(signature.first_seen.started)} (run {signature.first_seen.run})",
            f"{_day(signature.last_seen.started)} (run {signature.last_seen.run})",
            _named(signature.repros),
        ]
        for signature in signatures
    ]
    known = {s.id: s.acknowledgement for s in signatures if s.acknowledgement}
    notes = (
        ": ".join(filter(None, (f"{signature} is acknowledged", k.note, k.link)))
        for signature, k in known.items()
    )
    table = _table(("signature", "count", "first seen", "last seen", "in"), rows)
    return "\n".join([table, *(one_line(note, 2000) for note in notes)])


def _named(repros: Sequence[str]) -> str:
    return first_few(repros, _MOST_NAMED)


def _failed(counts: Point | RunSummary) -> str:
    return f"{counts.failures}/{counts.attempts}" if counts.attempts else ""


def _rate(point: Point) -> str:
    return str(point.rate) if point.attempts else ""


def _day(seconds: float) -> str:
    return local_time(seconds).partition(" ")[0]
