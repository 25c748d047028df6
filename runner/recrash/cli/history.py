import click

from recrash.cli.options import COUNT, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("history")
@click.argument("subject", metavar="[REPRO|SIGNATURE]", required=False)
@click.option(
    "--last",
    type=COUNT,
    default=20,
    metavar="N",
    help="Show the last N runs. Default: 20.",
)
@format_option("table", "json")
@with_options(*STORE_FLAGS)
def command(subject: str | None, last: int, format: str, options: Options) -> None:
    """Show rates over time, and when each signature was first and last seen.

    With no argument, it lists the latest runs, every repro and every signature.

    \b
    Examples:
      recrash history
      recrash history split-data --last 90
      recrash history 9f8caa6a1e
    """
    from recrash.api.history import read_history
    from recrash.report.document import render_json
    from recrash.report.history import render_history

    render = render_json if format == "json" else render_history
    emit(render(read_history(subject, last, options)))
