import click

from recrash.cli.options import AGE, STORE_FLAGS, emit, format_option, with_options
from recrash.model.config import Options
from recrash.model.text import counted, printable, size_text


@click.command("prune")
@click.option(
    "--older-than",
    type=AGE,
    help="Remove what is older than this. Default: the config's keep_evidence, or 30d.",
)
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@format_option("table", "json")
@with_options(*STORE_FLAGS)
def command(older_than: float | None, dry_run: bool, format: str, options: Options) -> None:
    """Remove old attempts and run logs, and cached environments that have not been used.

    All counts stay, and so does one whole attempt for each signature and each repro.

    \b
    Example:
      recrash prune --older-than 14d --dry-run
    """
    from recrash.api.prune import prune_old
    from recrash.report.document import render_json

    done = prune_old(options, older_than, dry_run)
    if format == "json":
        return emit(render_json(done))
    verb, size = ("Would remove", "at least ") if dry_run else ("Removed", "")
    lines = [
        f"{verb} {one.description} from the cache ({size_text(one.size)})." for one in done.cache
    ]
    store = done.store
    if store.attempts or store.logs or store.size:
        bundles = f", {counted(store.bundles, 'unpacked bundle')}" if store.bundles else ""
        what = f"{counted(store.attempts, 'attempt')}{bundles} and {counted(store.logs, 'log')}"
        lines.append(f"{verb} {what} from {done.results} ({size}{size_text(store.size)}).")
        lines.append("All counts stay, and so does an example of each signature.")
    return emit(printable("\n".join(lines)) or "Nothing is old enough to remove.")
