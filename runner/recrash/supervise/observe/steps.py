"""One copy of an attempt: its steps, one after another, and what they print."""

import contextlib
import os
import signal
import stat
import time
from collections.abc import Callable
from typing import NamedTuple

from recrash import parse
from recrash.capture.evidence import Death
from recrash.model.attempt import Sighting, TestResult
from recrash.model.crash import Crash
from recrash.model.job import Job
from recrash.supervise.observe.edits import Editor, draw_delays
from recrash.supervise.observe.output import LineMatcher, Output, TextFinder
from recrash.supervise.observe.result_file import ResultFile
from recrash.supervise.process.journal import Journal, journal_size, read_journal
from recrash.supervise.process.launch import Place

MAX_DEATHS = 8
MAX_ENDS = 4096
CHUNK_BYTES = 64 * 1024
CAPTURED_BYTES = 64 * 1024
_RECOVERED = b"\n[recrash read this from the file that was capturing the output]\n"
_CAUGHT_BY_BOOTSTRAP = (", in _bootstrap",)  # of a thread or a process
PIPE_CHUNKS = 17  # a pipe holds 1 MiB at most; reading on could last as long as its writer

# Starts the numbered step with this descriptor as its output, and returns its pid.
Starter = Callable[[int, Place, int], int]


class SeenDeath(NamedTuple):
    death: Death
    printed: int  # the size of the output by then
    test: str | None  # the one that was running
    told: int  # the journal's size by then
    had_raised: bool  # whether the step's main thread had raised by then


class End(NamedTuple):
    """How a process that the step started has ended."""

    status: int
    rank: int | None  # according to its environment
    printed: int
    told: int


class Steps:
    def __init__(self, job: Job, place: Place, starter: Starter) -> None:
        self.repro = job.prepared.repro
        self.place = place
        self.output = Output()
        self.reader, self._writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.notes: list[str] = []
        self.forbidden_text: str | None = None  # the first of `fail_if_output` to be printed
        self.deaths: list[SeenDeath] = []
        self.kills: list[Death] = []  # of processes that the repro may have killed itself
        self.stopped_writers: list[Death] = []  # of all its steps
        self.ends: dict[int, End] = {}  # by pid, in order
        self.groups: set[int] = set()  # one for each step so far
        self.lost_worker_at = float("inf")
        self._parsed: tuple[tuple[int, int], tuple[Crash, ...]] = ((0, 0), ())
        self._finder = TextFinder(self.repro.fail_if_output)
        rule = self.repro.result
        printed = [rule.output] if rule and rule.output else []
        self.lines = LineMatcher((*self.repro.fail_if_matches, *printed))
        self.result_file = ResultFile(place.cwd, rule.file) if rule and rule.file else None
        self._raised_aside = TextFinder(_CAUGHT_BY_BOOTSTRAP)
        self.printed_a_workers_traceback = False
        self._recovered: set[tuple[int, int]] = set()
        self._delays = draw_delays(job)
        self._starter = starter
        self._earlier: list[Journal] = []
        self._is_journal_final = False
        self._news = (-1, 0.0)  # the journal's size, and since when
        # Of the current step:
        self.number = -1
        self.pid = 0
        self.status: int | None = None
        self.started = 0.0
        self.output_start = 0
        self.editor = Editor((), (), None)
        self._journal = (0, Journal())  # with the size of the file that it was read from

    @property
    def running(self) -> bool:
        return self.status is None

    @property
    def on_last(self) -> bool:
        return self.number == len(self.repro.steps) - 1

    @property
    def has_helper(self) -> bool:
        return not self.repro.steps[self.number].command

    def start_next(self) -> None:
        if self.pid:
            self._earlier.append(self.journal())
        self.number += 1
        edits = self.repro.steps[self.number].edits
        self.editor = Editor(edits, self._delays[self.number], self.place.scratch)
        self.status, self._journal, self.deaths, self.kills = None, (0, Journal()), [], []
        self.ends = {}
        self.started, self.output_start = time.time(), self.output.size
        self.pid = self._starter(self.number, self.place, self._writer)
        self.groups.add(self.pid)

    def died(self, death: Death) -> None:
        self.read()
        is_worker = death.pid != self.pid
        if death.writing:
            self.stopped_writers = [*self.stopped_writers[-MAX_DEATHS:], death]
        if death.signal == signal.SIGTERM:
            return
        if death.signal == signal.SIGKILL and not death.is_of_a_worker:
            self.kills = [*self.kills[-MAX_DEATHS:], death] if is_worker else self.kills
            return
        running = self.journal().running if is_worker else {}
        during = running.get(death.pid) or next(iter(running.values()), None)
        test = during.id if during else None
        self.deaths = [
            *self.deaths[: MAX_DEATHS // 2],
            *self.deaths[MAX_DEATHS // 2 :][-MAX_DEATHS:],
        ]
        told, had_raised = journal_size(self.place.journal), bool(self.journal().uncaught)
        self.deaths.append(SeenDeath(death, self.output.size, test, told, had_raised))
        # A test may mean its child to die, and then go on for as long as it likes.
        is_fatal = death.leaves_a_pool_waiting or not self.runs_tests()
        if death.signal and is_worker and is_fatal and self.repro.fail_on_worker_crash:
            self.lost_worker_at = min(self.lost_worker_at, time.monotonic())

    def process_ended(self, pid: int, status: int, rank: int | None) -> None:
        if rank is not None:
            self.read()
        self.ends.pop(pid, None)
        self.ends[pid] = End(status, rank, self.output.size, journal_size(self.place.journal))
        if len(self.ends) > MAX_ENDS:
            del self.ends[next(iter(self.ends))]

    def runs_tests(self) -> bool:
        return self.repro.steps[self.number].names_a_runner

    def recover_captured_output(self, pid: int) -> None:
        """Add what a dying process wrote to a nameless file, as it does while pytest captures."""
        self.read()
        for stream in (f"/proc/{pid}/fd/1", f"/proc/{pid}/fd/2"):
            with contextlib.suppress(OSError):
                status = os.stat(stream)
                version = (status.st_ino, status.st_size)
                is_nameless = stat.S_ISREG(status.st_mode) and not status.st_nlink
                if is_nameless and status.st_size and version not in self._recovered:
                    self._recovered.add(version)
                    with open(stream, "rb") as file:
                        file.seek(cut := max(status.st_size - CAPTURED_BYTES, 0))
                        if cut:
                            file.readline()
                        self.output.add(_RECOVERED + file.read(CAPTURED_BYTES))

    def read(self) -> None:
        for _ in range(PIPE_CHUNKS):
            try:
                data = os.read(self.reader, CHUNK_BYTES)
            except BlockingIOError:
                return
            self.take(data)
            if len(data) < CHUNK_BYTES:
                return

    def take(self, data: bytes) -> None:
        """Process a chunk of the step's output."""
        self.output.add(data)
        self.editor.saw(data)
        self.lines.add(data)
        self.printed_a_workers_traceback |= bool(self._raised_aside.newly_seen(data))
        for text in self._finder.newly_seen(data):
            self.forbidden_text = self.forbidden_text or text

    def ended(self, status: int) -> None:
        self.status = status
        self.read()
        for file in self.editor.not_made:
            self.notes.append(f"the process ended before the edit to {file} was due")

    def journal(self) -> Journal:
        if not self._is_journal_final:
            size = journal_size(self.place.journal)
            if size != self._journal[0]:
                self._journal = size, read_journal(self.place.journal, self.pid)
        return self._journal[1]

    def finish_journal(self) -> None:
        """Read the journal for the last time, once no process is left that could add to it."""
        self.journal()
        self._is_journal_final = True

    def seconds_without_news(self) -> float:
        """Return the seconds since the journal was last seen to grow."""
        size, now = journal_size(self.place.journal), time.monotonic()
        self._news = self._news if size == self._news[0] else (size, now)
        return now - self._news[1]

    def loaded(self) -> set[str]:
        """Return the source files that all steps so far have loaded."""
        return {path for journal in (*self._earlier, self.journal()) for path in journal.loaded}

    def sightings(self) -> tuple[Sighting, ...]:
        return tuple(
            each for journal in (*self._earlier, self.journal()) for each in journal.sightings
        )

    def pauses(self) -> frozenset[tuple[str, str]]:
        return self.journal().pauses.union(*(journal.pauses for journal in self._earlier))

    def tests(self) -> tuple[TestResult, ...]:
        """Return the results of the tests that have ended, in all steps so far."""
        return tuple(test for journal in (*self._earlier, self.journal()) for test in journal.tests)

    def printed_crashes(self, end: int | None = None) -> tuple[Crash, ...]:
        """Return the crashes in the current step's output, up to the offset `end`."""
        span = (self.output_start, self.output.size if end is None else end)
        if span != self._parsed[0]:
            self._parsed = span, parse.read_text(self.output.text(*span))
        return self._parsed[1]

    def text(self) -> str:
        """Return the current step's output."""
        return self.output.text(self.output_start)

    def close(self) -> None:
        os.close(self.reader)
        os.close(self._writer)
