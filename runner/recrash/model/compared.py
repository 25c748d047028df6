"""What `compare` concluded. The fields' names are those of its JSON document."""

from dataclasses import dataclass
from enum import StrEnum

from recrash.model.display import Displayed
from recrash.model.rate import Rate


class Answer(StrEnum):
    """How the second repro compares with the first."""

    BETTER = "better"
    WORSE = "worse"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class SignatureCount:
    id: str
    title: str
    count: int


@dataclass(frozen=True)
class Contestant:
    name: str
    attempts: int
    failures: int
    rate: Rate
    signatures: tuple[SignatureCount, ...]  # the commonest first


@dataclass(frozen=True)
class Compared(Displayed):
    answer: Answer
    a: Contestant
    b: Contestant
    attempts: int
    # While the answer is unknown: the -n that would probably settle it, and on what assumption.
    attempts_to_settle: int | None = None
    assuming: str | None = None
    warm: bool = False
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    next_step: str | None = None  # a command
