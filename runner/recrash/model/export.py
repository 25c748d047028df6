"""What `export` hands over."""

from collections.abc import Mapping
from dataclasses import dataclass

from recrash.model.attempt import Variables
from recrash.model.bisection import Bisection
from recrash.model.crash import Crash, Signature
from recrash.model.explanation import Explanation
from recrash.model.minimization import SmallCase
from recrash.model.rate import Rate
from recrash.model.repro import Repro

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".zip")


@dataclass(frozen=True)
class BundledFile:
    content: bytes
    executable: bool = False


@dataclass(frozen=True)
class BugReport:
    repro: Repro  # as it is in the bundle
    signature: Signature
    crash: Crash
    output: str
    failures: int
    attempts: int
    rate: Rate
    warm: bool
    seen: float  # since the epoch
    hash_seed: int | None
    system: str | None
    python: str | None
    packages: tuple[str, ...]
    commit: str | None
    code: Mapping[str, str]  # file name -> text
    explanation: Explanation | None
    bisection: Bisection | None
    small_case: SmallCase | None
    bundle: str  # the archive's file name
    folder: str  # the top folder in the archive
    caveats: tuple[str, ...]
    variables: tuple[Variables, ...] = ()


@dataclass(frozen=True)
class Exported:
    """What `export` wrote. The field names are those of its JSON document."""

    report: str
    bundle: str
    signature: Signature
    files: tuple[str, ...]
    notes: tuple[str, ...]
    reproduces: bool | None  # from an empty folder. None if that could not be tried.
