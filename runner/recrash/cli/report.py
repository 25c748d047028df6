import os

import click

from recrash.cli.options import COUNT, PATH, STORE_FLAGS, emit, with_options
from recrash.model.config import Options
from recrash.model.formats import RUN_FORMATS

_BY_SUFFIX = {suffix: name for name, suffixes in RUN_FORMATS.items() for suffix in suffixes}


@click.command("report")
@click.argument("run", required=False, type=COUNT)
@click.option(
    "--format",
    type=click.Choice(list(RUN_FORMATS)),
    help="Write in this format. Default: what the suffix of -o suggests, or table.",
)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the report to this file.")
@with_options("force", *STORE_FLAGS)
def command(run: int | None, format: str | None, output: str | None, options: Options) -> None:
    """Print or write the report of a stored run.

    RUN is a number that `recrash history` lists, and defaults to the latest run. The exit code is
    0 whatever the run found.

    \b
    Examples:
      recrash report -o report.html
      recrash report 41 --format markdown
    """
    from recrash.api.report import stored_report, write_report

    suggested = _BY_SUFFIX.get(os.path.splitext(output or "")[1].lower(), "table")
    text = stored_report(run, format or suggested, options)
    if output in (None, "-"):
        emit(text)
    else:
        write_report(text, str(output), options)
