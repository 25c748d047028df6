from functools import partial

import click

from recrash.cli.options import PATH, STORE_FLAGS, emit, with_options
from recrash.model.commands import to_run_file
from recrash.model.config import Options
from recrash.model.text import printable


@click.command("init")
@click.argument("report", required=False, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="DIR",
    help="Make this folder. Default: the report's name, or repro.",
)
@click.option(
    "--try",
    "tries",
    is_flag=True,
    help="Run each repro that the report could mean, and keep the one that fails as reported.",
)
@with_options(*STORE_FLAGS)
def command(report: str | None, output: str | None, tries: bool, options: Options) -> None:
    """Make a repro folder from a pasted bug report, or a starter to fill in.

    It takes the expected crash, the versions and the code from REPORT (- is standard input).
    It asks your package index about the versions and overwrites nothing. It runs nothing
    unless you give --try.

    \b
    Examples:
      recrash init
      recrash init report.txt -o repros/save-model
      recrash init report.txt --try
    """
    from recrash.api.init import init

    if tries and not report:
        raise click.UsageError("--try needs a REPORT.")
    trying = partial(click.echo, err=True) if tries else None
    made = init(report, output, options, trying)
    lines = [f"Wrote {', '.join(made.files)} in {made.folder}"]
    if made.signature:
        lines.append(f"It expects {made.signature.id} {made.signature.title}")
    emit(printable("\n".join([*lines, *made.to_do, f"Next: {to_run_file(made.folder)}"])))
