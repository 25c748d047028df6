import click

from recrash.cli.options import (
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


@click.command("bisect", cls=TargetCommand)
@click.option("--good", metavar="REF", help="Name a commit or release without the failure.")
@click.option(
    "--bad",
    required=True,
    metavar="REF",
    help="Name a commit or release with the failure. If it is older than --good, the fix is found.",
)
@click.option(
    "--package",
    metavar="NAME",
    help="Search this package's releases instead of commits. An end may be `latest`. `python`"
    " searches interpreters, and `all` the packages that changed between two runs.",
)
@click.option("--build", metavar="COMMAND", help="Run this shell command once in each checkout.")
@format_option("table", "json", "markdown")
@max_attempts_option
@with_options("test", *SAMPLING_FLAGS)
@with_targets
def command(
    targets: Targets,
    options: Options,
    good: str | None,
    bad: str,
    package: str | None,
    build: str | None,
    max_attempts: int | None,
    format: str,
) -> None:
    """Find the commit or release at which a failure came or went, even a flaky one.

    A TARGET is a YAML file, a .py script, or -- COMMAND. Commits are checked out privately, so
    your working tree and HEAD are not touched.

    \b
    Examples:
      recrash bisect --good v1.4 --bad HEAD train.py
      recrash bisect --good main --bad HEAD --build make -- pytest tests/test_io.py
      recrash bisect --package transformers --bad 2.3.0 --good 2.9.1 save.yaml
    """
    from recrash.api.bisect import Span, bisect_repro
    from recrash.cli.progress import terminal_progress
    from recrash.report.bisect import render_bisection

    with terminal_progress() as progress:
        span = Span(good, bad, package, build)
        found, asked = bisect_repro(targets, options, span, max_attempts, progress)
    emit(render_bisection(found, format, asked))
    if found.cut_short == "interrupted":
        raise SystemExit(ExitCode.INTERRUPTED)
