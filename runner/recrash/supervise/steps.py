"""One copy of an attempt: its steps, one after another, and what they print."""

import os
import time
from collections.abc import Callable

from recrash import parse
from recrash.capture.evidence import Death
from recrash.model.attempt import TestOutcome, TestResult
from recrash.model.crash import Crash
from recrash.model.job import Job
from recrash.supervise.edits import Editor, draw_delays
from recrash.supervise.journal import Journal, journal_size, read_journal
from recrash.supervise.launch import Place
from recrash.supervise.output import Output, TextFinder

MAX_DEATHS = 8
CHUNK_BYTES = 64 * 1024
PIPE_CHUNKS = 17  # a pipe holds 1 MiB at most; reading on could last as long as its writer

# Starts the numbered step with this descriptor as its output, and returns its pid.
Starter = Callable[[int, Place, int], int]


class Steps:
    def __init__(self, job: Job, place: Place, starter: Starter) -> None:
        self.repro = job.prepared.repro
        self.place = place
        self.output = Output()
        self.reader, self._writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.notes: list[str] = []
        self.forbidden_text: str | None = None  # the first of `fail_if_output` to be printed
        self.deaths: list[tuple[Death, int]] = []  # each with how much had been printed by then
        self.sessions: set[int] = set()  # one for each step so far
        self.lost_worker_at = float("inf")
        self._parsed: tuple[tuple[int, int], tuple[Crash, ...]] = ((0, 0), ())
        self._finder = TextFinder(self.repro.fail_if_output)
        self._delays = draw_delays(job)
        self._starter = starter
        self._loaded_earlier: set[str] = set()
        self._earlier_tests: tuple[TestResult, ...] = ()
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
    def helped(self) -> bool:
        return not self.repro.steps[self.number].command

    def start_next(self) -> None:
        if self.pid:
            self._loaded_earlier, self._earlier_tests = self.loaded(), self.tests(None)
        self.number += 1
        edits = self.repro.steps[self.number].edits
        self.editor = Editor(edits, self._delays[self.number], self.place.scratch)
        self.status, self._journal, self.deaths = None, (0, Journal()), []
        self.started, self.output_start = time.time(), self.output.size
        self.pid = self._starter(self.number, self.place, self._writer)
        self.sessions.add(self.pid)

    def died(self, death: Death) -> None:
        self.read()
        if len(self.deaths) < MAX_DEATHS or death.pid == self.pid:
            self.deaths.append((death, self.output.size))
        if death.signal and death.pid != self.pid and self.repro.fail_on_worker_crash:
            self.lost_worker_at = min(self.lost_worker_at, time.monotonic())

    def read(self) -> None:
        for _ in range(PIPE_CHUNKS):
            try:
                data = os.read(self.reader, CHUNK_BYTES)
            except BlockingIOError:
                return
            self.output.add(data)
            self.editor.saw(data)
            for text in self._finder.newly_seen(data):
                self.forbidden_text = self.forbidden_text or text
            if len(data) < CHUNK_BYTES:
                return

    def ended(self, status: int) -> None:
        self.status = status
        self.read()
        for file in self.editor.not_made:
            self.notes.append(f"the process ended before the edit to {file} was due")

    def journal(self) -> Journal:
        size = journal_size(self.place.journal)
        if size != self._journal[0]:
            self._journal = size, read_journal(self.place.journal, self.pid)
        return self._journal[1]

    def loaded(self) -> set[str]:
        """The source files that its steps have loaded so far."""
        return self._loaded_earlier.union(self.journal().loaded)

    def tests(self, crash: Crash | None) -> tuple[TestResult, ...]:
        """The results of its steps' tests. One that never ended has failed of `crash`."""
        journal = self.journal()
        results = self._earlier_tests + journal.tests
        if crash and journal.unfinished_test:
            results += (TestResult(journal.unfinished_test, TestOutcome.FAILED, crash),)
        return results

    def printed_crashes(self, end: int | None = None) -> tuple[Crash, ...]:
        """Those in the current step's output."""
        span = (self.output_start, self.output.size if end is None else end)
        if span != self._parsed[0]:
            self._parsed = span, parse.read_text(self.output.text(*span))
        return self._parsed[1]

    def close(self) -> None:
        os.close(self.reader)
        os.close(self._writer)
