import click

from recrash.cli.options import COUNT, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("show")
@click.argument("subject", metavar="[ATTEMPT|SIGNATURE|REPRO]", required=False)
@click.option(
    "--run", type=COUNT, metavar="ID", help="Look in the run with this number. Default: the latest."
)
@click.option("--unfold", is_flag=True, help="Show idle threads and the interpreter's frames too.")
@format_option("table", "json")
@with_options(*STORE_FLAGS)
def command(
    subject: str | None, run: int | None, unfold: bool, format: str, options: Options
) -> None:
    """Print the stacks, output and environment of a run, a signature or an attempt.

    \b
    Examples:
      recrash show              # the latest run
      recrash show 6c73cd3468   # a signature
      recrash show 17           # an attempt
    """
    from recrash.api.show import find_details
    from recrash.report.details import render_details
    from recrash.report.document import render_json

    details = find_details(subject, run, options)
    emit(render_json(details) if format == "json" else render_details(details, fold=not unfold))
