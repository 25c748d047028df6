import click

from recrash.cli.options import (
    SAMPLING_FLAGS,
    TargetCommand,
    emit,
    format_option,
    with_options,
    with_targets,
)
from recrash.model.config import Options, Targets
from recrash.model.errors import ExitCode


@click.command("compare", cls=TargetCommand)
@format_option("table", "json", "markdown")
@with_options(*SAMPLING_FLAGS, attempts="each repro's rate")
@with_targets
def command(targets: Targets, options: Options, format: str) -> None:
    """Say whether a second repro fails less often than a first.

    Give two TARGETs, each a YAML file or a .py script, or one that holds two repros or variants.
    Without -n or --budget, it stops when the answer is known, or after a minute.

    \b
    Examples:
      recrash compare before.py after.py
      recrash compare old/recipe.yaml new/recipe.yaml -n 50
    """
    from recrash.api.compare import compare
    from recrash.cli.progress import terminal_progress
    from recrash.report.compare import render_compared

    with terminal_progress() as progress:
        result = compare(targets, options, progress)
    emit(render_compared(result, format))
    raise SystemExit(ExitCode.INTERRUPTED if result.interrupted else ExitCode.OK)
