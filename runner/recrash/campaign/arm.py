"""One variant that is being sampled, and what its attempts have shown so far."""

from collections import Counter
from dataclasses import dataclass, field, replace

from recrash.campaign.interference import OverlapCheck, Split
from recrash.campaign.servers import ServerUse
from recrash.campaign.teardown import TeardownSampling
from recrash.model.attempt import Attempt, Outcome, Write
from recrash.model.job import Prepared, Surroundings
from recrash.model.repro import Repro
from recrash.model.stored import Role, Series
from recrash.workspace.provenance import SourceGuard

_ERRORS_IN_A_ROW = 3
_MOST_DISCARDED = 1000


@dataclass(slots=True)
class Tally:
    """The running counts of an arm's attempts, which the stopping rules read."""

    attempts: int = 0  # passes and failures
    failures: int = 0
    seconds: float = 0.0  # the attempts' times, added up
    startup_seconds: float = 0.0  # the part of those that a warm parent would save
    by_signature: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Attempt] = field(default_factory=dict)  # the first of each signature
    errors_in_a_row: int = 0
    last_error: str | None = None
    was_skipped: bool = False  # whether `last_error` is the reason for a skip

    def add(self, attempt: Attempt) -> None:
        if attempt.outcome not in (Outcome.PASSED, Outcome.FAILED):
            self.errors_in_a_row += 1
            self.last_error = attempt.reason
            self.was_skipped = attempt.outcome is Outcome.SKIPPED
            return
        self.errors_in_a_row = 0
        self.attempts += 1
        self.seconds += attempt.seconds
        self.startup_seconds += attempt.startup_seconds
        if attempt.signature:
            self.failures += 1
            self.by_signature[attempt.signature.id] += 1
            self.examples.setdefault(attempt.signature.id, attempt)


@dataclass(eq=False, slots=True)
class Arm:
    """A prepared repro that is being sampled, with its tally and its attempts under way."""

    prepared: Prepared
    series: int  # in the store
    warm: bool
    sources: SourceGuard
    role: Role = Role.EXPERIMENT
    asks: Surroundings = field(default_factory=Surroundings)  # added to those of its factors
    overlap: OverlapCheck | None = None
    teardown: TeardownSampling | None = None  # without it, `asks` decides
    tally: Tally = field(default_factory=Tally)
    leftovers: Split = field(default_factory=Split)
    discarded: dict[Write, None] = field(default_factory=dict)  # what its attempts wrote
    servers: ServerUse = field(default_factory=ServerUse)
    judges_results: bool = True
    stopped: bool = False  # its program was edited
    # Attempts are numbered in order of starting. A cancelled one's number is used again.
    under_way: set[int] = field(default_factory=set)
    cut_short: set[int] = field(default_factory=set)
    highest_started: int = 0
    highest_finished: int = 0

    @property
    def repro(self) -> Repro:
        return self.prepared.repro

    @property
    def broken(self) -> bool:
        """Whether it gets no more attempts, because they keep erring or its program was edited."""
        return self.stopped or self.tally.errors_in_a_row >= _ERRORS_IN_A_ROW

    @property
    def started(self) -> int:
        return self.tally.attempts + len(self.under_way)

    @property
    def unknown(self) -> int:
        """The number of unfinished attempts that a later one has overtaken.

        They may be of a slower kind than those that finished.
        """
        # Every number above the highest finished one is unfinished, so there is no need to count.
        not_overtaken = self.highest_started - self.highest_finished
        return len(self.under_way) + len(self.cut_short) - not_overtaken

    def restore(self, series: Series) -> None:
        """Set the tally from a stored series."""
        self.tally.attempts, self.tally.failures = series.attempts, series.failures
        self.tally.seconds = sum(count.seconds for count in series.counts)
        self.tally.startup_seconds = 0.0
        self.tally.by_signature = Counter(series.by_signature)

    def start(self) -> int:
        """Mark an attempt as under way, and return its number."""
        number = min(self.cut_short, default=self.highest_started + 1)
        self.cut_short.discard(number)
        self.under_way.add(number)
        self.highest_started = max(self.highest_started, number)
        return number

    def settle(self, number: int) -> None:
        """Mark an attempt as finished."""
        self.under_way.discard(number)
        self.highest_finished = max(self.highest_finished, number)

    def count(self, attempt: Attempt) -> None:
        self.tally.add(attempt)
        if attempt.outcome not in (Outcome.PASSED, Outcome.FAILED):
            return
        if attempt.result:  # a differing result is no sign that other attempts interfered
            attempt = replace(attempt, outcome=Outcome.PASSED, crash=None, signature=None)
        if self.overlap:
            self.overlap.add(attempt)
        self.leftovers.add(attempt, attempt.on_leftovers)
        if len(self.discarded) < _MOST_DISCARDED:
            self.discarded.update(dict.fromkeys(attempt.writes))

    def cancel(self, number: int) -> None:
        self.under_way.discard(number)
        self.cut_short.add(number)
