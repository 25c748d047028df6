import click

from recrash.cli.options import PATH, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("export")
@click.argument("subject", metavar="[SIGNATURE|ATTEMPT|REPRO]", required=False)
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="NAME",
    help="Write NAME.md and NAME.tar.gz. If NAME ends in .zip, the bundle is a zip file.",
)
@click.option(
    "--locals",
    "with_locals",
    is_flag=True,
    help="Put the local variables that were kept into the report.",
)
@format_option("table", "json", "markdown")
@with_options("test", "force", "budget", "jobs", "share", *STORE_FLAGS)
def command(
    subject: str | None, output: str | None, with_locals: bool, options: Options, format: str
) -> None:
    """Write a bug report, and a bundle that reproduces the failure on another machine.

    With no argument, it exports the latest run's failure. It runs the repro to see which files it
    reads, and then runs the bundle to check it. --format markdown prints the report too.

    \b
    Examples:
      recrash export
      recrash export albert-save -o issue.zip
    """
    from dataclasses import replace
    from pathlib import Path

    from recrash.api.export import export_failure
    from recrash.cli.progress import terminal_progress
    from recrash.report.bug_report import render_exported
    from recrash.report.document import render_json

    with terminal_progress() as progress:
        exported = export_failure(subject, output, replace(options, locals=with_locals), progress)
    if format == "markdown":
        emit(Path(exported.report).read_text(encoding="utf-8").rstrip())
    else:
        emit(render_json(exported) if format == "json" else render_exported(exported))
