"""What `bisect` concluded. The field names are those of its JSON document."""

from dataclasses import dataclass
from enum import StrEnum

from recrash.model.crash import Signature
from recrash.model.display import Displayed


class Conclusion(StrEnum):
    CULPRIT = "culprit"
    RANGE = "range"
    NO_DIFFERENCE = "no-difference"
    NO_FAILURE = "no-failure"


class Direction(StrEnum):
    REGRESSION = "regression"
    FIX = "fix"


class CutShort(StrEnum):
    """Why a search ended before it had finished."""

    BUDGET = "budget"
    ATTEMPTS = "attempts"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Suspect:
    id: str  # a commit's full hash, or a version
    title: str | None  # a commit's subject, or a release's date
    probability: float


@dataclass(frozen=True)
class Tried:
    id: str
    title: str | None
    attempts: int
    failures: int  # with the signature that was followed
    other_failures: int
    skipped: str | None  # why it is no evidence


@dataclass(frozen=True)
class Bisection(Displayed):
    culprit: str | None
    probability: float | None  # of the conclusion: the culprit, the range, or no difference
    attempts: int
    conclusion: Conclusion
    direction: Direction | None
    range: tuple[Suspect, ...]  # oldest first; the culprit alone, where there is one
    signature: Signature | None
    package: str | None
    good: str
    bad: str
    candidates: tuple[Tried, ...]
    cut_short: CutShort | None
    warm: bool
    notes: tuple[str, ...]
