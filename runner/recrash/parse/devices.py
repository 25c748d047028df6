"""Recognises the errors of a GPU, which lags behind the program that gives it work."""

from recrash.model.crash import Crash
from recrash.model.patterns import regex

# A kernel's fault, or the failure of whichever library was called next.
_FAULT = regex(
    r"device-side assert|illegal (memory access|instruction)|misaligned address"
    r"|unspecified launch failure|CUDA_ERROR_(ILLEGAL|ASSERT|MISALIGNED|LAUNCH_FAILED)"
    r"|CU[A-Z]+_STATUS_(\w+_(FAILED|ERROR)|NOT_INITIALIZED)"
)
_LATE = "might be asynchronously reported"
NOT_LOCATED = "the stack shows only where the GPU's error was noticed"


def is_device_fault(crash: Crash) -> bool:
    return bool(_FAULT.search((crash.message or "")[:2000]))


def is_reported_late(crash: Crash) -> bool:
    """Tell whether a GPU kernel's fault says that its stack may be that of a later call."""
    return _LATE in (crash.message or "") and is_device_fault(crash)


def is_unlocated(crash: Crash) -> bool:
    """Tell whether this is a GPU's fault whose launching line was not found."""
    return any(note.startswith(NOT_LOCATED) for note in crash.notes)
