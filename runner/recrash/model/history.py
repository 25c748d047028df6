"""The view model of many runs: what `recrash history` and the HTML report render."""

from collections.abc import Mapping
from dataclasses import dataclass

from recrash.model.attempt import Attempt
from recrash.model.crash import Crash
from recrash.model.display import Displayed
from recrash.model.rate import Rate
from recrash.model.repro import Verdict
from recrash.model.stored import Acknowledgement, Change, RunStatus


@dataclass(frozen=True)
class Point:
    """One repro in one run. In a signature's history, only that signature's failures count."""

    run: int
    started: float  # since the epoch
    verdict: Verdict
    attempts: int
    failures: int
    rate: Rate
    signatures: Mapping[str, int]  # id -> count
    change: Change | None
    change_summary: str | None
    differences: tuple[str, ...]
    seconds: float | None = None  # of an attempt, on average
    peak_memory: int | None = None


@dataclass(frozen=True)
class Trend:
    """One repro or variant over time. Its warm runs and its fresh ones are two trends."""

    name: str
    variant: str | None
    path: str | None
    warm: bool
    runs: int  # in all
    points: tuple[Point, ...]  # the latest, oldest first
    earlier_changes: tuple[Point, ...]  # from before `points`
    rate: Rate | None = None  # over `points`, where each is of a single attempt

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name


@dataclass(frozen=True)
class Sighting:
    run: int
    started: float


@dataclass(frozen=True)
class SignatureHistory:
    """A signature in warm runs, or in fresh ones."""

    id: str
    title: str
    warm: bool
    count: int
    first_seen: Sighting
    last_seen: Sighting
    repros: tuple[str, ...]
    acknowledgement: Acknowledgement | None


@dataclass(frozen=True)
class RunSummary:
    id: int
    command: str
    status: RunStatus
    started: float
    attempts: int
    failures: int
    changes: int


@dataclass(frozen=True)
class History(Displayed):
    subject: str | None  # the repro or signature that was asked about
    repros: tuple[Trend, ...]
    signatures: tuple[SignatureHistory, ...]  # the most recently seen first
    runs: tuple[RunSummary, ...]  # the latest, oldest first; only in the overview


@dataclass(frozen=True)
class Specimen:
    """One failure that stands for its signature."""

    signature: str
    crash: Crash
    attempt_id: int | None  # None once its evidence is pruned
    attempt: Attempt | None
