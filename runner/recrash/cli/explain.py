"""`recrash explain`: its flags, and the formats of its answer."""

import os
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from recrash.api.explain import Answer


@click.command("explain", cls=TargetCommand)
@click.option(
    "--like",
    type=PATH,
    metavar="LOG",
    help="Look for the failure that this log or JUnit report shows.",
)
@click.option(
    "--changed",
    metavar="REF",
    help="Try to break the tests that are new or edited since commit REF.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["cause", "never"]),
    help="Choose what gives exit code 1. Default: never.",
)
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="RECIPE.yaml",
    help="Write the recipe, a repro with the settings that provoke the failure, to this file.",
)
@click.option(
    "--patch", type=PATH, metavar="FILE", help="Write the proven patch to this file, as a diff."
)
@click.option("--no-patch", is_flag=True, help="Stop at the cause, and look for no patch.")
@click.option("--check-fix", metavar="REF", help="Check your own fix: the edits since commit REF.")
@click.option(
    "--factor",
    "factors",
    multiple=True,
    metavar="NAME",
    help="Try only this factor, such as hash_seed. May be repeated.",
)
@format_option("table", "json", "markdown", "html")
@with_options(
    "test",
    *SAMPLING_FLAGS,
    "force",
    attempts="the rates of the baseline and the recipe",
)
@with_targets
def command(
    targets: Targets,
    options: Options,
    like: str | None,
    changed: str | None,
    fail_on: str | None,
    output: str | None,
    patch: str | None,
    no_patch: bool,
    check_fix: str | None,
    factors: tuple[str, ...],
    format: str,
) -> None:
    """Find what a failure depends on, the line to change, and a proven patch.

    A TARGET is a YAML file, a .py script, or -- COMMAND. It stops when it has the answer, or at
    the end of its budget. The default budget is 40 s for a quick program, and longer for a slow
    one. If you run it again, it goes on from where it stopped.

    \b
    Examples:
      recrash explain train.py -o recipe.yaml --patch fix.diff
      recrash explain train.py --like crash.log
      recrash explain --test tests/test_io.py::test_labels -- pytest tests
      recrash explain --like junit.xml -- tox -e py312
      recrash explain --changed main --fail-on cause -- pytest
    """
    from recrash.api.explain import Wishes, explain
    from recrash.cli.progress import terminal_progress

    if patch and no_patch:
        raise click.UsageError("Give --patch or --no-patch, and not both.")
    wishes = Wishes(like, output, factors, changed, patch or not no_patch, check_fix)
    with terminal_progress() as progress:
        answer = explain(targets, options, wishes, progress)
    found = answer.explanation
    has_failed = fail_on == "cause" and bool(found.causes)
    has_failed = not found.patch if check_fix else has_failed
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from recrash.cli.github import add_to_summary, emit_with_annotations

        add_to_summary(_rendered(answer, "markdown"))
        emit_with_annotations(answer, _rendered(answer, format), format, has_failed)
    else:
        emit(_rendered(answer, format))
    if output and not found.recipe:
        click.echo("recrash: there is no recipe, so nothing was written", err=True)
    if patch and not found.patch:
        click.echo("recrash: there is no patch, so nothing was written", err=True)
    code = ExitCode.UNEXPECTED if has_failed else ExitCode.OK
    raise SystemExit(ExitCode.INTERRUPTED if found.interrupted else code)


def _rendered(answer: "Answer", format: str) -> str:
    from recrash.report.explain import render_explanation
    from recrash.report.gate import render_without_a_cause

    found = answer.explanation
    if format == "html":
        from recrash.report.html.explanation import render_explanation_page

        return render_explanation_page(found, answer.sources, _rendered(answer, "table"))
    if found.changed_tests is not None and not found.causes and format != "json":
        return render_without_a_cause(found, format)
    return render_explanation(found, format, answer.asked)
