import click

from recrash.cli.options import (
    PATH,
    SAMPLING_FLAGS,
    TargetCommand,
    emit,
    format_option,
    with_options,
    with_targets,
)
from recrash.model.config import Options, Targets
from recrash.model.errors import ExitCode


@click.command("minimize", cls=TargetCommand)
@click.option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    metavar="SMALL.py|DIR",
    help="Where the result goes.",
)
@click.option("--data", type=PATH, metavar="PATH", help="Shrink this input file or folder instead.")
@format_option("table", "json", "markdown")
@with_options("test", *SAMPLING_FLAGS, "force", attempts="At most this many in all.")
@with_targets
def command(targets: Targets, options: Options, output: str, data: str | None, format: str) -> None:
    """Shrink a script, and its env, args and packages, keeping its bug and its failure rate.

    It runs the script with parts cut out. What those attempts write is discarded. With a folder
    for -o, the project's own modules are shrunk too.

    \b
    Examples:
      recrash minimize train.py -o small.py
      recrash minimize recipe.yaml -o small.py --warm --budget 10m
      recrash minimize -o small -- python -m package.train
      recrash minimize load.py --data images -o fewer
    """
    from recrash.api.minimize import minimize_repro
    from recrash.cli.progress import terminal_progress
    from recrash.report.minimize import render_minimization

    with terminal_progress() as progress:
        result = minimize_repro(targets, options, output, data, progress)
    emit(render_minimization(result, format))
    if result.cut_short == "interrupted":
        raise SystemExit(ExitCode.INTERRUPTED)
