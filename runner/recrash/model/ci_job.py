"""What a job's log or JUnit report shows of a failure, and of the machine that it happened on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from recrash.model.crash import Crash


@dataclass(frozen=True)
class FailedTest:
    name: str  # a node id, or a dotted name
    crash: Crash | None
    before: tuple[str, ...] = ()  # what ran earlier in its process: tests, or whole files


@dataclass(frozen=True)
class CiJob:
    path: str
    crash: Crash | None  # the failure to follow if no test is followed
    failed: tuple[FailedTest, ...] = ()
    is_junit: bool = False
    hash_seed: int | None = None
    seed_options: tuple[str, ...] = ()  # of the test runner, such as --randomly-seed=7
    time: datetime | None = None
    python: str | None = None
    system: str | None = None  # as `sys.platform` names it
    packages: Mapping[str, str] = field(default_factory=dict)  # name -> version
    workers: int | None = None
    problem: str | None = None  # why not all of it was read
