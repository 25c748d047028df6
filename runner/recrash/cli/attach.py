import click

from recrash.cli.options import STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options


@click.command("attach")
@click.argument("pid", type=click.IntRange(1, 2**31 - 1))
@format_option("table", "json")
@with_options("locals", *STORE_FLAGS)
def command(pid: int, format: str, options: Options) -> None:
    """Print the stacks of a running process and its children, and say whether it is stuck.

    The process is paused for a few milliseconds at a time, and runs on afterwards.

    \b
    Example:
      recrash attach 4242 --locals
    """
    from recrash.executors import check_platform

    check_platform()
    from recrash.api.attach import attach
    from recrash.report.diagnosis import render_attached
    from recrash.report.document import render_json

    emit((render_json if format == "json" else render_attached)(attach(pid, options)))
