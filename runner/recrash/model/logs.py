"""What `classify` and `init` return. The field names are those of their JSON documents."""

from dataclasses import dataclass
from enum import StrEnum

from recrash.model.crash import Crash, Signature, SigningStep
from recrash.model.display import Displayed
from recrash.model.rate import Rate


@dataclass(frozen=True)
class Sighting:
    """The stored attempts of one repro that had a signature."""

    name: str
    variant: str | None
    count: int
    run: int  # the latest
    time: float  # when that run started, since the epoch

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name


@dataclass(frozen=True)
class Similar:
    id: str
    title: str
    paths: tuple[str, ...]  # the logs that have it
    seen: tuple[Sighting, ...]


@dataclass(frozen=True)
class OtherFailure:
    signature: Signature
    crash: Crash


@dataclass(frozen=True)
class JUnitFile:
    """What one JUnit report holds."""

    tests: int  # that passed or failed
    failed: int  # of those, in any try
    started: float | None  # since the epoch
    problem: str | None  # why not all of it was read


@dataclass(frozen=True)
class LogResult:
    path: str
    signature: Signature | None = None
    crash: Crash | None = None
    others: tuple[OtherFailure, ...] = ()  # in the same log, with other signatures
    similar: tuple[Similar, ...] = ()
    seen: tuple[Sighting, ...] | None = None  # None without a store
    steps: tuple[SigningStep, ...] = ()
    weak: bool = False  # other bugs may well have the same signature
    unread: str | None = None  # a line that looks like a failure, where none could be read
    partial: bool = False  # the log was too long to read whole
    core: bool = False  # it is a core file
    junit: JUnitFile | None = None


@dataclass(frozen=True)
class LogGroup:
    id: str
    title: str
    paths: tuple[str, ...]


class TestTrend(StrEnum):
    FAILING = "failing"  # in every try
    BROKEN = "broken"  # in every run from some run onward
    UNDECIDED = "undecided"  # only in the latest runs, which are too few to tell
    FIXED = "fixed"  # in some runs in a row, and in none since
    FLAKY = "flaky"


@dataclass(frozen=True)
class SignatureCount:
    id: str
    title: str
    count: int


@dataclass(frozen=True)
class ReportedTest:
    """A test that failed in some JUnit report, with its totals across all of them."""

    id: str
    attempts: int
    failures: int
    rate: Rate
    signatures: tuple[SignatureCount, ...]  # commonest first; a rerun try may have none
    verdict: TestTrend
    since: str | None  # the report in which it broke, began to fail or was fixed


@dataclass(frozen=True)
class TestGroup:
    """The tests that failed with one signature."""

    id: str
    title: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Classification(Displayed):
    logs: tuple[LogResult, ...]
    groups: tuple[LogGroup, ...]  # the largest first
    rules_version: int
    tests: tuple[ReportedTest, ...] = ()  # those with the most failures first
    test_groups: tuple[TestGroup, ...] = ()  # the largest first


@dataclass(frozen=True)
class NewRepro:
    folder: str
    files: tuple[str, ...]
    signature: Signature | None  # the expected one
    to_do: tuple[str, ...]  # what the report left open
