"""`recrash report`: a stored run, in any format."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from recrash.api.open_store import open_store
from recrash.api.settings import settings
from recrash.model.config import Options
from recrash.model.results import RunResult
from recrash.report.formats import render_run
from recrash.store import Database, Reader
from recrash.triage.results import run_result
from recrash.workspace.output import Outputs

if TYPE_CHECKING:
    from recrash.model.explanation import Explanation

# These bound the size of the HTML file, however old the store gets.
_RUNS_DRAWN = 400
_PAST_SIGNATURES = 300


def stored_report(run: int | None, format: str, options: Options) -> str:
    with open_store(settings(options)) as database:
        result = run_result(Reader(database), run)
        return _page(database, result) if format == "html" else render_run(result, format)


def write_report(text: str, path: str, options: Options) -> None:
    config = settings(options)
    content = f"{text}\n".encode(errors="backslashreplace")
    Outputs(config.results, options.force, [config.path]).write({path: content})


def report_of(result: RunResult, format: str, results: str) -> str:
    """Of a run that has just ended, and is in the store at `results`."""
    if format != "html":
        return render_run(result, format)
    with Database(results) as database:
        return _page(database, result)


def _page(database: Database, result: RunResult) -> str:
    from recrash.report.html import render_html
    from recrash.triage.history import HistoryComparer, specimens

    history = HistoryComparer(database, _RUNS_DRAWN).overview(up_to=result.id)
    others = [signature.id for signature in history.signatures[:_PAST_SIGNATURES]]
    reader = Reader(database)
    examples = tuple(specimens(reader, result, others))
    return render_html(result, history, examples, tuple(_explanations(reader, result)))


def _explanations(reader: Reader, result: RunResult) -> Iterator[tuple[int, "Explanation"]]:
    """The latest with a cause, for each failure of the run."""
    from recrash.model.explanation import Explanation

    stored = {(each.name, each.variant): each for each in reader.series_of_run(result.id)}
    for number, repro in enumerate(result.repros):
        name = stored[repro.name, repro.variant].history_name
        of_tests = (each for test in repro.tests for each in test.signatures)
        failures = {each.id for each in (*repro.signatures, *of_tests)}
        for signature, found in reader.findings(Explanation, "explain", name) if failures else ():
            if found.causes and signature in failures:
                failures.remove(signature)
                yield number, found
