"""The messages between a client and the workers of a cluster."""

from dataclasses import dataclass

from recrash.model.attempt import Attempt
from recrash.model.job import Environment, Job


@dataclass(frozen=True)
class Assignment:
    """A job without the repro's files, which travel only once."""

    ticket: int
    job: Job  # its paths are the client's


@dataclass(frozen=True)
class Batch:
    """Attempts to make in turn on one parcel. An empty batch only prepares the parcel."""

    parcel: str  # the name of the packed repro
    assignments: tuple[Assignment, ...] = ()
    seconds: float = 0.0  # start no further attempt after this long
    refresh: bool = False
    forgotten: tuple[str, ...] = ()  # parcels that will not be used again, whose files can go


@dataclass(frozen=True)
class Refusal:
    """Why a worker cannot make attempts of a repro."""

    problem: str
    cure: str | None = None
    unsuited: bool = False  # the repro is not meant for that machine, which is no error


@dataclass(frozen=True)
class Reply:
    """A worker's answer to a batch. Assignments that it leaves out are sent out again."""

    attempts: tuple[tuple[int, Attempt], ...] = ()
    environment: Environment | None = None  # in the first reply of each process
    refusal: Refusal | None = None
    needs_parcel: bool = False
