import click

from recrash.cli.options import STORE_FLAGS, emit, with_options
from recrash.model.config import Options
from recrash.model.text import one_line


@click.command("acknowledge")
@click.argument("signature")
@click.option("--note", metavar="TEXT", help="Say what is known about the failure.")
@click.option("--link", metavar="URL", help="Link to where the failure is tracked.")
@click.option("--remove", is_flag=True, help="Take the acknowledgement back.")
@with_options(*STORE_FLAGS)
def command(
    signature: str, note: str | None, link: str | None, remove: bool, options: Options
) -> None:
    """Mark a failure as known, so that every report shows your note and link beside it.

    SIGNATURE is an id that `recrash history` lists. The failure is not hidden, and a change in
    its rate is still reported.

    \b
    Example:
      recrash acknowledge 9f8caa6a1e --note "fixed upstream" --link https://example.com/bug/12
    """
    if remove and (note or link):
        raise click.UsageError("--remove takes no --note or --link.")
    from recrash.api import history

    if remove:
        found, state = history.withdraw(signature, options), "is not acknowledged any more"
    else:
        found, state = history.acknowledge(signature, note, link, options), "is acknowledged"
    emit(f"{found.id} {one_line(found.title)} {state}.")
