"""Records of a failure, from an attempt or a log, and of its signature."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

NO_REPORT = "the system wrote no crash report"
RAISED_AFTERWARDS = "after that, the main thread raised"
RERUN = "a plugin ran the test again after this failure"


class Kind(StrEnum):
    EXCEPTION = "exception"
    OBJC_EXCEPTION = "objc-exception"
    CPP_EXCEPTION = "cpp-exception"
    CHECK = "check"
    MEMORY = "memory"
    PANIC = "panic"
    FATAL = "fatal"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    EXIT = "exit"
    OUTPUT = "output"
    RESULT = "result"


@dataclass(frozen=True)
class PythonFrame:
    function: str | None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class NativeFrame:
    function: str | None  # demangled; None where there is no symbol
    module: str | None = None  # a file name, without its folder
    offset: int | None = None  # from the module's load address
    file: str | None = None  # its source
    line: int | None = None
    inlined: bool = False  # into the frame after it
    stripped: bool = False  # only debug information has its name


@dataclass(frozen=True)
class Origin:
    """Where a block of memory was allocated, or freed."""

    native: tuple[NativeFrame, ...]
    python: PythonFrame | None


@dataclass(frozen=True)
class Block:
    """Memory that the guard allocator saw misused."""

    problem: str  # heap overflow, heap underflow, use after free, double free or invalid free
    access: str  # in words
    size: int
    allocated: Origin
    freed: Origin | None
    setting: str  # of the allocator, under which it was seen
    setting_to_catch: str | None = None  # catches the write itself, if only its trace was found


@dataclass(frozen=True)
class Site:
    """The statement that failed. It tells apart the bugs that one signature holds."""

    file: str  # without its folder
    line: int
    digest: str  # of its text

    def is_same(self, other: Site) -> bool:
        """Tell whether two sites are one statement: in one file, with the same text or line.

        An edit moves a line or rewrites it, but seldom both.
        """
        return self.file == other.file and (self.digest == other.digest or self.line == other.line)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Rank:
    """One process of a distributed job, as it was when the job failed."""

    rank: int
    pid: int
    state: str  # in words
    place: PythonFrame | None = None  # the innermost line of the user's own code
    collective: str | None = None  # the one that it is waiting in
    collectives: int | None = None  # how many it has begun in the default group


@dataclass(frozen=True)
class Crash:
    """The record of one failure.

    Stacks list the innermost frame first. What is not known is None or empty.
    """

    kind: Kind
    type: str | None = None
    message: str | None = None
    signal: str | None = None
    exit_code: int | None = None
    culprit: str | None = None  # set by `signature`
    notes: tuple[str, ...] = ()
    python_stack: tuple[PythonFrame, ...] = ()
    native_stack: tuple[NativeFrame, ...] = ()
    fault_address: int | None = None
    cause: Crash | None = None  # raise ... from
    context: Crash | None = None  # raised while handling
    members: tuple[Crash, ...] = ()  # of an exception group
    # Where a CHECK, an assert or a panic says that it is, whether or not there is a stack.
    source_file: str | None = None
    source_function: str | None = None
    source_column: int | None = None  # of a panic
    site: Site | None = None  # `signature` keeps it only where the message says too little
    block: Block | None = None
    ranks: tuple[Rank, ...] = ()

    @property
    def may_be_at_exit(self) -> bool:
        """Whether it may have come while the interpreter was being torn down."""
        is_in_the_program = any(frame.function == "<module>" for frame in self.python_stack)
        return not (is_in_the_program or self.kind in (Kind.EXCEPTION, Kind.RESULT))

    def with_related(self) -> Iterator[Crash]:
        """Yield this crash, and then its cause, its context and its members, each with theirs."""
        yield self
        for related in filter(None, (self.cause, self.context, *self.members)):
            yield from related.with_related()


@dataclass(frozen=True)
class Signature:
    id: str
    title: str


@dataclass(frozen=True)
class SigningStep:
    """What one rule did on the way from a crash to its signature."""

    rule: str
    result: str


@dataclass(frozen=True)
class Signed:
    crash: Crash  # with its culprit and notes
    signature: Signature
    steps: tuple[SigningStep, ...] = ()
    is_weak: bool = False  # too little is known to tell it from other bugs
