"""The list of log formats, and the one function that runs their readers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from recrash.model.crash import Crash
from recrash.parse.assemble import assemble
from recrash.parse.clean.damage import pasted_lines, printed_lines, short_lines
from recrash.parse.clean.flattened import unflattened
from recrash.parse.clean.sift import GAP, sift
from recrash.parse.finding import Finding, Lines
from recrash.parse.native.aborts import aborts
from recrash.parse.native.checks import failed_checks
from recrash.parse.native.cpp import cpp_exceptions
from recrash.parse.native.ips import ips_report
from recrash.parse.native.objc import objc_failures
from recrash.parse.native.op_requires import op_failures
from recrash.parse.native.rust import panics
from recrash.parse.native.signals import deaths
from recrash.parse.native.stacks import native_stacks
from recrash.parse.native.windows_reports import windows_reports
from recrash.parse.python.doctests import doctest_failures
from recrash.parse.python.dumps import python_dumps
from recrash.parse.python.groups import exception_groups
from recrash.parse.python.py_spy import py_spy_dumps
from recrash.parse.python.pytest_report import captured_spans, pytest_failures, timeout_dumps
from recrash.parse.python.task_reprs import task_exceptions
from recrash.parse.python.tracebacks import tracebacks

Reader = Callable[[Lines], Iterator[Finding]]

# Each reader has its markers: of a huge log, only the text around these is read. They are fixed
# strings, which are found many times faster than any regular expression.
_ENCLOSING: dict[Reader, tuple[str, ...]] = {  # no later reader sees the lines that these take
    timeout_dumps: ("+ Timeout +",),
    doctest_failures: ("Failed example:", "DocTestFailure"),
    pytest_failures: ("= FAILURES =", "= ERRORS ="),
    exception_groups: ("most recent call ",),
    python_dumps: ("Fatal Python error", "fatal exception"),
    py_spy_dumps: (" (idle)", " (active"),
    tracebacks: ("most recent call ", '", line ', "exc_type"),
}
_OTHERS: dict[Reader, tuple[str, ...]] = {
    op_failures: (),
    task_exceptions: (" exception=",),
    failed_checks: ("Check failed", "Check failure", "ssertion", "ASSERTION", "\nF0", ": F "),
    cpp_exceptions: ("terminate called ", "ncaught exception"),
    objc_failures: ("ncaught exception", "objc["),
    panics: ("panicked at",),
    aborts: (
        "malloc",
        "free()",
        "corrupt",
        "OMP: Error",
        "Sanitizer: ",
        "== Invalid ",
        "runtime error:",
        "Watchdog caught",
    ),
    deaths: (
        *("Segmentation fault", "segmentation fault", "core dumped", "Abort trap"),
        *(" signal SIG", "Exception Type:", "stop reason", "segfault at", "node down"),
        "process died",
    ),
    windows_reports: ("c0000",),
    native_stacks: (),
}
MARKERS = sorted({marker for markers in (_ENCLOSING | _OTHERS).values() for marker in markers})


def read_text(text: str, *, pasted: bool = False) -> tuple[Crash, ...]:
    """Return every failure in a log, with the one that ended the process first.

    Only `pasted` text is cleaned of markup: in a program's own output, that is part of a message.
    """
    lines = (pasted_lines if pasted else printed_lines)(
        text if GAP in text else sift([text], MARKERS)
    )
    if "imageOffset" in text or "faultingThread" in text:
        reports = _read_ips(lines)
        if reports and (reports[0].native_stack or "Crashed:" not in text):
            return reports
    crashes = _read_lines(chain.from_iterable(map(unflattened, lines)) if pasted else lines)
    # A crash report that was cut off before its threads counts if there is nothing else.
    return crashes or (_read_ips(lines) if pasted and '"EXC_' in text else ())


def _read_ips(lines: Lines) -> tuple[Crash, ...]:
    report = ips_report("\n".join(lines), lambda told: _read_lines(printed_lines(told)))
    return (replace(report, type=report.type or report.signal),) if report else ()


def _read_lines(plain: Iterable[str]) -> tuple[Crash, ...]:
    lines = short_lines(plain)
    captured = {number for span in captured_spans(lines) for number in span}
    findings: list[Finding] = []
    for reader in _ENCLOSING:
        for finding in list(reader(lines)):
            findings.append(finding)
            lines[finding.start : finding.end] = [""] * (finding.end - finding.start)
    findings += [finding for reader in _OTHERS for finding in reader(lines)]
    # pytest's report says why a test failed. An error in its captured output may have been handled.
    return assemble([each for each in findings if each.start not in captured] or findings)
