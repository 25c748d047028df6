"""Finds where a hung attempt is stuck, naming the same place whenever it is sampled.

A loop is named by the frame that holds the loop, not by whatever that was calling at the time.
"""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from recrash.capture.cpython import Activation
from recrash.capture.evidence import Stacks
from recrash.capture.snapshot import LiveMemory
from recrash.capture.stacks import C_LIBRARY, INTERPRETER, StackReader, ThreadStack
from recrash.capture.tracer import Tracer, was_running
from recrash.model.crash import NativeFrame, PythonFrame
from recrash.model.patterns import regex
from recrash.system import read_proc, status_field
from recrash.workspace.paths import is_in_package, is_standard_library

MAX_PROCESSES = 128  # each rank of a job on one large machine
SURVEYS = 6  # of every thread
LOOKS_AT_GROWTH = 3  # few, since the process goes on growing meanwhile
CLOSE_LOOKS = 60  # at a thread that runs native code
SAMPLING_SECONDS = 2.0
UNDISTURBED_SECONDS = 0.15
BUSY_SHARE = 0.03
WATCH_CPU_SECONDS = 0.25  # that a Python frame is given to move on

_WAITS_FOR_OTHERS = regex(
    r"/threading\.py:(join|_shutdown)$|/subprocess\.py:|/concurrent/futures/"
    r"|/multiprocessing/(pool|popen_\w+|resource_tracker|semaphore_tracker|forkserver)\.py:"
)
_HELPERS = regex(r"/helper/core/\w+\.py$")  # recrash's own, which may run a thread
_SLEEPS = regex("sleep|select|poll")

# Lets the attempt run on for this many seconds.
RunOn = Callable[[float], None]


@dataclass(slots=True)
class Sampled:
    pid: int
    samples: list[ThreadStack] = field(default_factory=list)
    running: int = 0  # samples that found it outside any system call
    cpu_share: float = 0.0

    @property
    def busy(self) -> bool:
        return self.running * 2 > len(self.samples) or self.cpu_share > BUSY_SHARE


def capture_hang(tracer: Tracer, pids: Sequence[int], run_on: RunOn) -> Stacks | None:
    threads: dict[int, Sampled] = {}
    deadline = time.monotonic() + SAMPLING_SECONDS
    for survey in range(SURVEYS):
        for pid in pids[:MAX_PROCESSES]:
            _sample(tracer, pid, threads)
        run_on(0.007)
        if survey and time.monotonic() > deadline:
            break
    if not threads:
        return None
    _measure_cpu(threads, run_on)
    stuck = choose_thread(list(threads.values()))
    if not stuck.busy:
        stuck.samples = _usual_samples(stuck.samples)
        return stacks_of(threads.values(), stuck, *common_stacks(stuck.samples))
    activations = _common_python(stuck.samples)
    loop = _outermost_moving(tracer, stuck, activations, run_on)
    if loop is not None:
        return stacks_of(threads.values(), stuck, tuple(a.frame for a in activations[loop:]))
    deadline = time.monotonic() + SAMPLING_SECONDS
    tid = stuck.samples[0].tid
    for _ in range(CLOSE_LOOKS):
        _sample(tracer, stuck.pid, threads, only=(tid,))
        enough = _cpu_seconds(tid) + 0.0002  # on a loaded machine it may wait long for a CPU
        while _cpu_seconds(tid) < enough and time.monotonic() < deadline:
            run_on(0.002)
        if time.monotonic() > deadline:
            break
    return stacks_of(threads.values(), stuck, *common_stacks(stuck.samples))


def capture_threads(tracer: Tracer, pids: Sequence[int], run_on: RunOn) -> Stacks:
    """Read the stacks of an attempt that uses too much memory.

    The thread to blame is chosen among the Python threads of its largest process.
    """
    threads: dict[int, Sampled] = {}
    largest = sorted(pids, key=_resident_kilobytes, reverse=True)[:MAX_PROCESSES]
    for pid in largest:
        _sample(tracer, pid, threads)
    for _ in range(LOOKS_AT_GROWTH):
        run_on(0.002)
        for pid in largest[:1]:
            _sample(tracer, pid, threads)
    in_python = [t for t in threads.values() if t.pid == largest[0] and t.samples[0].python]
    growing = choose_thread(in_python) if in_python else None
    python = growing.samples[0].python[-_common_depth(growing) :] if growing else ()
    return stacks_of(threads.values(), growing, python)


def stacks_of(
    threads: Iterable[Sampled],
    blamed: Sampled | None,
    python: tuple[PythonFrame, ...],
    native: tuple[NativeFrame, ...] = (),
) -> Stacks:
    records = tuple(each.samples[0].record(each.pid, each is blamed) for each in threads)
    first = blamed.samples[0] if blamed else None
    native = first.lines.frames(native) if first else native
    return Stacks("ptrace", records, python, native, variables=first.variables if first else ())


def _common_depth(thread: Sampled) -> int:
    return len(_common_python([sample for sample in thread.samples if sample.python]))


def _resident_kilobytes(pid: int) -> int:
    return int(status_field(read_proc(f"{pid}/status"), b"VmRSS"))


def _sample(
    tracer: Tracer, pid: int, threads: dict[int, Sampled], only: tuple[int] | None = None
) -> None:
    with tracer.frozen(pid) as snapshot, StackReader(snapshot) as reader:
        for stack in reader.threads({}, only):
            thread = threads.setdefault(stack.tid, Sampled(pid))
            thread.samples.append(stack)
            thread.running += was_running(snapshot, stack.tid)


def _cpu_seconds(tid: int) -> float:
    return int(read_proc(f"{tid}/task/{tid}/schedstat").partition(b" ")[0] or 0) / 1e9


def _measure_cpu(threads: dict[int, Sampled], run_on: RunOn) -> None:
    before = {tid: _cpu_seconds(tid) for tid in threads}
    run_on(UNDISTURBED_SECONDS)
    for tid, thread in threads.items():
        thread.cpu_share = (_cpu_seconds(tid) - before[tid]) / UNDISTURBED_SECONDS


def _usual_samples(samples: Sequence[ThreadStack]) -> list[ThreadStack]:
    """Return the samples without the odd one that caught a polling thread awake."""
    usual, count = Counter(sample.calls for sample in samples).most_common(1)[0]
    return [sample for sample in samples if sample.calls == usual or count * 2 <= len(samples)]


def choose_thread(threads: Sequence[Sampled]) -> Sampled:
    """Return the thread that holds the others up.

    Ties go by the names of functions, since thread ids are chance.
    """
    longest = max(len(thread.samples) for thread in threads)

    def rank(thread: Sampled) -> tuple[object, ...]:
        stack = thread.samples[0]
        own = [frame for frame in stack.python if not _in_library(frame)]
        return (
            len(thread.samples) * 2 < longest,  # it came and went
            _blame_rank(thread),
            not own,
            not thread.busy,
            (stack.tid == thread.pid) == _waits_for_others(stack),  # the main one, unless it waits
            any(map(_SLEEPS.search, _blocked_in(stack))),
            [frame.function or "" for frame in reversed(own)],
            [frame.function or "" for frame in reversed(stack.native)],
        )

    return min(threads, key=rank)


def _blame_rank(thread: Sampled) -> int:
    """Rank a thread as the cause of a hang, with 0 for the likeliest.

    Libraries keep idle threads, and those are never the reason.
    """
    stack = thread.samples[0]
    files = [frame.file or "" for frame in stack.python if not _in_library(frame)]
    is_users = not all(map(is_in_package, files))
    is_main = stack.tid == thread.pid
    if _waits_for_others(stack):
        return 2 if is_users or (files and is_main) else 4
    if is_users or (files and thread.busy):
        return 0
    is_named = any(f.function and not (f.module or "").startswith(C_LIBRARY) for f in stack.native)
    if thread.busy or (is_main and is_named):
        return 1
    return 3 if is_main else 5


def _in_library(frame: PythonFrame) -> bool:
    return is_standard_library(frame.file or "") or bool(_HELPERS.search(frame.file or ""))


def _blocked_in(stack: ThreadStack) -> list[str]:
    """Return the names of the C library's functions at the inner end of a stack.

    From glibc 2.41 on, helpers make the system call, so the innermost alone is not enough.
    """
    frames = itertools.takewhile(lambda f: (f.module or "").startswith(C_LIBRARY), stack.native)
    return [frame.function or "" for frame in frames]


def _waits_for_others(stack: ThreadStack) -> bool:
    if any(name.lstrip("_").startswith("wait") for name in _blocked_in(stack)):
        return True  # waitpid and its kin
    for frame in stack.python:
        if not _in_library(frame):
            return False
        if _WAITS_FOR_OTHERS.search(f"{frame.file}:{frame.function}"):
            return True
    return False


def _common_outer(stacks: Sequence[Sequence[object]]) -> int:
    """Return how many frames, from the outside, all the stacks share."""
    levels = zip(*map(reversed, stacks), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def _common_python(samples: Sequence[ThreadStack]) -> tuple[Activation, ...]:
    shared = _common_outer([[(f.function, f.file) for f in s.python] for s in samples])
    activations = samples[-1].activations
    return activations[len(activations) - shared :]


def common_stacks(
    samples: Sequence[ThreadStack],
) -> tuple[tuple[PythonFrame, ...], tuple[NativeFrame, ...]]:
    """Return the Python frames that all samples share, and the native calls shared inside them."""
    python = tuple(activation.frame for activation in _common_python(samples))
    if any(len(sample.python) != len(python) for sample in samples):
        return python, ()
    inner = [_inside_python(sample) for sample in samples]
    # Where there is no symbol, only the offset tells a frame, and in a loop that varies.
    shared = _common_outer([[(f.function or f.offset, f.module) for f in s] for s in inner])
    native = inner[0][len(inner[0]) - shared :]
    interpreter_only = all(
        (frame.module or "").startswith(C_LIBRARY + INTERPRETER) for frame in native
    )
    return python, () if python and interpreter_only else native


def _inside_python(stack: ThreadStack) -> tuple[NativeFrame, ...]:
    depth = next((n for n, call in enumerate(stack.calls) if call.python), len(stack.calls))
    return stack.native[:depth]


def _outermost_moving(
    tracer: Tracer, thread: Sampled, activations: Sequence[Activation], run_on: RunOn
) -> int | None:
    """Return the index of the outermost frame that moves from one instruction to another.

    Stopping a thread finds a loop between two of its calls perhaps once in a thousand times.
    """
    moving = None
    for index, activation in enumerate(activations):
        address = activation.position_address
        if not address or not _is_written(tracer, thread, address, run_on):
            break
        moving = index
    return moving


def _is_written(tracer: Tracer, thread: Sampled, address: int, run_on: RunOn) -> bool:
    """Let a thread run for a while, and tell whether it writes to an address.

    A debug register tells for certain. Without one, the word is read as often as possible.
    """
    tid = thread.samples[0].tid
    trapped = tracer.await_write(thread.pid, tid, address)
    deadline, enough = time.monotonic() + SAMPLING_SECONDS, _cpu_seconds(tid) + WATCH_CPU_SECONDS
    with contextlib.closing(LiveMemory(tid)) as memory:
        first = memory.read(address, 4)
        while time.monotonic() < deadline and _cpu_seconds(tid) < enough:
            run_on(0.001 if trapped else 0)
            if trapped and tid not in tracer.awaiting_write:
                return True
            if not trapped and any(memory.read(address, 4) != first for _ in range(500)):
                return True
    return False
