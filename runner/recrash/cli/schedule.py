from datetime import datetime

import click

from recrash.cli.options import (
    STORE_FLAGS,
    VIEW_FLAGS,
    TargetCommand,
    emit,
    format_option,
    with_options,
    with_targets,
)
from recrash.model.config import Options, Targets
from recrash.model.text import printable


@click.command("schedule", cls=TargetCommand)
@format_option("cron", "systemd", "launchd", "github")
@click.option(
    "--at",
    type=click.DateTime(["%H:%M"]),
    default="03:30",
    metavar="HH:MM",
    help="Run at this time of day. Default: 03:30.",
)
@click.option("--tag", "tags", multiple=True, help="Run only the repros with this tag.")
@click.option("--skip-tag", "skip_tags", multiple=True, help="Leave out the repros with this tag.")
@with_options(
    "jobs",
    "timeout",
    "budget",
    *VIEW_FLAGS,
    *STORE_FLAGS,
    attempts="each repro's rate",
)
@with_targets
def command(targets: Targets, options: Options, format: str, at: datetime) -> None:
    """Print a cron line, timer or workflow that runs repros every night.

    It installs nothing. Run it with your environment active, since the job gets the same one, and
    the same flags. TARGET defaults to repros/. Each repro is tried once as the job will run it,
    without this shell's other variables.

    \b
    Examples:
      recrash schedule repros/ --config configs/nightly.yaml
      recrash schedule repros/ --format github > .github/workflows/recrash.yml
    """
    from recrash.api.schedule import plan, rehearse
    from recrash.jobs.nightly.schedule import with_default
    from recrash.report.schedule import render_schedule

    targets = with_default(targets)
    schedule = plan(targets, options, (at.hour, at.minute), hosted=format == "github")
    text, advice = render_schedule(schedule, format)
    emit(text)
    click.echo(advice, err=True)
    for warning in rehearse(schedule, targets, options) if format != "github" else ():
        click.echo(f"recrash: {printable(warning)}", err=True)
