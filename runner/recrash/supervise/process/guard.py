"""Builds the guard allocator, and has an attempt run under it."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from recrash.capture.cpython_layout import LAYOUTS
from recrash.capture.guard import LIBRARY
from recrash.model.attempt import Attempt, Outcome
from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.model.text import one_line
from recrash.system import system
from recrash.workspace.folders import cache_folder

BUDGET = 2**30  # of memory, for the unused parts of its pages
OVERHEAD = BUDGET + 2**29  # with its records and the system's page tables
COMPILER_CURE = "Install a C compiler, such as with `apt install gcc libc6-dev`, or set CC."
_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ("-O2", "-shared", "-fPIC", "-fno-builtin", "-fno-optimize-sibling-calls", "-pthread")
_OFFSETS = {
    minor: (
        at.frame,
        -1 if at.frame_in_cframe is None else at.frame_in_cframe,
        at.code,
        at.position,
    )
    for minor, at in LAYOUTS.items()
}


@cache
def library() -> str:
    """Return the path of the guard allocator, building it once for each machine.

    Call it outside a view first, or the built file would exist only in that view.
    """
    if system() != "linux" or "CS_GNU_LIBC_VERSION" not in os.confstr_names:
        raise CannotRun("the guard allocator needs Linux with glibc")
    kind = f"{os.uname().machine} {os.confstr('CS_GNU_LIBC_VERSION')}".encode()
    path = cache_folder() / "guard" / hashlib.sha256(kind + _SOURCE.read_bytes()).hexdigest()[:12]
    if not (path / LIBRARY).exists():
        _build(path)
    if {" ", ":"} & set(str(path)):
        problem = f"the guard allocator cannot be preloaded from {path}"
        raise CannotRun(problem, "Set RECRASH_CACHE to a path with no space or colon.")
    return str(path / LIBRARY)


def _build(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = (*shlex.split(os.environ.get("CC") or "cc"), *_FLAGS, str(_SOURCE), "-ldl")
            done = subprocess.run([*command, "-o", f"{scratch}/it"], capture_output=True, text=True)
            if not done.returncode:
                return os.replace(f"{scratch}/it", folder / LIBRARY)
        why = one_line(done.stderr, 300)
    except OSError as error:
        why = f"{error.filename}: {error.strerror}"
    raise CannotRun(f"the guard allocator could not be built ({why})", COMPILER_CURE)


def environment(job: Job, env: Mapping[str, str]) -> dict[str, str]:
    mode, _, size = (job.surroundings.guard or "").partition(" ")
    return {
        "LD_PRELOAD": " ".join(filter(None, (library(), env.get("LD_PRELOAD")))),
        "RECRASH_GUARD": f"{mode} {size or -1} {BUDGET} {job.seed % 2**31}",
    }


def hooks(job: Job) -> Mapping[str, object]:
    asked = job.surroundings
    return {**asked.hooks, "guard": _OFFSETS} if asked.guard else asked.hooks


def on_both_sides(job: Job, execute: Callable[[Job], Attempt]) -> Attempt:
    """Execute a job under the guard allocator, and again with another setting if that helps.

    A page can guard only one end of a block, so the second execution may guard the other.
    """
    first = execute(job)
    block = first.crash and first.crash.block
    if job.surroundings.guard != "after":
        return first
    if block and block.setting_to_catch:
        setting = block.setting_to_catch
    elif first.outcome is Outcome.PASSED:
        setting = "before"
    else:
        return first
    second = execute(replace(job, surroundings=replace(job.surroundings, guard=setting)))
    # Any other failure may be due to what the first left behind.
    caught = second.crash and second.crash.block
    chosen = second if caught and not (block and caught.setting_to_catch) else first
    return replace(chosen, seconds=first.seconds + second.seconds)
