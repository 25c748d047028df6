import click

from recrash.cli.options import (
    PATH,
    SAMPLING_FLAGS,
    TargetCommand,
    emit,
    format_option,
    max_attempts_option,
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
    help="Write the smaller version to this file or folder.",
)
@click.option(
    "--data",
    type=PATH,
    metavar="PATH",
    help="Shrink this input file or folder instead of the code.",
)
@format_option("table", "json", "markdown")
@max_attempts_option
@with_options("test", *SAMPLING_FLAGS, "force")
@with_targets
def command(
    targets: Targets,
    options: Options,
    output: str,
    data: str | None,
    max_attempts: int | None,
    format: str,
) -> None:
    """Shrink a failing script or its input, and keep its bug and its failure rate.

    A TARGET is a YAML file, a .py script, or -- COMMAND. It is run with parts of its code,
    variables, arguments and packages cut out, and what those attempts write is discarded. If -o
    names a folder, the project's own modules are shrunk too.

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
        result = minimize_repro(targets, options, output, data, max_attempts, progress)
    emit(render_minimization(result, format))
    if result.cut_short == "interrupted":
        raise SystemExit(ExitCode.INTERRUPTED)
