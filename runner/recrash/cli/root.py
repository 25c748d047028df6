"""The `recrash` group: finds commands, and turns errors into messages and exit codes."""

import gc
import importlib
import io
import os
import signal
import sys

import click

from recrash.model.errors import CannotRun, ExitCode, RecrashError
from recrash.model.text import printable
from recrash.model.version import __version__

_BY_JOB = {
    "Catch and measure a failure": ("run", "watch", "attach", "classify", "init"),
    "Find its cause": ("explain", "bisect", "minimize", "compare", "replay"),
    "Read and share results": ("show", "history", "report", "export"),
    "Run it every night": ("schedule", "acknowledge", "prune"),
    "Set up": ("doctor", "schema"),
}
COMMANDS = tuple(name for names in _BY_JOB.values() for name in names)
_OWN_FAULT = "this is a fault in recrash itself. Please report it, with the lines above."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"recrash.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by job, and wrap a long summary where click would cut it off."""
        for job, names in _BY_JOB.items():
            helps = ((name, getattr(self.get_command(ctx, name), "help", "")) for name in names)
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{n:11}", (text or "").partition("\n")[0]) for n, text in helps]
                )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RecrashError as error:
            from recrash.model.redactor import Redactor

            click.echo(f"recrash: {printable(Redactor().hide(str(error)))}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            click.echo("recrash: interrupted", err=True)
            ctx.exit(ExitCode.INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:
            import traceback

            # Python's own exit code, 1, would say that a repro did something unexpected.
            click.echo(f"{printable(traceback.format_exc())}recrash: {_OWN_FAULT}", err=True)
            ctx.exit(ExitCode.CANNOT_RUN)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="recrash %(version)s")
def root() -> None:
    """Turn "it crashes sometimes" into a named, measured, repeatable bug.

    \b
    Examples:
      recrash run train.py -n 50
      recrash explain -- pytest tests
    """
    try:
        os.getcwd()
    except OSError:
        raise CannotRun("the current folder is gone", "Go into one that exists.") from None


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # Cron's locale says nothing about the user's files, which are in UTF-8 all the same.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed, and the next file would get its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A log can hold any character, and cron's locale can print few.
            stream.reconfigure(errors="backslashreplace")
    if os.name == "posix":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, every child seems to succeed
        for stop in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(stop) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
                signal.signal(stop, signal.default_int_handler)
    try:
        root(prog_name="recrash")
    finally:
        gc.freeze()  # or the exit would search all that was imported for garbage
