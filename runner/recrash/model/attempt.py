"""One execution, with its evidence."""

from dataclasses import dataclass
from enum import StrEnum

from recrash.model.crash import Crash, NativeFrame, PythonFrame, Signature
from recrash.model.outputs import Result
from recrash.model.runners import InnerCommand

# The first words of two kinds of note.
PRINTED_NON_FINITE = "it printed a number that is not finite: "
STOPPED_IN_A_WRITE = "a process was stopped at "


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"  # could not be made: neither a pass nor a failure
    CANCELLED = "cancelled"  # likewise
    SKIPPED = "skipped"  # likewise: every test in it was skipped


class ViewKind(StrEnum):
    OVERLAY = "overlay"
    COPY = "copy"
    UNPROTECTED_COPY = "unprotected copy"  # writes outside it are real
    REAL = "real files"


class Effect(StrEnum):
    CHANGED = "changed"
    DELETED = "deleted"
    CREATED = "created"


@dataclass(frozen=True)
class Write:
    path: str  # a folder's ends in a slash
    effect: Effect


@dataclass(frozen=True)
class Contact:
    """A server that an attempt contacted but had not started, and how often it did so."""

    server: str  # HOST:PORT, or a Unix socket's path or @name
    count: int  # connections, and datagrams that were sent without one
    refused: bool = False


@dataclass(frozen=True)
class Call:
    """One line of a thread's stack: a Python frame or a native one."""

    python: PythonFrame | None = None
    native: NativeFrame | None = None
    plumbing: bool = False  # the interpreter's own machinery, which reports fold away


@dataclass(frozen=True)
class Thread:
    pid: int | None
    id: int | None
    name: str | None
    crashed: bool  # the thread that died, or that a hang is named after
    calls: tuple[Call, ...]  # interleaved as they were called, innermost first
    is_task: bool = False  # of an event loop; its calls are its chain of awaits


class TestOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # or expected to fail: neither a pass nor a failure


@dataclass(frozen=True)
class TestResult:
    """How one test ended within an attempt. A test that never began has no result."""

    id: str  # pytest's node id
    outcome: TestOutcome
    crash: Crash | None = None
    signature: Signature | None = None
    phase: str = "call"  # in which it failed: collection, setup, call or teardown
    worker: int = 0  # tests with the same number ran in one process
    stuck_for: float | None = None  # seconds, if it never ended


@dataclass(frozen=True)
class Suite:
    """What pytest collected, and how it was called."""

    tests: tuple[str, ...]
    files: tuple[str, ...]  # in the order that they were imported
    arguments: tuple[str, ...]  # the words of its command that name tests
    root: str  # where node ids start, from the folder that it ran in
    options: tuple[str, ...]  # those that pytest accepts, which reveal its plugins


@dataclass(frozen=True)
class StateChange:
    """Something that the earlier tests of an order left changed."""

    name: str
    stack: tuple[PythonFrame, ...] = ()  # of the last write to it, where that was asked for


@dataclass(frozen=True)
class Place:
    file: str
    line: int | None  # None: the whole of an input file
    function: str | None
    source: str | None = None  # the line's text
    role: str | None = None  # what happened there


@dataclass(frozen=True)
class Sighting:
    """Something that a hook was asked to report about a line. The hook defines the kinds."""

    kind: str
    place: Place
    site: str  # the line's name in a setting
    time: float = 0.0  # on the monotonic clock
    seconds: float = 0.0
    who: str = ""  # the thread or process
    depth: int = 0  # in a stack
    rank: int = 0
    value: str = ""
    other: Place | None = None
    amount: int = 0


class Resource(StrEnum):
    MEMORY = "memory"
    DESCRIPTORS = "descriptors"
    THREADS = "threads"


@dataclass(frozen=True)
class Usage:
    """What an attempt's processes held at one moment."""

    seconds: float  # from its start
    memory: int  # resident bytes
    descriptors: int
    threads: int
    is_importing: bool = False  # a module has been loaded since the moment before

    def of(self, resource: Resource) -> int:
        return int(getattr(self, resource))


@dataclass(frozen=True)
class Variables:
    frame: PythonFrame
    values: tuple[tuple[str, str], ...]  # name, and value in brief


@dataclass(frozen=True)
class Excerpt:
    """The source around a line, as it was when the attempt ended."""

    file: str
    line: int
    first_line: int
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return self.lines[self.line - self.first_line].strip()


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    started: float = 0.0  # since the epoch
    seconds: float = 0.0
    crash: Crash | None = None
    signature: Signature | None = None  # set by the campaign
    reason: str | None = None  # why it is neither a pass nor a failure
    output: str = ""  # standard output and error together, capped
    notes: tuple[str, ...] = ()  # seen, but no failure: a leaked process, an unraisable exception
    threads: tuple[Thread, ...] = ()
    captured_by: str | None = None  # helper, ptrace, core, report or output
    cpu_seconds: float | None = None
    peak_memory: int | None = None  # bytes
    host: str | None = None
    seed: int | None = None  # the job's
    hash_seed: int | None = None
    edit_delays: tuple[float, ...] = ()
    warm: bool = False
    view: ViewKind = ViewKind.REAL
    writes: tuple[Write, ...] = ()  # that its view held when it ended, and that were discarded
    contacts: tuple[Contact, ...] = ()
    kept_in: str | None = None  # the folder with what it wrote, if it reached a server
    on_leftovers: bool = False  # its view held what an earlier attempt wrote
    overlapped: bool = False  # another attempt was running meanwhile; set by the campaign
    modules: tuple[str, ...] = ()  # the source files that it loaded, other than installed ones
    files_read: tuple[str, ...] | None = None  # the latest last, where that was asked for

    tests: tuple[TestResult, ...] = ()  # in the order that they began
    suite: Suite | None = None  # where that was asked for
    state_changes: tuple[StateChange, ...] = ()  # likewise
    sightings: tuple[Sighting, ...] = ()  # likewise
    result: Result | None = None  # where the repro declares one
    usage: tuple[Usage, ...] = ()
    variables: tuple[Variables, ...] = ()  # of the frames that failed, where that was asked for
    excerpts: tuple[Excerpt, ...] = ()
    has_native_code: bool = False  # other than Python's own; known where usage is watched
    startup_seconds: float = 0.0  # on importing libraries, or on starting pytest

    def source_at(self, file: str | None, line: int | None) -> str | None:
        """Return the text of a line of source, if the attempt has an excerpt around that line."""
        return next((e.text for e in self.excerpts if (e.file, e.line) == (file, line)), None)


@dataclass(frozen=True, kw_only=True)
class AttemptAtAWrapper(Attempt):
    """An attempt whose command turned out to start a test runner. It is not counted or stored."""

    inner: InnerCommand
