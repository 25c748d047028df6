"""Tells a failure that a view caused from the program's own, by the errors that it printed."""

import errno
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from recrash.model.attempt import Attempt, ViewKind
from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.model.text import one_line
from recrash.workspace.folders import is_full
from recrash.workspace.paths import nearest_existing
from recrash.workspace.view.base import View

_CROSS_DEVICE = "[Cc]ross-device link"
_REFUSALS = {
    errno.EOVERFLOW: "Value too large for (defined )?data type",
    errno.EROFS: "Read-only file system",
    errno.EBUSY: "[Rr]esource busy",
    errno.EACCES: "Permission denied",
    errno.EPERM: "Operation not permitted",
    errno.EXDEV: _CROSS_DEVICE,
}
_NOT_FOUND = "No such file or directory"
_NO_ROOM = "No space left on device"
_SQLITE = "unable to open database file|attempt to write a readonly database"
# sudo and ssh, where root's files belong to nobody or no privilege can be gained.
_PRIVILEGES = (
    r'sudo: .*(must be owned by uid 0|is owned by uid \d+|"no new privileges"|effective uid is not)'
    r"|Bad owner or permissions on /etc/"
)
_QUOTED = regex(r"""'([^'\n]+)'|"([^"\n]+)"|‘([^’\n]+)’""")
_DATABASE = regex(r".*\.(db|sqlite3?)")
_DEADLINE = regex(r"time(d )?out|deadline|CancelledError", re.IGNORECASE)
_MOST_LINES = 20
_LAST_CHARACTERS = 64 * 1024
_USE_REAL_FILES = "Give --real-files to run on the real files."


@dataclass(frozen=True)
class Breakage:
    """A failure that the view caused, with its cure and the paths that it concerns."""

    problem: str
    cure: str = _USE_REAL_FILES
    paths: tuple[str, ...] = ()  # as the attempt named them, made absolute
    error: int = errno.EACCES

    def __str__(self) -> str:
        return f"the private view of the files {self.problem}\n  {self.cure}"


def find_breakage(attempt: Attempt, view: View, cwd: str, slot: str) -> Breakage | None:
    """Return how the view caused an attempt's failure, or None if it did not.

    `cwd` is where the attempt started, and `slot` the folder that holds the view.
    """
    if not attempt.crash or view.kind is ViewKind.REAL:
        return None
    said = "\n".join(_messages(attempt.crash))
    text = f"{said}\n{attempt.output[-_LAST_CHARACTERS:]}"
    for error, words in _REFUSALS.items():
        for line in _lines_with(words, text):
            if paths := tuple(path for path in paths_in(line, cwd) if view.refuses(path, error)):
                real = one_line(view.outward(os.path.realpath(paths[-1])), 300)
                return Breakage(f"refused a write to {real}", _cure_for(real), paths, error)
    for line in _lines_with(_CROSS_DEVICE, text):
        paths = tuple(paths_in(line, cwd))
        devices = {os.stat(nearest_existing(view.outward(path))).st_dev for path in paths}
        if len(devices) <= 1:
            problem = f"cannot make this rename or link: {one_line(view.outward(line), 300)}"
            return Breakage(problem, paths=paths[:1], error=errno.EXDEV)
    if re.search(_SQLITE, said) and (breakage := _refused_database(view, cwd, said)):
        return breakage
    if view.kind is not ViewKind.UNPROTECTED_COPY and any(_lines_with(_PRIVILEGES, text)):
        return Breakage("does not let sudo or ssh work")
    if _NO_ROOM in text and is_full(slot):
        return Breakage(f"has filled {os.path.dirname(slot)}", "Set TMPDIR to a folder with room.")
    return None


def missed_a_deadline(attempt: Attempt) -> bool:
    """Tell whether the program failed at a time limit of its own."""
    crash = attempt.crash
    return bool(crash and _DEADLINE.search(" ".join((crash.type or "", *_messages(crash)))))


def missing_paths(attempt: Attempt, cwd: str) -> Iterator[str]:
    """Yield the paths that a failed attempt said it could not find."""
    for line in _lines_with(_NOT_FOUND, "\n".join(_messages(attempt.crash))):
        yield from paths_in(line, cwd)


def paths_in(line: str, cwd: str) -> Iterator[str]:
    """Return what may be paths in an error message: quoted texts, or else words like paths."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(line)]
    words = quoted or [word.strip(":;,()[]") for word in line.split()]
    named = (word for word in words if quoted or os.path.lexists(f"{cwd}/{word}") or "/" in word)
    return (os.path.join(cwd, word) for word in named if word and "\0" not in word)


def _refused_database(view: View, cwd: str, said: str) -> Breakage | None:
    """Return the refused write that may lie behind an error of SQLite's, if there is one.

    SQLite does not say which file it was. Without a policy, any linked one is a suspect.
    """
    if view.policy and (refused := list(view.policy.refused)):
        problem = f"refused a write to {one_line(refused[0], 300)}"
        return Breakage(problem, _cure_for(refused[0]), tuple(refused))
    if view.policy or view.kind is not ViewKind.COPY:
        return None
    walked = (f"{top}/{name}" for top, _, names in os.walk(cwd) for name in names)
    databases = filter(_DATABASE.fullmatch, walked)
    linked = tuple(path for path in databases if view.refuses(path, errno.EACCES))
    problem = f"may have refused a write to a database: {one_line(said, 200)}"
    return Breakage(problem, f"Give --share its folder. {_USE_REAL_FILES}", linked)


def _cure_for(path: str) -> str:
    place = path if os.path.exists(path) else os.path.dirname(path)
    return f"Give --share {shlex.quote(place)} to let it write there, or --real-files."


def _lines_with(pattern: str, text: str) -> list[str]:
    if not re.search(pattern, text):
        return []
    lines = (line[:5000] for line in text.splitlines() if re.search(pattern, line))
    return list(dict.fromkeys(lines))[:_MOST_LINES]


def _messages(crash: Crash | None) -> Iterator[str]:
    return (each.message or "" for each in (crash.with_related() if crash else ()))
