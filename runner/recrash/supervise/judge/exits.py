"""What a step's exit code means: which failure, or that no test ran."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace

from recrash import parse
from recrash.model.attempt import TestOutcome
from recrash.model.crash import RERUN, Crash, Kind, PythonFrame
from recrash.model.encoding import python_source
from recrash.model.errors import CannotRun
from recrash.model.patterns import regex
from recrash.model.text import one_line
from recrash.supervise.observe.steps import Steps
from recrash.workspace.paths import is_installed

HOOK_FAILED = 125
NO_TESTS_COLLECTED = 5  # of pytest, and of unittest from Python 3.12
_HOOK_COMPLAINT = regex("recrash could not install the hook .*")
_NO_SUCH_MODULE = regex(r"\S*python[\w.]*: .*?(No module named .*)")
_LAST_LINES = 4  # how many a program may print between an error and the exit that it causes
_EXIT_WITH_TEXT = regex(r"""\b(?:SystemExit|exit|quit)\(\s*+f?["']([^"'{%\\\n]{3,200})""")
_MOST_SOURCES, _MOST_CHARACTERS = 200, 1 << 20


def exit_code(steps: Steps) -> int | None:
    """Return the step's exit code if it exited with a failing one, or else None."""
    return os.WEXITSTATUS(steps.status) if steps.status and os.WIFEXITED(steps.status) else None


def check_that_it_ran(steps: Steps) -> None:
    """Raise CannotRun if a hook could not be installed, or the step's tests did not start."""
    code = exit_code(steps)
    if code == HOOK_FAILED and (found := _HOOK_COMPLAINT.search(steps.output.text())):
        raise CannotRun(found[0])
    if steps.status is None or steps.output.size == steps.output_start:
        return
    if missing := steps.journal().missing_tests if not steps.tests() else ():
        raise CannotRun(
            f"there is no test {one_line(missing[-1], 200)}",
            "Give its node id as `pytest --collect-only -q` prints it.",
        )
    if code and (refusal := parse.refusal_to_test(steps.text(), code)):
        raise CannotRun(f"the tests did not start: {refusal}", "Check the names and options given.")
    summary = parse.summary_of_tests(steps.text()) if _may_have_run_nothing(steps) else None
    if summary and not (summary.ran or summary.skipped):
        raise CannotRun(
            "no tests were found", "Check the paths, names and options that select them."
        )


def skip_reason(steps: Steps) -> str | None:
    """Return the reason that a step counts as skipped, or None if it does not."""
    if not _may_have_run_nothing(steps):
        return None
    if tests := steps.tests():
        skipped = all(test.outcome is TestOutcome.SKIPPED for test in tests)
    else:
        summary = parse.summary_of_tests(steps.text())
        skipped = bool(summary and summary.skipped and not summary.ran)
        # unittest counts a skipped subtest as it does a skipped test, whatever the others did.
        if skipped and steps.status == 0:
            skipped = not any(".subTest(" in source for _, source in _own_sources(steps))
    return "every test was skipped" if skipped else None


def failure_before_a_rerun(steps: Steps) -> Crash | None:
    """Return the first failure of a test that a plugin reran, which the exit code may hide."""
    crashes = (test.crash for test in steps.journal().tests if test.crash)
    return next((crash for crash in crashes if RERUN in crash.notes), None)


def _may_have_run_nothing(steps: Steps) -> bool:
    return steps.status == 0 or exit_code(steps) == NO_TESTS_COLLECTED


def reason_for_exit(steps: Steps) -> Crash:
    """Return the failure that a failing exit code stands for."""
    printed = steps.printed_crashes()
    asked = steps.journal().exit
    if not asked or asked.exit_code != exit_code(steps):
        asked = _raised_with_text(steps)
    if not asked:
        return printed[0] if printed else Crash(Kind.EXIT, message=_missing_module(steps))
    if asked.message or not printed:
        return asked
    last = printed[0]
    if last.kind is not Kind.EXCEPTION or _is_why_it_exited(steps, last, asked):
        return last
    return replace(asked, notes=(f"earlier it printed a traceback, and went on: {last.type}",))


def _is_why_it_exited(steps: Steps, printed: Crash, asked: Crash) -> bool:
    text = steps.text()
    if parse.summary_of_tests(text) or steps.runs_tests() or printed.type == "DocTestFailure":
        return True
    if asked.context and asked.context.type == printed.type:
        return True
    ending = (printed.message or printed.type or "").splitlines()[-1:] or [""]
    return text.rpartition(ending[0])[2].strip().count("\n") < _LAST_LINES


def _raised_with_text(steps: Steps) -> Crash | None:
    """Find a `raise SystemExit("text")` by matching the last lines of output to the source.

    No hook sees such an exit.
    """
    if exit_code(steps) != 1:
        return None
    last_lines = steps.text().splitlines()[-_LAST_LINES:][::-1]
    for path, source in _own_sources(steps):
        for found in _EXIT_WITH_TEXT.finditer(source):
            if text := next((line for line in last_lines if line.startswith(found[1])), None):
                frame = PythonFrame(None, path, source.count("\n", 0, found.start()) + 1)
                return Crash(Kind.EXIT, message=text, python_stack=(frame,))
    return None


def _own_sources(steps: Steps) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each module that the step loaded, other than installed ones."""
    own = [path for path in steps.journal().loaded if not is_installed(path)]
    for path in own[:_MOST_SOURCES]:
        with (
            contextlib.suppress(OSError, SyntaxError, ValueError),
            open(path, "rb") as file,
            python_source(file) as source,
        ):
            yield path, source.read(_MOST_CHARACTERS)


def _missing_module(steps: Steps) -> str | None:
    """Return the "No module named" message that `python -m` prints without a traceback."""
    found = _NO_SUCH_MODULE.fullmatch(steps.text().strip())
    return found[1] if found else None
