"""Whether a failure is one that an earlier release recorded under another id.

Most stored crashes are simply signed again. These are the ones whose record left out, or got
wrong, what now names the failure.
"""

import re

from recrash import parse
from recrash.model.crash import Crash, Evidence, Kind
from recrash.signature.frames import without_debug_information
from recrash.signature.signer import Signer


def is_renamed(old: Evidence, new: Evidence, signer: Signer) -> bool:
    then, now = old.crash, new.crash
    if signer.id_of(then) == signer.id_of(now):
        return True
    if then.kind is Kind.MEMORY and not (then.python_stack or then.native_stack):
        return now.kind is Kind.MEMORY and now.message == then.message
    if then.kind is Kind.TIMEOUT and now.signal == "SIGKILL":
        return any("multiprocessing" in (frame.file or "") for frame in then.python_stack)
    if then.kind is now.kind is Kind.TIMEOUT and not now.native_stack:  # now named after a task
        return [frame.function for frame in then.python_stack[:2]] == ["select", "_run_once"]
    if (then.signal, then.exit_code) != (now.signal, now.exit_code):
        return False
    if then.signal:
        return not then.message and any(_calls(then)) and _calls(then) == _calls(now)
    if now.kind is Kind.EXIT:
        return bool(_ending(old.output)) and _ending(old.output) == _ending(new.output)
    return any(signer.id_of(c) == signer.id_of(now) for c in parse.read_text(old.output)[:1])


def _calls(crash: Crash) -> list[str | None]:
    return [frame.function for frame in without_debug_information(crash.native_stack)[:12]]


def _ending(output: str) -> list[str]:
    lines = re.sub(r"\d[\d.]*+|/\S++", "", output[-4096:]).split("\n")
    return [line.strip() for line in lines if line.strip()][-1:]
