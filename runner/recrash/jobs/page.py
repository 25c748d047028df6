"""Gathers a run's history, examples and causes from the store, for its HTML page."""

from collections.abc import Iterator

from recrash.model.explanation import Explanation
from recrash.model.results import RunResult
from recrash.report.html import render_html
from recrash.store import Database, Reader
from recrash.triage.history import HistoryReader, specimens

# These bound the size of the HTML file, however old the store gets.
_RUNS_DRAWN = 400
_PAST_SIGNATURES = 300


def page_of(database: Database, result: RunResult) -> str:
    history = HistoryReader(database, _RUNS_DRAWN).overview(up_to=result.id)
    others = [signature.id for signature in history.signatures[:_PAST_SIGNATURES]]
    reader = Reader(database)
    examples = tuple(specimens(reader, result, others))
    return render_html(result, history, examples, tuple(_explanations(reader, result)))


def _explanations(reader: Reader, result: RunResult) -> Iterator[tuple[int, Explanation]]:
    """Yield each failure's latest explanation that has a cause, with its repro's index."""
    stored = {(each.name, each.variant): each for each in reader.series_of_run(result.id)}
    for number, repro in enumerate(result.repros):
        name = stored[repro.name, repro.variant].history_name
        of_tests = (each for test in repro.tests for each in test.signatures)
        failures = {each.id for each in (*repro.signatures, *of_tests)}
        for signature, found in reader.findings(Explanation, "explain", name) if failures else ():
            if found.causes and signature in failures:
                failures.remove(signature)
                yield number, found
