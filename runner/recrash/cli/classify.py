import sys

import click

from recrash.cli.options import PATH, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("classify")
@click.argument("files", metavar="FILE...", nargs=-1, type=PATH)
@click.option("--why", is_flag=True, help="Show how each signature came about.")
@click.option("--executable", type=PATH, metavar="FILE", help="Of a core file, if it has moved.")
@format_option("table", "json", "junit", "markdown")
@with_options(*STORE_FLAGS)
def command(
    files: tuple[str, ...], why: bool, executable: str | None, format: str, options: Options
) -> None:
    """Name the failure in each log, and group the logs by bug.

    A FILE is a pasted report, a CI log, a macOS crash report or a core file; - is standard input.
    JUnit XML files, or a folder of them, give each test's rate across those runs.

    \b
    Examples:
      recrash classify crash.txt --why
      recrash classify logs/*.txt
      python train.py 2>&1 | recrash classify -
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a log, or give - and paste one.")
    from recrash.api.classify import classify_logs
    from recrash.api.settings import settings
    from recrash.report.logs import render_logs

    config = settings(options)
    emit(render_logs(classify_logs(files or ("-",), config, executable), format, why))
