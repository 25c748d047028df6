"""The file through which the helper gets a step's settings, and reports back.

It is a row of marshalled entries. The supervisor writes the first, which holds the settings, and
the helper appends the others.
"""

import io
import marshal
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from recrash.model.attempt import TestOutcome, TestResult
from recrash.model.crash import Crash, Kind, PythonFrame

MAX_BYTES = 16 * 1024 * 1024
MAX_SIDE_EXCEPTIONS = 5


@dataclass(frozen=True, slots=True)
class Journal:
    uncaught: Crash | None = None
    in_threads: tuple[tuple[str | None, Crash], ...] = ()  # with the thread's name
    unraisable: tuple[Crash, ...] = ()
    loaded: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # path -> mtime, size
    tests: tuple[TestResult, ...] = ()
    unfinished_test: str | None = None  # the one that was running when the process ended
    exit: Crash | None = None  # the latest call of `sys.exit`, if it asked for a failing code

    def changed_since_loaded(self) -> list[str]:
        return [path for path, then in self.loaded.items() if _version(path) not in (then, None)]


def start_journal(path: str, settings: Any) -> None:
    # As bytes, which the helper can read at one go.
    first = marshal.dumps(("settings", marshal.dumps(settings, 2), None, None), 2)
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        # Not to nothing, after which ext4 writes the file to disk whenever it is closed.
        os.write(file, first)
        os.ftruncate(file, len(first))
    finally:
        os.close(file)


def journal_size(path: str) -> int:
    return (_version(path) or (0, 0))[1]


def read_journal(path: str, pid: int) -> Journal:
    """`pid` is the step's own process: what ends a fork of it is that fork's affair."""
    uncaught = asked = None
    in_threads: list[tuple[str | None, Crash]] = []
    unraisable: list[Crash] = []
    loaded = {}
    tests: list[TestResult] = []
    running = None
    for what, subject, first, second in _entries(path):
        if what == "loaded":
            loaded[subject] = (first, second)
        elif what == "test began":
            running = _encodable(subject)
        elif what == "test ended":
            tests.append(
                TestResult(_encodable(subject), TestOutcome(first), second and _crash(second))
            )
            running = None
        elif first is None:
            continue
        elif what == "uncaught" and subject == pid:
            uncaught = _crash(first)
        elif what == "exit" and subject == pid:
            asked = replace(_crash(first), kind=Kind.EXIT, exit_code=second)
        elif what == "thread" and len(in_threads) < MAX_SIDE_EXCEPTIONS:
            in_threads.append((second, _crash(first)))
        elif what == "unraisable" and len(unraisable) < MAX_SIDE_EXCEPTIONS:
            unraisable.append(_crash(first))
    return Journal(
        uncaught, tuple(in_threads), tuple(unraisable), loaded, tuple(tests), running, asked
    )


def _entries(path: str) -> Iterator[Any]:
    try:
        with open(path, "rb", buffering=0) as file:
            size = min(os.fstat(file.fileno()).st_size, MAX_BYTES)
            entries = io.BytesIO(file.read(size))
        while entries.tell() < size:
            yield marshal.load(entries)
    except (OSError, EOFError, ValueError, TypeError):
        return  # removed by the repro, or cut short by its death


def _crash(described: Any) -> Crash:
    name, message, frames, notes, cause, context, members = described
    return Crash(
        Kind.EXCEPTION,
        type=name,
        message=_encodable(message).strip() or None,
        notes=tuple(map(_encodable, notes)),
        python_stack=tuple(
            PythonFrame(name, _encodable(file), line) for name, file, line in frames
        ),
        cause=cause and _crash(cause),
        context=context and _crash(context),
        members=tuple(_crash(member) for member in members if member),
    )


def _encodable(text: str) -> str:
    """Lone surrogates, spelled as a traceback prints them."""
    return text.encode("utf-8", "backslashreplace").decode()


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
