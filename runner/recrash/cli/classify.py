import sys

import click

from recrash.cli.options import PATH, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("classify")
@click.argument("files", metavar="FILE...", nargs=-1, type=PATH)
@click.option("--why", is_flag=True, help="Show how each signature came about.")
@click.option(
    "--executable",
    type=PATH,
    metavar="FILE",
    help="Name the program that left a core file, if it has moved.",
)
@click.option(
    "--stored", is_flag=True, help="Show which stored failures get another signature today."
)
@click.option("--apply", is_flag=True, help="With --stored, write those changes to the store.")
@format_option("table", "json", "junit", "markdown")
@with_options(*STORE_FLAGS)
def command(
    files: tuple[str, ...],
    why: bool,
    executable: str | None,
    stored: bool,
    apply: bool,
    format: str,
    options: Options,
) -> None:
    """Name the failure in each log, and group the logs by bug.

    A FILE is a pasted report, a CI log, a macOS crash report or a core file; - is standard input.
    JUnit XML files, or a folder of them, give each test's rate across those runs.

    --stored takes no FILE. Use it after a change to your signature rules. Old ids keep working,
    in `show` and in a repro's `expect`.

    \b
    Examples:
      recrash classify crash.txt --why
      recrash classify logs/*.txt
      python train.py 2>&1 | recrash classify -
      recrash classify --stored --apply
    """
    if apply and not stored:
        raise click.UsageError("--apply needs --stored.")
    if stored and (files or why or executable):
        raise click.UsageError("--stored takes no FILE, --why or --executable.")
    if stored:
        return _classify_stored(apply, format, options)
    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a log, or give - and paste one.")
    from recrash.api.classify import classify_logs
    from recrash.api.settings import settings
    from recrash.report.logs import render_logs

    config = settings(options)
    return emit(render_logs(classify_logs(files or ("-",), config, executable), format, why))


def _classify_stored(apply: bool, format: str, options: Options) -> None:
    if format not in ("table", "json"):
        raise click.UsageError("--stored prints only --format table or json.")
    from recrash.api.reclassify import reclassify
    from recrash.api.settings import settings
    from recrash.report.reclassify import render_reclassification

    emit(render_reclassification(reclassify(settings(options), apply), format))
