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


@click.command("explain", cls=TargetCommand)
@click.option(
    "--like", type=PATH, metavar="LOG", help="Follow, or provoke, the failure in this log."
)
@click.option("-o", "--output", type=PATH, metavar="RECIPE.yaml", help="Write the recipe here.")
@click.option(
    "--factor", "factors", multiple=True, metavar="NAME", help="Try only this. May be repeated."
)
@format_option("table", "json", "markdown")
@with_options(
    "test",
    *SAMPLING_FLAGS,
    "force",
    attempts="For the baseline and the recipe. The search makes more.",
)
@with_targets
def command(
    targets: Targets,
    options: Options,
    like: str | None,
    output: str | None,
    factors: tuple[str, ...],
    format: str,
) -> None:
    """Find what a failure depends on, and make it happen on demand.

    A TARGET is a YAML file, a .py script, or -- COMMAND. It stops when it has the answer. The
    budget is 40 s for a quick one, and grows with a slow one. Run it again, and it goes on.

    \b
    Examples:
      recrash explain train.py -o recipe.yaml
      recrash explain train.py --like crash.log
      recrash explain --test tests/test_io.py::test_labels -- pytest tests
    """
    from recrash.api.explain import explain
    from recrash.cli.progress import terminal_progress
    from recrash.report.explain import render_explanation

    with terminal_progress() as progress:
        found = explain(targets, options, like, output, progress, factors)
    emit(render_explanation(found, format))
    if output and not found.recipe:
        click.echo("recrash: there is no recipe, so nothing was written", err=True)
    raise SystemExit(ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK)
