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


@click.command("bisect", cls=TargetCommand)
@click.option("--good", help="A commit or release without the failure.")
@click.option("--bad", required=True, help="One with it. If it is the older, a fix is found.")
@click.option(
    "--package",
    metavar="NAME",
    help="Search its releases, up to `latest`. `python` is for interpreters, and `all` for what"
    " changed between two runs.",
)
@click.option("--build", metavar="COMMAND", help="A shell line to run once in each checkout.")
@format_option("table", "json", "markdown")
@with_options("test", *SAMPLING_FLAGS, attempts="At most this many in all.")
@with_targets
def command(
    targets: Targets,
    options: Options,
    good: str | None,
    bad: str,
    package: str | None,
    build: str | None,
    format: str,
) -> None:
    """Find the commit or release at which a failure came or went, even a flaky one.

    Commits are checked out privately: your working tree and HEAD are not touched.

    \b
    Examples:
      recrash bisect --good v1.4 --bad HEAD train.py
      recrash bisect --good main --bad HEAD --build make -- pytest tests/test_io.py
      recrash bisect --package transformers --bad 2.3.0 --good 2.9.1 save.yaml
    """
    from recrash.api.bisect import bisect_repro
    from recrash.cli.progress import terminal_progress
    from recrash.report.bisect import render_bisection

    with terminal_progress() as progress:
        found = bisect_repro(
            targets, options, good=good, bad=bad, package=package, build=build, progress=progress
        )
    emit(render_bisection(found, format))
    if found.cut_short == "interrupted":
        raise SystemExit(ExitCode.INTERRUPTED)
