"""`recrash report`: a stored run, in any format."""

from recrash.api.open_store import open_store
from recrash.api.settings import settings
from recrash.model.config import Options
from recrash.model.results import RunResult
from recrash.report.formats import render_run
from recrash.store import Database, Reader
from recrash.triage.results import run_result
from recrash.workspace.output import Outputs


def stored_report(run: int | None, format: str, options: Options) -> str:
    with open_store(settings(options)) as database:
        result = run_result(Reader(database), run)
        return _page(database, result) if format == "html" else render_run(result, format)


def write_report(text: str, path: str, options: Options) -> None:
    config = settings(options)
    content = f"{text}\n".encode(errors="backslashreplace")
    Outputs(config.results, options.force, [config.path]).write({path: content})


def report_of(result: RunResult, format: str, results: str) -> str:
    """Render a run that has just ended, and is in the store at `results`."""
    if format != "html":
        return render_run(result, format)
    with Database(results) as database:
        return _page(database, result)


def _page(database: Database, result: RunResult) -> str:
    from recrash.jobs.page import page_of

    return page_of(database, result)
