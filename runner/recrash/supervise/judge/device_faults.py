"""Finds the line that launched a faulty GPU kernel, by making the attempt again.

Kernels run asynchronously, so their errors surface at some later line. Waiting for each kernel
would hide races, so only the repeat waits, and it contributes only the stack.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from recrash.model.attempt import Attempt, ViewKind
from recrash.model.job import Job
from recrash.parse.devices import NOT_LOCATED, is_device_fault
from recrash.supervise.process.launch import variable

_BLOCKING = "CUDA_LAUNCH_BLOCKING"
_MOST_REPEATS = 2
_LOCATED = f"the stack is from a repeat of the attempt with {_BLOCKING}=1"


def with_launching_line(
    attempt: Attempt, job: Job, inherited: Mapping[str, str], make: Callable[[Job], Attempt]
) -> Attempt:
    """Return the attempt with the stack of the line that launched its faulty kernel, if any.

    The stack comes from a repeat that waits for each kernel. If there is none, a note says why.
    """
    crash, asked = attempt.crash, job.surroundings
    if not crash or not is_device_fault(crash) or variable(_BLOCKING, job, inherited) == "1":
        return attempt
    if attempt.contacts or attempt.view not in (ViewKind.OVERLAY, ViewKind.COPY):
        why = f"a repeat could change real files or a server. Set {_BLOCKING}=1"
    else:
        why = f"it did not come in {_MOST_REPEATS} repeats with {_BLOCKING}=1"
        blocking = replace(asked, env={**asked.env, _BLOCKING: "1"})
        for _ in range(_MOST_REPEATS):
            repeat = make(replace(job, surroundings=blocking, warm=False))
            if repeat.crash and is_device_fault(repeat.crash):
                return replace(
                    attempt,
                    crash=replace(repeat.crash, notes=(*repeat.crash.notes, _LOCATED)),
                    threads=repeat.threads,
                    variables=repeat.variables,
                    excerpts=repeat.excerpts,
                )
    return replace(attempt, crash=replace(crash, notes=(*crash.notes, f"{NOT_LOCATED}: {why}")))
