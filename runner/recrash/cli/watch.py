import os
import signal

import click

from recrash.cli.options import DURATION, STORE_FLAGS, with_options
from recrash.model.config import Options
from recrash.model.text import printable


@click.command("watch", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--silence", type=DURATION, help="Take the job's stacks if it prints nothing for this long."
)
@click.option("--kill", is_flag=True, help="End the job when --silence has passed.")
@with_options("locals", "capture", *STORE_FLAGS)
def command(words: tuple[str, ...], silence: float | None, kill: bool, options: Options) -> None:
    """Run a job once, as it is, and keep the evidence if it dies.

    The job uses your real files, terminal and input. recrash ends with the job's own exit code or
    signal.

    \b
    Examples:
      recrash watch -- python train.py
      recrash watch --silence 10m -- python train.py
    """
    if kill and not silence:
        raise click.UsageError("--kill needs --silence.")
    from recrash.executors import check_platform

    check_platform()
    from recrash.api.watch import watch
    from recrash.supervise.live.job import Silence

    code = watch(words, options, Silence(silence, kill) if silence else None, _say)
    if code < 0:
        _die_of(-code)
    raise SystemExit(code if code >= 0 else 128 - code)


def _say(text: str) -> None:
    try:
        os.write(2, f"recrash: {printable(text)}\n".encode())
    except OSError:
        return  # nobody is reading


def _die_of(number: int) -> None:
    from recrash.capture.core_files import forbid_core_files

    forbid_core_files()  # a core file of recrash itself might replace the job's
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
