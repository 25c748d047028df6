"""The one view model: what every report format renders, and what the library returns."""

from dataclasses import dataclass
from enum import StrEnum

from recrash.model.attempt import Usage
from recrash.model.crash import Crash
from recrash.model.display import Displayed
from recrash.model.errors import ExitCode
from recrash.model.job import Environment
from recrash.model.outputs import ResultCount
from recrash.model.rate import Rate
from recrash.model.repro import Verdict
from recrash.model.stored import Acknowledgement, Change, RunStatus


class Reproduction(StrEnum):
    """Whether a repro that is expected to fail did so."""

    REPRODUCED = "reproduced"
    OTHER_FAILURE = "failed in another way"
    NO_FAILURE = "did not fail"


@dataclass(frozen=True)
class SignatureResult:
    id: str
    title: str
    count: int
    rate: Rate
    crash: Crash  # the first one
    attempt: int | None  # the id of that attempt, unless it has been pruned
    expected: bool
    seen_fresh: bool | None  # of a warm result: whether a fresh interpreter has shown it too
    acknowledgement: Acknowledgement | None
    phase: str | None = None  # of a test's: collection, setup, call or teardown


@dataclass(frozen=True)
class TestRate:
    """One test of a suite, over the attempts in which it passed or failed."""

    id: str
    verdict: Verdict
    attempts: int
    failures: int
    rate: Rate
    signatures: tuple[SignatureResult, ...]
    change: Change | None


@dataclass(frozen=True)
class Overlap:
    """Attempts that got in each other's way, and so are left out of a repro's result."""

    attempts: int
    lone_attempts: int
    signatures: tuple[SignatureResult, ...]  # those that no lone attempt had


@dataclass(frozen=True)
class SlowAttempts:
    """Attempts that passed, but took many times as long as the others."""

    count: int
    seconds: float  # their median
    usual_seconds: float


@dataclass(frozen=True)
class ReproResult:
    name: str
    variant: str | None
    verdict: Verdict
    as_expected: bool
    change: Change | None
    attempts: int
    failures: int
    rate: Rate
    signatures: tuple[SignatureResult, ...]
    expected: str  # in words
    reproduction: Reproduction | None
    reason: str | None  # why it was skipped or could not be run
    change_summary: str | None
    differences: tuple[str, ...]  # what else changed, beside `change`
    attempts_to_settle: int | None  # more clean attempts that would show a fix
    notes: tuple[str, ...]
    warm: bool
    seconds: float  # the attempts' times, added up
    path: str | None
    description: str | None
    source: str | None
    environment: Environment | None
    overlap: Overlap | None = None
    good_commit: str | None = None  # the last one that is known to be from before `change`
    tests: tuple[TestRate, ...] = ()  # those that failed, the flaky ones first
    results: tuple[ResultCount, ...] = ()  # the commonest first
    peak_memory: int | None = None  # the median of the attempts that passed
    usage: tuple[Usage, ...] = ()  # of the first attempt that passed
    varying_number: str | None = None  # a pattern for a printed number, if no result is declared
    slow: SlowAttempts | None = None

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name


@dataclass(frozen=True)
class Grid:
    """A matrix, with its last axis across and the others down."""

    name: str
    row_axes: tuple[str, ...]
    column_axis: str
    rows: tuple[tuple[str, ...], ...]
    columns: tuple[str, ...]
    cells: tuple[tuple[int | None, ...], ...]  # indexes into RunResult.repros
    deciding_axes: tuple[str, ...]  # each one alone accounts for every difference between cells
    summary: str | None


@dataclass(frozen=True)
class RunResult(Displayed):
    id: int
    status: RunStatus
    started: float  # since the epoch
    finished: float | None
    host: str
    repros: tuple[ReproResult, ...]
    grids: tuple[Grid, ...]
    next_step: str | None

    @property
    def as_expected(self) -> bool:
        return all(repro.as_expected for repro in self.repros)

    @property
    def has_news(self) -> bool:
        """Whether something changed, or could not be run."""
        return self.exit_code("change") != ExitCode.OK

    def exit_code(self, fail_on: str = "unexpected") -> int:
        if self.status == RunStatus.INTERRUPTED:
            return ExitCode.INTERRUPTED
        if any(repro.verdict == Verdict.ERROR for repro in self.repros):
            return ExitCode.CANNOT_RUN
        failed = {
            "unexpected": not self.as_expected,
            "change": any(repro.change for repro in self.repros),
            "never": False,
        }[fail_on]
        return ExitCode.UNEXPECTED if failed else ExitCode.OK
