"""The flags that commands share, so that one idea has one flag everywhere."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import click

from recrash.model.errors import cannot_write
from recrash.spec import units

Command = Callable[..., Any]
_LARGEST_COUNT = 10**12


class _Quantity(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _parse_count(text: str) -> int:
    """Parse a positive count. click's own range type would put its bounds in the help."""
    if not (text.strip().isdecimal() and 0 < int(text) <= _LARGEST_COUNT):
        raise ValueError(f"{text!r} is not a whole number from 1 to {_LARGEST_COUNT:,}")
    return int(text)


DURATION = _Quantity("duration", units.parse_duration)
AGE = _Quantity("age", units.parse_age)
RATE = _Quantity("rate", units.parse_share)
_PATTERN = _Quantity("regex", units.parse_pattern)
COUNT = _Quantity("n", _parse_count)
PATH = click.Path(readable=False)  # for completion: each command checks its own files

_FLAGS = {
    "jobs": click.option(
        "-j",
        "--jobs",
        type=COUNT,
        metavar="N",
        help="Make N attempts at once. Default: one for each CPU, or 1 with --real-files.",
    ),
    "timeout": click.option(
        "--timeout", type=DURATION, help="End an attempt as a hang after this long, such as 30s."
    ),
    "budget": click.option(
        "--budget", type=DURATION, help="Limit the time of the whole command, such as 10m."
    ),
    "memory": click.option(
        "--memory",
        type=_Quantity("size", units.parse_size),
        help="Fail an attempt that takes more memory than this, such as 4GiB.",
    ),
    "fail_if_output": click.option(
        "--fail-if-output",
        multiple=True,
        metavar="TEXT",
        help="Fail an attempt that prints this text. May be repeated.",
    ),
    "fail_if_matches": click.option(
        "--fail-if-matches",
        multiple=True,
        type=_PATTERN,
        help="Fail an attempt that prints a line with this pattern. May be repeated.",
    ),
    "result": click.option(
        "--result-pattern",
        "result",
        type=_PATTERN,
        help="Fail attempts whose results differ. The result is what this pattern, or its group,"
        " matches in the output.",
    ),
    "result_file": click.option(
        "--result-file",
        type=PATH,
        metavar="PATH",
        help="Fail attempts whose results differ. The result is what they write to this file.",
    ),
    "tolerance": click.option(
        "--tolerance",
        type=_Quantity("share", units.parse_tolerance),
        help="Let a result's numbers differ by this share of their size, such as 1e-6.",
    ),
    "locals": click.option(
        "--locals", is_flag=True, help="Keep the local variables of the innermost frames."
    ),
    "capture": click.option(
        "--capture",
        type=click.Choice(["auto", "ptrace", "core", "output"]),
        help="Choose how to get the stacks of a dying process. Default: auto.",
    ),
    "warm": click.option(
        "--warm", is_flag=True, help="Import heavy modules once, and fork for each attempt."
    ),
    "real_files": click.option(
        "--real-files",
        is_flag=True,
        help="Let attempts write to your real files. By default their writes are discarded.",
    ),
    "share": click.option(
        "--share",
        type=PATH,
        multiple=True,
        metavar="PATH|SERVER",
        help="Let attempts write to this real file or folder, or reach this server: HOST:PORT,"
        " a socket's path, or `network` for any. May be repeated.",
    ),
    "force": click.option(
        "--force", is_flag=True, help="Let -o replace a file that recrash did not write."
    ),
    "test": click.option("--test", metavar="NODE_ID", help="Follow only this test of a suite."),
    "refresh": click.option(
        "--refresh", is_flag=True, help="Look for newer versions of packages that are not pinned."
    ),
    "scheduler": click.option(
        "--scheduler", metavar="ADDRESS", help="Send attempts to this Dask scheduler."
    ),
    "results": click.option(
        "--results",
        type=PATH,
        metavar="DIR",
        help="Use the store of results in this folder. Default: results/recrash.",
    ),
    "config": click.option(
        "--config",
        type=PATH,
        metavar="FILE",
        help="Read settings from this file. Default: recrash.yaml, if there is one.",
    ),
}
max_attempts_option = click.option(
    "--max-attempts", type=COUNT, metavar="N", help="End the search after N attempts in all."
)
STORE_FLAGS = ("results", "config")
_HELP_SECTIONS = {
    "Limits": ("attempts", "max_attempts", "jobs", "timeout", "memory", "budget"),
    "What else counts as a failure": (
        "fail_if_output",
        "fail_if_matches",
        "result",
        "result_file",
        "tolerance",
    ),
    "How attempts are made": ("warm", "scheduler", "capture", "locals", "refresh"),
    "Files and servers": ("real_files", "share", "force", *STORE_FLAGS),
}
VIEW_FLAGS = ("real_files", "share")
SAMPLING_FLAGS = (
    "jobs",
    "timeout",
    "memory",
    "budget",
    "fail_if_output",
    "fail_if_matches",
    "result",
    "result_file",
    "tolerance",
    "capture",
    "warm",
    "scheduler",
    *VIEW_FLAGS,
    *STORE_FLAGS,
)


def with_options(*names: str, attempts: str | None = None) -> Callable[[Command], Command]:
    """Add the named flags to a command, which gets them as one `options: Options`.

    `attempts` adds -n, and names the rates that the command measures with it.
    """
    flags = {name: _FLAGS[name] for name in names}
    if attempts:
        text = f"Measure {attempts} with exactly N attempts."
        count = click.option("-n", "--attempts", type=COUNT, metavar="N", help=text)
        flags = {"attempts": count, **flags}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            from recrash.model.config import Options

            return command(options=Options(**{n: values.pop(n) for n in flags}), **values)

        for flag in reversed(flags.values()):
            flag(bundled)
        return bundled

    return decorate


def format_option(*formats: str) -> Callable[[Command], Command]:
    """Return a --format flag with these choices, of which the first is the default."""
    text = f"Print in this format. Default: {formats[0]}."
    return click.option("--format", type=click.Choice(formats), default=formats[0], help=text)


class TargetCommand(click.Command):
    """A command that takes the words after `--` as the command to run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the command's own flags first, and then the shared ones by topic."""
        records = {
            param.name: record
            for param in self.get_params(ctx)
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx))
        }
        shared = {
            title: [records.pop(name) for name in names if name in records]
            for title, names in _HELP_SECTIONS.items()
        }
        for title, rows in {"Options": list(records.values()), **shared}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def with_targets(command: Command) -> Command:
    """Add TARGET and --name, passed as `targets: Targets`. The command must be a TargetCommand."""

    @click.argument("paths", metavar="TARGET...", nargs=-1, type=PATH)
    @click.option(
        "--name",
        "names",
        multiple=True,
        metavar="PATTERN",
        help="Take only the repros or variants whose names match. May be repeated.",
    )
    @functools.wraps(command)
    def bundled(**values: Any) -> Any:
        from recrash.model.config import Targets

        chosen = {key: values.pop(key, ()) for key in ("paths", "names", "tags", "skip_tags")}
        words = click.get_current_context().meta["command"]
        return command(targets=Targets(command=words, **chosen), **values)

    return bundled


def emit(text: str) -> None:
    """Print a result on standard output. A closed pipe is no error."""
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again
        if not isinstance(error, BrokenPipeError):  # `| head` has seen enough
            raise cannot_write(error, "standard output") from None
