"""Arranges the view models for the templates, and renders them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from recrash.model.commands import store_command
from recrash.model.explanation import Explanation
from recrash.model.history import History, SignatureHistory, Specimen, Trend
from recrash.model.repro import Verdict
from recrash.model.results import ReproResult, RunResult, SignatureResult
from recrash.model.stored import Acknowledgement
from recrash.model.version import __version__
from recrash.report import words
from recrash.report.causes import cause_texts
from recrash.report.crash import excerpt_text, headline
from recrash.report.html.plots import plot_data
from recrash.report.html.rendering import asset, rendered, source_hash
from recrash.report.html.stacks import related_crashes, stacks_of
from recrash.report.usage import curves

_HELPERS = {
    "curves": curves,
    "excerpt_text": excerpt_text,
    "words": words,
    "store_command": store_command,
    "headline": headline,
    "stacks_of": stacks_of,
    "related_crashes": related_crashes,
}


@dataclass(frozen=True)
class Row:
    """A line of the heat map: a repro of this run, one that is only in the history, or both."""

    number: int
    label: str
    warm: bool
    result: ReproResult | None
    trend: Trend | None


@dataclass(frozen=True)
class Card:
    """All that is known about one signature."""

    specimen: Specimen
    title: str
    now: tuple[tuple[Row, SignatureResult], ...]
    past: tuple[SignatureHistory, ...]
    acknowledgement: Acknowledgement | None


def render_html(
    run: RunResult,
    history: History,
    specimens: Sequence[Specimen],
    explanations: Sequence[tuple[int, Explanation]] = (),
) -> str:
    """Return a run's HTML page. Each explanation comes with the index of its repro."""
    rows = list(_rows(run, history))
    row_of = {id(row.result): row for row in rows}
    news = [row_of[id(repro)] for repro in words.news(run)]
    cards = _cards(list({row.number: row for row in news + rows}.values()), history, specimens)
    style, script = asset("style.css"), asset("plots.js") + asset("page.js")
    verdicts = Counter(repro.verdict for repro in run.repros)
    policy = f"style-src {source_hash(style)}; script-src {source_hash(script)}"
    return rendered(
        "page.html",
        _HELPERS,
        run=run,
        rows=rows,
        news=news,
        cards=cards,
        explained=[(rows[number], found, cause_texts(found)) for number, found in explanations],
        signatures_left_out=len({s.id for s in history.signatures} - cards.keys()),
        verdicts=[(verdict, verdicts[verdict]) for verdict in Verdict if verdicts[verdict]],
        plots=plot_data([row.trend for row in rows]),
        style=Markup(style),
        script=Markup(script),
        # Were escaping ever to fail, the browser would still run and fetch nothing.
        policy=f"default-src 'none'; {policy}",
        version=__version__,
    )


def _rows(run: RunResult, history: History) -> Iterator[Row]:
    """Yield the heat map's rows. This run's repros come first, as a grid's cells index them."""
    current = {(t.name, t.variant): t for t in history.repros if t.points[-1].run == run.id}
    for number, repro in enumerate(run.repros):
        yield Row(number, repro.label, repro.warm, repro, current.get((repro.name, repro.variant)))
    absent = (trend for trend in history.repros if trend.points[-1].run != run.id)
    for number, trend in enumerate(absent, start=len(run.repros)):
        yield Row(number, trend.label, trend.warm, None, trend)


def _cards(rows: list[Row], history: History, specimens: Sequence[Specimen]) -> dict[str, Card]:
    """Return each signature's card, in the order of `rows`, and then the latest seen first."""
    now, past = defaultdict(list), defaultdict(list)
    for row in rows:
        for signature in row.result.signatures if row.result else ():
            now[signature.id].append((row, signature))
    for seen in history.signatures:
        past[seen.id].append(seen)
    specimen_of = {specimen.signature: specimen for specimen in specimens}
    cards = {}
    for key in filter(specimen_of.__contains__, dict.fromkeys([*now, *past])):
        named = now[key][0][1] if now[key] else past[key][0]
        known = named.acknowledgement
        cards[key] = Card(specimen_of[key], named.title, (*now[key],), (*past[key],), known)
    return cards
