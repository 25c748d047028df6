"""Which deaths and exceptions of a repro's other processes and threads count against it."""

import os
import signal
from collections.abc import Iterator

from recrash import parse
from recrash.capture.evidence import Death
from recrash.model.attempt import TestOutcome
from recrash.model.crash import Crash
from recrash.supervise.observe.steps import SeenDeath, Steps
from recrash.system import signal_name

_KILLERS = "which comes from another process, or from the system when memory runs out"
_BOOTSTRAPS = {"_bootstrap": "multiprocessing/process.py", "_bootstrap_inner": "threading.py"}


def fatal_deaths(steps: Steps) -> list[SeenDeath]:
    """Return the deaths by a signal that fail the step."""
    return [seen for seen in steps.deaths if seen.death.signal and _is_fatal(steps, seen)]


def _is_fatal(steps: Steps, seen: SeenDeath) -> bool:
    passed_on = steps.status == (128 + (seen.death.signal or 0)) << 8  # as a shell does
    if seen.death.pid == steps.pid or passed_on:
        return True
    failed = {test.id for test in steps.journal().tests if test.outcome is TestOutcome.FAILED}
    failed.update(test.id for test in steps.journal().running.values())
    in_passing_test = seen.test not in (None, *failed)
    return steps.repro.fail_on_worker_crash and not (in_passing_test or _tests_passed(steps))


def _tests_passed(steps: Steps) -> bool:
    return steps.status == 0 and bool(steps.runs_tests() or parse.summary_of_tests(steps.text()))


def death_note(death: Death) -> str:
    which = f" ({death.name})" if death.name else ""
    note = f"a process that the repro started{which} died of {signal_name(death.signal or 0)}"
    return f"{note}, {_KILLERS}" if death.signal == signal.SIGKILL else note


def harmless_death_notes(steps: Steps) -> list[str]:
    fatal = fatal_deaths(steps)
    return [death_note(s.death) for s in steps.deaths if s.death.signal and s not in fatal]


def side_exceptions(steps: Steps) -> Iterator[tuple[str, Crash, bool]]:
    """Yield each exception that ended a secondary thread or a child process.

    Each item is a description of what ended, the exception, and whether it fails the step.
    """
    in_threads = steps.journal().in_threads
    for name, crash in in_threads:
        thread = f"the thread {name}" if name else "a thread"
        yield thread, crash, steps.repro.fail_on_thread_exception
    if not steps.printed_a_workers_traceback:
        return
    counts = not (steps.runs_tests() or _tests_passed(steps))
    for crash in reversed(steps.printed_crashes()):
        # Only the traceback of an unhandled exception reaches the bootstrap frame.
        catcher = crash.python_stack[-1] if crash.python_stack else None
        file = _BOOTSTRAPS.get(catcher.function or "") if catcher else None
        if not (catcher and file and (catcher.file or "").endswith(os.sep + file)):
            continue
        if catcher.function == "_bootstrap":
            yield (
                "a process that the repro started",
                crash,
                counts and steps.repro.fail_on_worker_crash,
            )
        elif not (in_threads or steps.has_helper):
            yield "a thread", crash, counts and steps.repro.fail_on_thread_exception
