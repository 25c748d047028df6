"""Reads Python stacks with pystack, in a fork, since a corrupted heap may crash or hang it."""

import contextlib
import os
import pickle
import signal

from recrash.capture.cpython import MAX_FRAMES, Activation, PythonStacks
from recrash.capture.snapshot import Module, Snapshot
from recrash.model.crash import PythonFrame

SECONDS = 15


def read_with_pystack(snapshot: Snapshot, interpreter: Module) -> PythonStacks | None:
    with contextlib.suppress(ImportError):
        import pystack._pystack  # noqa: F401  (once, and not in every fork)
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS)
            with open(writer, "wb") as file:
                pickle.dump(_read(snapshot, interpreter), file)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with open(reader, "rb") as answer:
            stacks: PythonStacks = pickle.load(answer)
    except (EOFError, pickle.UnpicklingError):
        return None
    finally:
        os.waitpid(pid, 0)
    return stacks


def _read(snapshot: Snapshot, interpreter: Module) -> PythonStacks:
    from pystack import _pystack

    if snapshot.core_file:
        # pystack's own guess at the executable is the name that was run: perhaps a script's.
        threads = _pystack.get_process_threads_for_core(
            snapshot.core_file, interpreter.path, native_mode=_pystack.NativeReportingMode.OFF
        )
    else:
        # Any thread's id will do, and the main thread's does not once that has exited.
        threads = _pystack.get_process_threads(next(iter(snapshot.registers)), stop_process=False)
    stacks: dict[int, list[Activation]] = {}
    for thread in threads:
        outermost_first = []
        for frame in thread.frames:
            code = frame.code
            place = PythonFrame(_text(code.scope), _text(code.filename), code.location.lineno)
            outermost_first.append(Activation(place, frame.is_entry))
        stacks.setdefault(thread.tid, []).extend(outermost_first[::-1][:MAX_FRAMES])
    return stacks


def _text(read: str) -> str | None:
    """Return a name that pystack read, or None if it is garbled.

    pystack misreads text other than ASCII in free-threaded builds.
    """
    return None if "\0" in read else read
