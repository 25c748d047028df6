"""Shows an explanation where GitHub Actions has a place for it."""

import os

import click

from recrash.api.explain import Answer
from recrash.cli.options import emit
from recrash.model.patterns import regex
from recrash.report.github import annotations, as_plain_text

_COLONS_AT_A_START = regex(r"(?m)^([^\S\n]*+)::")
_LARGEST_SUMMARY = 1_000_000  # bytes. GitHub drops one of more than 1 MiB.


def emit_with_annotations(answer: Answer, text: str, format: str, is_fatal: bool) -> None:
    """Print the answer and its annotations. Beside a document, they go to standard error."""
    checkout = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or os.curdir)
    commands = list(annotations(answer.explanation, answer.sources, checkout, is_fatal))
    if format == "table":
        emit("\n".join([as_plain_text(text), *commands]))
        return
    # The runner would take `::` and `##[` for commands, so spell them with escapes.
    text = text if format == "json" else _COLONS_AT_A_START.sub(r"\1&#58;:", text)
    emit(text.replace("##[", "##\\u005b" if format == "json" else "##&#91;"))
    for command in commands:
        click.echo(command, err=True)


def add_to_summary(markdown: str) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with open(path, "ab") as file:
            file.write(markdown.encode(errors="replace")[:_LARGEST_SUMMARY] + b"\n\n")
    except OSError as error:
        click.echo(f"recrash: the step's summary was not written: {error.strerror}", err=True)
