"""What `show` prints: a run, a signature or an attempt, with its evidence."""

from dataclasses import dataclass

from recrash.model.attempt import Attempt, Thread, Variables
from recrash.model.crash import Crash, Rank, Signature
from recrash.model.results import RunResult
from recrash.model.stored import Acknowledgement, Context


@dataclass(frozen=True)
class AttemptDetails:
    id: int
    run: int
    number: int  # among its repro's attempts in that run
    attempt: Attempt
    context: Context


@dataclass(frozen=True)
class SignatureDetails:
    signature: Signature
    count: int
    repros: tuple[str, ...]
    first_seen: float
    last_seen: float
    acknowledgement: Acknowledgement | None
    crash: Crash
    example: AttemptDetails | None


@dataclass(frozen=True)
class RunDetails:
    run: RunResult
    # For each repro, the first attempt with each signature; or its first, if none failed.
    examples: tuple[AttemptDetails, ...]


Details = AttemptDetails | SignatureDetails | RunDetails


@dataclass(frozen=True)
class Attached:
    """What `attach` saw. The fields' names are those of its JSON document."""

    pid: int
    state: str  # stuck, polling, moving or stopped
    summary: str
    signature: Signature | None  # if it is stuck
    threads: tuple[Thread, ...]
    variables: tuple[Variables, ...]
    attempt: int | None  # in the store
    notes: tuple[str, ...]
    ranks: tuple[Rank, ...] = ()
