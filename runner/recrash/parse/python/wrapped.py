"""Exceptions that carry the real one in their message.

A live attempt has only that message too, so this runs on a crash and not on a log.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recrash.model.crash import Crash, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import indent
from recrash.parse.native.signals import signal_named, signal_numbered
from recrash.parse.python.frames import python_frame
from recrash.parse.python.messages import GRAPH_ERROR, USER_CODE, exception_line
from recrash.parse.python.tracebacks import tracebacks

_LONGEST = 200_000
_COLOUR = regex(r"\x1b\[[\d;]*+m")
_LAYER = regex(r"Exception encountered when calling [^\n]{1,300}?\.\s++")
_STATUS = regex(r"\(0\) [A-Za-z_ ]{1,30}+: ++")
_OF_A_WORKER = regex(
    r"ChildFailedError|TerminatedWorkerError|ProcessExitedException|WorkerLostError"
    r"|WorkerCrashedError|ActorDiedError|CalledProcessError|KilledWorker|DataLoader worker \(pid"
)
_ENDING = regex(
    r"\b(?P<name>SIG[A-Z]{3,6})\b|by signal: (?P<words>[A-Z][a-z -]++)"
    r"|(?:exit ?code *+:? -|signal )(?P<number>\d{1,2})\b"
)
_SCAFFOLD = ("Detected at", "Node: ", "[[", "<stack traces", "Traceback (most")


@dataclass(frozen=True)
class Wrapped:
    wrapper: str  # in words
    inner: Crash  # with the frames that the message gave, and no others
    runs_elsewhere: bool = False  # so the outer stack shows only who started it


def unwrap(crash: Crash) -> Wrapped | None:
    message = _COLOUR.sub("", (crash.message or "")[:_LONGEST]).strip()
    first_line = message.partition("\n")[0]
    if remote := _remote(crash):
        return Wrapped("a worker's traceback", remote)
    if layer := _LAYER.match(message):
        return Wrapped("a Keras layer", Crash(crash.kind, crash.type, message[layer.end() :]))
    if first_line.startswith("ray::") and (inner := _user_code(crash, message)).message:
        return Wrapped("a Ray task", inner)
    if USER_CODE.search(first_line):
        return Wrapped("AutoGraph's user code", _user_code(crash, message), True)
    if GRAPH_ERROR.search(first_line) or "[Op:__inference_" in message:
        return Wrapped("a TensorFlow graph", _graph_error(crash, message), True)
    if "Traceback (most recent call last)" in message and (last := _last_traceback(message)):
        return Wrapped("a traceback in the message", last)
    return None


def _remote(crash: Crash) -> Crash | None:
    cause = crash.cause
    if cause and (cause.type or "").endswith("RemoteTraceback"):
        return _last_traceback(cause.message or "") or (cause.cause if cause.cause else None)
    if cause and cause.python_stack and (cause.type, cause.message) == (crash.type, crash.message):
        return cause
    return None


def _last_traceback(message: str) -> Crash | None:
    found = [f.crash for f in tracebacks(message[:_LONGEST].split("\n")) if f.crash.python_stack]
    return found[-1] if found and found[-1].type else None


def _user_code(crash: Crash, message: str) -> Crash:
    lines = message.split("\n")[1:]
    frames: list[PythonFrame] = []
    for number, line in enumerate(lines):
        if frame := python_frame(line.strip()):
            frames.insert(0, frame)
        elif (raised := exception_line(line.strip())) and raised.message is not None:
            text = "\n".join([raised.message, *lines[number + 1 :]])
            return replace(raised, message=text, python_stack=tuple(frames))
    return Crash(crash.kind, crash.type, python_stack=tuple(frames))


def _graph_error(crash: Crash, message: str) -> Crash:
    header = GRAPH_ERROR.search(message.partition("\n")[0])
    lines = message[header.end() if header else 0 :].lstrip(":. ").split("\n")
    frames: list[PythonFrame] = []
    has_nodes = any(line.lstrip().startswith("Node: ") for line in lines)
    frame_indent = None
    for line in lines:
        text = line.strip()
        if text.startswith("Detected at"):
            frames = []
        if frame := python_frame(text):
            frames.insert(0, frame)
            frame_indent = indent(line)
        elif text.startswith("Node: "):
            has_nodes, frame_indent = False, None
        elif frame_indent is not None and (has_nodes or indent(line) > frame_indent > 0):
            continue  # a line of source
        elif text and not text.startswith(_SCAFFOLD) and not GRAPH_ERROR.match(text):
            text = _STATUS.sub("", text).partition("[Op:")[0]
            return Crash(crash.kind, crash.type, text, python_stack=tuple(frames))
    return Crash(crash.kind, crash.type, python_stack=tuple(frames))


def is_loaders_worker(stack: Sequence[PythonFrame]) -> bool:
    """Tell whether the stack is that of a worker of PyTorch's DataLoader."""
    return any(
        frame.function == "_worker_loop" and (frame.file or "").endswith("data/_utils/worker.py")
        for frame in stack
    )


def child_signal(crash: Crash) -> str | None:
    """Return the signal that ended a child process, if an exception only passes that on."""
    if not _OF_A_WORKER.search(f"{crash.type} {(crash.message or '')[:300]}"):
        return None
    said = (crash.message or "")[:_LONGEST].rpartition("Root Cause")[2]
    if found := _ENDING.search(said):
        return signal_named(found["name"] or found["words"] or "") or signal_numbered(
            int(found["number"] or 0)
        )
    return None
