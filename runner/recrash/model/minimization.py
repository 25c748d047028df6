"""What `minimize` made. The fields of a `Minimization` are those of its JSON document."""

from collections.abc import Mapping
from dataclasses import dataclass

from recrash.model.bisection import CutShort
from recrash.model.crash import Signature
from recrash.model.display import Displayed
from recrash.model.rate import Rate
from recrash.model.repro import FactorSetting


@dataclass(frozen=True)
class Measured:
    signature: Signature | None
    failures: int  # of the bug that was followed
    attempts: int
    rate: Rate
    warm: bool


@dataclass(frozen=True)
class Minimization(Displayed):
    path: str | None  # None if the failure was never seen, and so nothing was written
    lines_before: int
    lines_after: int
    attempts: int
    repro: str | None  # the YAML beside it
    confirmed: bool  # on fresh attempts that had no part in choosing it
    before: Measured
    after: Measured | None  # those attempts
    removed: tuple[str, ...]  # of the repro's settings
    cut_short: CutShort | None
    notes: tuple[str, ...]
    unit: str = "lines"  # or files, for a folder of data
    data: str | None = None  # the input that was shrunk, if it was not code


@dataclass(frozen=True)
class SmallCase:
    """A confirmed result, as the store keeps it for `export`."""

    name: str  # of the script that it stands in for
    source: str
    factors: Mapping[str, FactorSetting]
    result: Minimization
