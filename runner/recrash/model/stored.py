"""What the store keeps about a run, beside its attempts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from recrash.model.attempt import Attempt, Outcome
from recrash.model.config import Options, Targets
from recrash.model.crash import Crash, Signature, Site
from recrash.model.job import Environment
from recrash.model.outputs import ResultCount
from recrash.model.repro import Repro, Verdict


class RunStatus(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"


class Stopping(StrEnum):
    """How the number of attempts was chosen, which decides the interval that holds."""

    FIXED = "fixed"
    RULE_OUT = "rule-out"
    ADAPTIVE = "adaptive"


class Role(StrEnum):
    MEASUREMENT = "measurement"  # of `run`: the only kind that counts in the history
    EXPERIMENT = "experiment"  # of an investigation
    CONFIRMATION = "confirmation"  # fresh attempts, after warm ones met a new signature
    CONTROL = "control"  # attempts that check what a failure needs: alone, or in a fresh view
    OVERLAP = "overlap"  # attempts that were set apart, because they got in each other's way

    @property
    def has_a_result(self) -> bool:
        """Whether a run reports such a series as one of its repros."""
        return self in (Role.MEASUREMENT, Role.EXPERIMENT)


class Change(StrEnum):
    NEW = "new"
    REGRESSED = "regressed"
    FIXED = "fixed"
    WORSE = "worse"
    BETTER = "better"
    LARGER = "larger"  # its peak memory
    SLOWER = "slower"
    SKIPPED = "skipped"  # it ran the time before
    VANISHED = "vanished"  # it is no longer among the repros


@dataclass(frozen=True)
class Request:
    """What a run was asked to do, in enough detail to resume it."""

    targets: Targets = field(default_factory=Targets)
    options: Options = field(default_factory=Options)
    until_fail: bool = False
    rule_out: float | None = None
    folder: str | None = None
    fail_on: str | None = None
    input: str | None = None  # as in `Invocation`


@dataclass(frozen=True)
class StoredRun:
    id: int
    command: str
    status: RunStatus
    started: float
    finished: float | None
    host: str
    version: str
    request: Request


@dataclass(frozen=True)
class Provenance:
    """What a series ran on, beside its environment."""

    files: Mapping[str, str] = field(default_factory=dict)  # name -> digest
    commit: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # inherited, and known to matter
    modules: Mapping[str, str] = field(default_factory=dict)  # its other sources: path -> digest
    variables_read: Mapping[str, str] = field(default_factory=dict)  # by its code: name -> digest


@dataclass(frozen=True)
class SiteCount:
    signature: str
    site: Site
    count: int


@dataclass(frozen=True)
class TestFailures:
    """The attempts of a series in which one test failed alike."""

    phase: str
    signature: str
    count: int
    crash: int  # the id of the first crash in the store
    attempt: int | None  # the first, unless it has been pruned


@dataclass(frozen=True)
class TestTotals:
    attempts: Mapping[str, int]  # by node id: how often it passed or failed
    failures: Mapping[str, Sequence[TestFailures]]  # the commonest first

    def counts(self, test: str) -> tuple[int, int]:
        """Return a test's numbers of failures and of attempts."""
        return sum(each.count for each in self.failures.get(test, ())), self.attempts.get(test, 0)


@dataclass(frozen=True)
class TestChange:
    test: str
    change: Change
    summary: str


@dataclass(frozen=True)
class Comparison:
    """How a series compares with its history."""

    change: Change | None = None
    summary: str | None = None
    signatures: tuple[str, ...] = ()  # the new or returned ones
    differences: tuple[str, ...] = ()  # what else changed
    attempts_to_settle: int | None = None  # more clean attempts that would show a fix
    new_baseline: bool = False  # later runs are compared with this one onward
    listed: tuple[str, ...] = ()  # signatures that are new, but may be rare symptoms of a known bug
    sites: tuple[SiteCount, ...] = ()
    good_commit: str | None = None  # of the last run before a change for the worse
    announces: bool = True  # False: made by hand, so that its news is still due to be announced
    rules_version: int = 1  # under which its attempts were recorded
    tests: tuple[TestChange, ...] = ()
    results: tuple[ResultCount, ...] = ()
    peak_memory: int | None = None  # the median of the attempts that passed
    new_memory_baseline: bool = False
    follows_server: bool = False  # it passed until a server's state had changed, and then failed


@dataclass(frozen=True)
class Count:
    """The attempts of a series that ended alike on one host. It outlives their evidence."""

    outcome: Outcome
    signature: str | None
    host: str
    count: int
    unmatched: int  # failures other than the one in `expect`
    warm: int
    seconds: float


@dataclass(frozen=True)
class Series:
    """The attempts at one variant in one run."""

    id: int
    run: int
    started: float  # the run's
    host: str  # the run's
    role: Role
    name: str
    history_name: str
    variant: str | None
    path: str | None
    stopping: Stopping
    planned: int | None
    unknown: int  # attempts cut short although a later one finished
    not_run: Verdict | None  # skipped or error
    reason: str | None
    comparison: Comparison | None  # None until the run has reported on it
    counts: tuple[Count, ...]

    def total(self, *outcomes: Outcome) -> int:
        return sum(count.count for count in self.counts if count.outcome in outcomes)

    @cached_property
    def attempts(self) -> int:
        return self.total(Outcome.PASSED, Outcome.FAILED)

    @cached_property
    def failures(self) -> int:
        return self.total(Outcome.FAILED)

    @cached_property
    def warm(self) -> bool:
        return any(count.warm for count in self.counts)

    @cached_property
    def by_signature(self) -> dict[str, int]:
        """The number of failures with each signature, the commonest first."""
        totals: dict[str, int] = {}
        for count in self.counts:
            if count.signature:
                totals[count.signature] = totals.get(count.signature, 0) + count.count
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @cached_property
    def sites_by_signature(self) -> dict[str, list[SiteCount]]:
        found: dict[str, list[SiteCount]] = {}
        for each in self.comparison.sites if self.comparison else ():
            found.setdefault(each.signature, []).append(each)
        return found


@dataclass(frozen=True)
class Context:
    """The bulky parts of a series, which are read only when needed."""

    repro: Repro
    environment: Environment | None
    provenance: Provenance


@dataclass(frozen=True)
class StoredAttempt:
    id: int
    series: int
    number: int  # from 1, in order of starting
    attempt: Attempt


@dataclass(frozen=True)
class Acknowledgement:
    note: str | None
    link: str | None
    time: float


@dataclass(frozen=True)
class Example:
    """The first crash with some signature. `attempt` is None once its evidence is pruned."""

    signature: Signature
    crash: Crash
    attempt: int | None
