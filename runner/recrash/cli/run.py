import os

import click

from recrash.cli.options import (
    RATE,
    SAMPLING_FLAGS,
    TargetCommand,
    emit,
    with_options,
    with_targets,
)
from recrash.model.config import Options, Targets
from recrash.model.formats import RUN_FORMATS
from recrash.model.text import printable


@click.command("run", cls=TargetCommand)
@click.option(
    "--until-fail",
    is_flag=True,
    help="Make attempts until one fails. With -n, give up after that many.",
)
@click.option(
    "--rule-out",
    type=RATE,
    help="Make enough attempts to rule out a failure at this rate, such as 1%.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["unexpected", "change", "never"]),
    help="Choose what gives exit code 1. Default: unexpected.",
)
@click.option("--quiet", is_flag=True, help="Print only if something changed or could not be run.")
@click.option("--resume", is_flag=True, help="Finish the latest run, if it was interrupted.")
@click.option("--tag", "tags", multiple=True, help="Run only the repros with this tag.")
@click.option("--skip-tag", "skip_tags", multiple=True, help="Leave out the repros with this tag.")
@click.option(
    "--format",
    type=click.Choice(list(RUN_FORMATS)),
    help="Print in this format. Default: the config's, or table.",
)
@with_options(*SAMPLING_FLAGS, "locals", "refresh", attempts="each repro's rate")
@with_targets
def command(
    targets: Targets,
    options: Options,
    until_fail: bool,
    rule_out: float | None,
    fail_on: str | None,
    quiet: bool,
    resume: bool,
    format: str | None,
) -> None:
    """Run repros, name their failures and measure their rates.

    A TARGET is a YAML file, a folder of them, a .py script, or -- COMMAND. After a script, the
    words that follow -- are its arguments.

    \b
    Examples:
      recrash run repros/
      recrash run train.py -n 50 -- --epochs 2
      recrash run --rule-out 10% -- pytest tests/test_io.py
    """
    if rule_out and options.attempts:
        raise click.UsageError("--rule-out chooses the number of attempts, so leave out -n.")
    from recrash.api.report import report_of
    from recrash.api.run import run_repros
    from recrash.cli.progress import terminal_progress
    from recrash.model.stored import Request

    request = Request(targets, options, until_fail, rule_out, os.getcwd(), fail_on)
    with terminal_progress(quiet) as progress:
        finished = run_repros(request, progress, resuming=resume, reads_input=True)
    result, config = finished.result, finished.config
    if result.has_news or not (quiet or config.quiet):
        emit(report_of(result, format or config.format, config.results))
    for warning in finished.warnings:
        click.echo(f"recrash: {printable(warning)}", err=True)
    raise SystemExit(result.exit_code(fail_on or config.fail_on))
