"""Builds every `recrash` command that is printed, so that it works when it is pasted.

Any layer may suggest a command, in an error or a note. So `api.settings` notes here how the present
command was given, instead of passing that down to every layer.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace

from recrash.model.config import Options, Targets

PIPED = "INPUT"  # stands for input that came from no file
_STORE = ("results", "config")
# Every other flag decides what an attempt does or how it is judged, so the next command needs it.
_NOT_PASSED_ON = ("attempts", "budget", "refresh", "force", "test", "locals")


@dataclass(frozen=True)
class Invocation:
    """How a command was given."""

    options: Options
    store: str | None = None  # as an absolute path
    folder: str | None = None
    input: str | None = None  # the file that was redirected to it, or PIPED


_NONE_YET = Invocation(Options())
_present = ContextVar("invocation", default=_NONE_YET)


def note_options(options: Options, store: str) -> None:
    _present.set(Invocation(options, store, os.getcwd()))


def note_input(source: str | None) -> None:
    _present.set(replace(_present.get(), input=source))


def present() -> Invocation:
    return _present.get()


def store_command(name: str, *words: object) -> str:
    """Return a command that reads or tidies the present command's store."""
    return _joined([name, *_flags(present().options, _STORE), *map(str, words)])


def to_run_file(path: str) -> str:
    """Return the command that runs a repro file that was just written, with its own settings."""
    now = present()
    words = ["run", *_flags(now.options, ("scheduler", *_STORE)), as_argument(path)]
    return _joined(words, now.input)


def to_resume(like: Invocation | None = None) -> str:
    """Return the command that finishes a run, whose settings are in the store."""
    words = ["run", "--resume", *_flags(present().options, _STORE)]
    return _joined(words, (like or present()).input)


def to_attempt(words: Sequence[str], target: Sequence[str], like: Invocation) -> str:
    """Return a command that makes attempts as `like` did, and puts them in the present store."""
    now, options = present(), like.options
    is_elsewhere = like.folder not in (None, os.getcwd()) and os.path.isdir(like.folder or "")
    if now.store and (is_elsewhere or [*_flags(options, _STORE)] != [*_flags(now.options, _STORE)]):
        options = replace(options, results=now.store)
    names = [each.name for each in fields(Options) if each.name not in (*_NOT_PASSED_ON, *_STORE)]
    command = _joined([*words, *_flags(options, (*_STORE, *names)), *target], like.input)
    return f"(cd {shlex.quote(like.folder or '')} && {command})" if is_elsewhere else command


def words_of(targets: Targets) -> list[str]:
    """Return the command-line words that name the targets."""
    names = [word for name in targets.names for word in ("--name", name)]
    return [*targets.paths, *names, *["--"] * bool(targets.command), *targets.command]


def as_argument(path: str) -> str:
    """Return a path in a form that cannot be taken for a flag."""
    return os.path.join(".", path) if path.startswith("-") else path


def file_on_input() -> str | None:
    """Return the path of the file that is this process's standard input, or None."""
    path = os.path.realpath("/dev/stdin")
    if not os.path.isfile(path) or path.startswith("/dev/fd/"):
        return None
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def _flags(options: Options, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        # The field is stored with each run, so it keeps its shorter name.
        flag = "--result-pattern" if name == "result" else f"--{name.replace('_', '-')}"
        given = getattr(options, name)
        for value in given if isinstance(given, tuple) else [given]:
            text = f"{value:.15g}" if isinstance(value, float) else str(value)
            if value is True:
                yield flag
            elif value is not None and value is not False:
                yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def _joined(words: Sequence[str], input: str | None = None) -> str:
    program = ["recrash"] if shutil.which("recrash") else [sys.executable, "-P", "-m", "recrash"]
    return shlex.join([*program, *words]) + (f" < {shlex.quote(input)}" if input else "")
