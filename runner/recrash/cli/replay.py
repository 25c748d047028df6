import signal

import click

from recrash.cli.options import COUNT, STORE_FLAGS, VIEW_FLAGS, with_options
from recrash.model.config import Options
from recrash.model.errors import ExitCode
from recrash.model.text import printable


@click.command("replay")
@click.argument("attempt", type=COUNT)
@click.option("--pdb", is_flag=True, help="Open pdb at an uncaught exception.")
@click.option("--gdb", is_flag=True, help="Run the attempt under gdb.")
@with_options(*VIEW_FLAGS, *STORE_FLAGS)
def command(attempt: int, pdb: bool, gdb: bool, options: Options) -> None:
    """Run a stored attempt again on the terminal, with its seeds.

    `recrash show` gives the numbers of attempts. The exit code is 1 if the process fails.

    \b
    Examples:
      recrash replay 17
      recrash replay 17 --pdb
    """
    if pdb and gdb:
        raise click.UsageError("Choose one of --pdb and --gdb.")
    from recrash.api.replay import replay

    code = replay(attempt, options, "pdb" if pdb else "gdb" if gdb else None, _say)
    if code == -signal.SIGINT:
        raise KeyboardInterrupt
    if not gdb:
        died = f"died of signal {-code} ({signal.strsignal(-code)})" if code < 0 else None
        _say(f"this time it {died or f'exited with code {code}'}")
    raise SystemExit(ExitCode.UNEXPECTED if code else ExitCode.OK)


def _say(text: str) -> None:
    click.echo(f"recrash: {printable(text)}", err=True)
