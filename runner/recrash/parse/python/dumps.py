"""Reads the interpreter's own dumps: "Fatal Python error" and "Windows fatal exception"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding
from recrash.parse.native.signals import signal_named, signal_within
from recrash.parse.python.frames import MODULE, python_frame
from recrash.parse.python.messages import exception_line

_HEADER = regex(r"(Fatal [Pp]ython [Ee]rror|Windows fatal exception): (.+)|^Timeout \([\d:.]++\)!$")
_THREAD = regex(r"(?:Current thread|Thread|Stack)\b.{0,120}?\(most recent call first\)")
# A second thread that dies writes its own first line into the middle of the first one's report.
_INTERRUPTED = regex(r'(?:File\b|", line \d|hread 0x|Fatal Python error: ).*?Fatal Python error')
_CPP_THROW = "0xe06d7363"
_UNMARKED = "the dump marks no thread as current, so this may not be the stack that died"

_Threads = list[tuple[str, list[PythonFrame]]]  # each with its title


def python_dumps(lines: Lines) -> Iterator[Finding]:
    end = 0
    for number, text in holding(lines, "atal ", "Timeout (", "Current thread 0x"):
        header = _HEADER.search(text)
        is_quoted = (
            header
            and text[: header.start()].endswith(('"', "'", "`"))
            and re.search(r"[\"'`]", header[2] or "")
        )
        if number < end or is_quoted or not (header or _THREAD.match(text)):
            continue
        threads, end = _threads(lines, number + bool(header))
        stack, notes = _blamed(threads, is_hang=bool(header and not header[1]))
        if not header:
            crash = Crash(Kind.SIGNAL, python_stack=stack)
            yield Finding(Role.DEATH, number, end, crash, Weight.HINT)
        elif said := _said(header[1], (header[2] or "").strip()):
            role = Role.DEATH if said.kind is Kind.SIGNAL else Role.REASON
            raised = _pending_exception(lines[number + 1 : number + 4], said)
            name = raised.type if raised else None
            crash = replace(said, type=name, python_stack=stack, context=raised, notes=notes)
            yield Finding(role, number, max(end, number + 1), crash)


def _pending_exception(following: Lines, said: Crash) -> Crash | None:
    """Return the exception that stopped the interpreter, which it prints before any thread."""
    raised = (exception_line(line.strip()) for line in following if said.kind is Kind.FATAL)
    return next(filter(None, raised), None)


def _said(speaker: str | None, text: str) -> Crash | None:
    if not speaker:
        return Crash(Kind.TIMEOUT)
    is_garbled = "Fatal Python error" in text or re.search(r"[a-z][A-Z][a-z]++(?: |$)", text)
    if is_garbled and ": " not in text.replace("error: ", "") and (first := signal_within(text)):
        return Crash(Kind.SIGNAL, signal=first)
    if signal := signal_named(text):
        return Crash(Kind.SIGNAL, signal=signal, message=text if "Windows" in speaker else None)
    if "Windows" in speaker and re.match(r"code 0x[048]", text):
        return None  # COM and RPC raise these and go on; the dump is printed all the same
    if _CPP_THROW in text:
        return Crash(Kind.CPP_EXCEPTION, message=text)
    is_heap = "0xc0000374" in text or "_PyMem_Debug" in text
    return Crash(Kind.MEMORY if is_heap else Kind.FATAL, message=text)


def _threads(lines: Lines, start: int) -> tuple[_Threads, int]:
    threads: _Threads = []
    end = start
    for number in range(start, len(lines)):
        text = lines[number].strip()
        if _THREAD.match(text):
            threads.append((text, []))
        elif _INTERRUPTED.search(text) or (not threads and _is_another_signal(text)):
            pass
        elif threads and (frame := python_frame(text)):
            threads[-1][1].append(frame)
        elif _HEADER.search(text) or "call last" in text or number - end > 8:
            break
        else:
            continue
        end = number + 1
    for _, frames in threads:
        if frames and frames[-1].function is None:
            frames[-1] = replace(frames[-1], function=MODULE)
    return threads, end


def _is_another_signal(text: str) -> bool:
    return text.startswith("Fatal Python error: ") and bool(signal_within(text[:50]))


def _blamed(threads: _Threads, is_hang: bool) -> tuple[tuple[PythonFrame, ...], tuple[str, ...]]:
    """Return the stack to blame, and any notes on it.

    That is the current thread's. If none is marked, it is the main thread's, which is printed last.
    """
    for title, frames in threads:
        if not title.startswith("Thread"):
            return tuple(frames), ()
    last = threads[-1][1] if threads else []
    if not last or (len(threads) > 1 and (last[-1].file or "").endswith("threading.py")):
        return (), ()
    return tuple(last), () if is_hang else (_UNMARKED,)
