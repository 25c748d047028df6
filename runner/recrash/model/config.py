"""Settings. The defaults here are the built-in ones, which configs/default.yaml explains."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recrash.model.rules import UserRules

UNPACKED = ".bundles"  # in the store, with a folder for each bundle that was run
KEPT = "kept"  # in the store, with what attempts wrote if they reached a server


@dataclass(frozen=True)
class Sampling:
    """How many attempts to make when nothing fixes the count."""

    min_attempts: int = 5
    max_attempts: int = 300
    precision: float = 0.10  # half the interval's width
    time_per_repro: float = 60.0  # for the attempts beyond the minimum
    on_suspicion: int = 100  # in all, when a change is suspected


@dataclass(frozen=True)
class Config:
    path: str | None = None
    results: str = "results/recrash"
    format: str = "table"
    fail_on: str = "unexpected"
    quiet: bool = False
    jobs: int | None = None  # None: one for each CPU
    budget: float | None = None
    attempts: int | None = None
    timeout: float = 300.0
    memory: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    capture: str = "auto"
    sampling: Sampling = Sampling()
    refresh: bool = False
    keep_evidence: float | None = None
    notify: tuple[str, ...] = ()
    signatures: UserRules = field(default_factory=UserRules)


@dataclass(frozen=True)
class Options:
    """The values of the flags. None leaves a setting to the repro, and then to the config."""

    config: str | None = None
    results: str | None = None
    attempts: int | None = None
    jobs: int | None = None
    timeout: float | None = None
    budget: float | None = None
    capture: str | None = None
    warm: bool = False
    refresh: bool = False
    scheduler: str | None = None
    real_files: bool = False
    share: tuple[str, ...] = ()
    force: bool = False
    test: str | None = None
    memory: int | None = None
    fail_if_output: tuple[str, ...] = ()
    fail_if_matches: tuple[str, ...] = ()
    result: str | None = None
    result_file: str | None = None
    tolerance: float | None = None
    locals: bool = False


@dataclass(frozen=True)
class Targets:
    """What to run: paths, or a command, and which of the repros found there."""

    paths: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    skip_tags: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # shell patterns

    @property
    def are_scripts(self) -> bool:
        """Whether every path is a Python script, in which case `command` holds their arguments."""
        return bool(self.paths) and all(typed.lower().endswith(".py") for typed in self.paths)
