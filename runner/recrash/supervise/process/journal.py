"""The file through which the helper gets a step's settings, and reports back.

It is a row of marshalled entries. The supervisor writes the first, which holds the settings, and
the helper appends the others.
"""

import io
import marshal
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from recrash.model.attempt import (
    Place,
    Sighting,
    StateChange,
    Suite,
    TestOutcome,
    TestResult,
    Variables,
)
from recrash.model.crash import RERUN, Crash, Kind, PythonFrame
from recrash.workspace.paths import is_installed

MAX_BYTES = 256 * 1024 * 1024
MAX_SIDE_EXCEPTIONS = 5
_PARENT_ONLY_ENTRIES = ("settings", "test began", "thread name", "imported")
_FAILED_WITHOUT_EXCEPTION = Crash(
    Kind.EXCEPTION, "Failed", "pytest failed the test without an exception"
)

_Kept = Mapping[int, tuple[Variables, ...]]  # of each process's latest exception


@dataclass(frozen=True)
class Task:
    """One task of an event loop, as it was just before the time was up."""

    name: str
    stack: tuple[PythonFrame, ...]  # its chain of awaits, innermost first
    waits_for_tasks: bool
    is_awaited: bool  # by the first task, directly or through others


@dataclass(frozen=True)
class ToldFailure:
    """A rank's own report of its failure."""

    offset: int  # the journal's size when the rank first reported a failure
    crash: Crash
    variables: tuple[Variables, ...]


@dataclass
class Ranks:
    """What the ranks of a distributed job have reported, by pid."""

    ENTRIES = ("rank", "rank failed", "collectives")

    numbers: dict[int, int] = field(default_factory=dict)
    failures: dict[int, ToldFailure] = field(default_factory=dict)
    # counts, from the ranks that have stalled
    collectives: dict[int, int] = field(default_factory=dict)

    def take(self, what: str, pid: Any, first: Any, second: Any, kept: _Kept) -> None:
        if what == "rank":
            self.numbers[pid] = first
            self.failures.pop(pid, None)  # it has joined a group again
        elif what == "rank failed":
            (offset, code), crash = second, _crash(first)
            crash = crash if code is None else replace(crash, kind=Kind.EXIT, exit_code=code)
            earlier = self.failures.get(pid)
            if not earlier or code is None:  # an exit code only passes a failure on
                offset = earlier.offset if earlier else offset
                self.failures[pid] = ToldFailure(offset, crash, kept.get(pid, ()))
        elif first is None:
            self.collectives.pop(pid, None)
        else:
            self.collectives[pid] = first


@dataclass(frozen=True)
class Journal:
    uncaught: Crash | None = None
    in_threads: tuple[tuple[str | None, Crash], ...] = ()  # with the thread's name
    unraisable: tuple[Crash, ...] = ()
    loaded: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # path -> mtime, size
    tests: tuple[TestResult, ...] = ()
    running: Mapping[int, TestResult] = field(default_factory=dict)  # by pid, as failures
    missing_tests: tuple[str, ...] = ()  # of a `test_order`
    suite: Suite | None = None
    state_changes: tuple[StateChange, ...] = ()
    exit: Crash | None = None  # the latest call of `sys.exit`, if it asked for a failing code
    sightings: tuple[Sighting, ...] = ()
    pauses: frozenset[tuple[str, str]] = frozenset()  # each entry with found, gone or reached
    variables: tuple[tuple[Variables, ...], ...] = ()  # of each exception
    thread_names: Mapping[int, str] = field(default_factory=dict)
    tasks: Mapping[int, tuple[Task, ...]] = field(default_factory=dict)  # by the loop's thread
    has_native_code: bool = False
    import_seconds: float = 0.0  # that the step's own process spent importing libraries
    first_test_at: float | None = None  # by the monotonic clock
    ranks: Ranks = field(default_factory=Ranks)

    def changed_since_loaded(self) -> list[str]:
        return [path for path, then in self.loaded.items() if _version(path) not in (then, None)]


def start_journal(path: str, settings: Any) -> None:
    # The settings are nested as bytes, which the helper can read in one call.
    first = marshal.dumps(("settings", marshal.dumps(settings, 2), None, None), 2)
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        # Truncating to zero first would make ext4 flush the file to disk when it is closed.
        os.write(file, first)
        os.ftruncate(file, len(first))
    finally:
        os.close(file)


def journal_size(path: str) -> int:
    return (_version(path) or (0, 0))[1]


def has_only_thread_names(path: str, start: int) -> bool:
    """Tell whether every entry from the offset `start` on is a thread's name."""
    return all(entry[0] == "thread name" for entry in _entries(path, start))


def lasting_entries(path: str) -> bytes:
    """Return a warm parent's entries that also hold for its forks, ready to append to a journal.

    Installed modules are left out: there are hundreds, to be read again for each fork.
    """
    entries = [entry for entry in _entries(path) if entry[0] not in _PARENT_ONLY_ENTRIES]
    kept = (e for e in entries if not (e[0] == "loaded" and is_installed(e[1])))
    return b"".join(marshal.dumps(entry, 2) for entry in kept)


def read_journal(path: str, pid: int) -> Journal:
    """Return what a journal reports.

    `pid` is the step's own process. The uncaught exceptions and exits of its forks are ignored.
    """
    uncaught = asked = None
    in_threads: list[tuple[str | None, Crash]] = []
    unraisable: list[Crash] = []
    loaded, import_seconds = {}, 0.0
    tests, ranks, kept = _Tests(), Ranks(), {}
    sightings, pauses = [], set()
    variables, names, tasks, has_native_code = [], {}, {}, False
    for what, subject, first, second in _entries(path):
        if what == "loaded":
            loaded[subject] = (first, second)
        elif what == "imported":
            import_seconds += first * (subject == pid)
        elif what == "sighting":
            other = second.pop("other", None)
            details = {**second, "value": _encodable(second.get("value", ""))}
            sightings.append(
                Sighting(subject, _place(first), other=other and _place(other), **details)
            )
        elif what == "variables":
            values = (tuple((name, _encodable(text)) for name, text in each) for each in second)
            variables.append(tuple(map(Variables, _frames(first), values)))
            kept[subject] = variables[-1]
        elif what == "thread name":
            names[subject] = _encodable(first)
        elif what == "tasks":
            tasks[subject] = tuple(Task(_encodable(t[0]), _frames(t[1]), *t[2:]) for t in first)
        elif what == "native code":
            has_native_code = True
        elif what == "pause":
            pauses.add((subject, first))
        elif what in Ranks.ENTRIES:
            ranks.take(what, subject, first, second, kept)
        elif tests.takes(what, subject, first, second) or first is None:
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
        uncaught,
        tuple(in_threads),
        tuple(unraisable),
        loaded,
        tuple(tests.ended),
        tests.running(),
        tests.missing,
        tests.suite,
        tests.state_changes,
        asked,
        tuple(sightings),
        frozenset(pauses),
        tuple(variables),
        names,
        tasks,
        has_native_code,
        import_seconds,
        tests.first_at,
        ranks,
    )


class _Tests:
    """Gathers the entries of the pytest plugins."""

    def __init__(self) -> None:
        self.ended: list[TestResult] = []
        self.missing: tuple[str, ...] = ()
        self.suite: Suite | None = None
        self.state_changes: tuple[StateChange, ...] = ()
        self.first_at: float | None = None
        self._running: dict[int, tuple[str, str, float]] = {}
        self._workers: dict[int, int] = {}

    def takes(self, what: str, subject: Any, first: Any, second: Any) -> bool:
        if what == "test began":
            self._running[subject] = (_encodable(first), second[0], second[1])
            self._workers.setdefault(subject, len(self._workers))
            if second[0] == "setup" and self.first_at is None:
                self.first_at = second[1]
        elif what == "test phase":
            if begun := self._running.get(subject):
                self._running[subject] = (begun[0], first, begun[2])
        elif what == "test ended":
            self._running.pop(subject, None)
            self.ended.append(self._result(subject, _encodable(first), *second))
        elif what == "tests missing":
            self.missing = tuple(subject)
        elif what == "suite":
            tests, files = (tuple(dict.fromkeys(map(_encodable, ids))) for ids in (subject, first))
            self.suite = Suite(tests, files, tuple(second[0]), second[1], tuple(second[2]))
        elif what == "state":
            self.state_changes = tuple(
                StateChange(_encodable(name), _frames(first.get(name, ()))) for name in subject
            )
        else:
            return False
        return True

    def _result(
        self, pid: int, test: str, outcome: str, phase: str, was_rerun: bool, error: Any
    ) -> TestResult:
        crash = None
        if outcome == TestOutcome.FAILED:
            crash = _crash(error) if error else _FAILED_WITHOUT_EXCEPTION
            crash = replace(crash, notes=(*crash.notes, RERUN)) if was_rerun else crash
        return TestResult(test, TestOutcome(outcome), crash, None, phase, self._workers.get(pid, 0))

    def running(self) -> dict[int, TestResult]:
        now = time.monotonic()
        return {
            pid: TestResult(
                test, TestOutcome.FAILED, None, None, phase, self._workers[pid], now - began
            )
            for pid, (test, phase, began) in self._running.items()
            if test
        }


def _place(described: Any) -> Place:
    return Place(_encodable(described[0]), *described[1:])


def _frames(frames: Any) -> tuple[PythonFrame, ...]:
    return tuple(PythonFrame(name, _encodable(file), line) for name, file, line in frames)


def _entries(path: str, start: int = 0) -> Iterator[Any]:
    try:
        with open(path, "rb", buffering=0) as file:
            size = max(min(os.fstat(file.fileno()).st_size, MAX_BYTES) - file.seek(start), 0)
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
        python_stack=_frames(frames),
        cause=cause and _crash(cause),
        context=context and _crash(context),
        members=tuple(_crash(member) for member in members if member),
    )


def _encodable(text: str) -> str:
    """Return the text with any lone surrogates escaped, as a traceback prints them."""
    return text.encode("utf-8", "backslashreplace").decode()


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
