"""A run as JUnit XML: one test case for each repro or variant, and each test that failed.

It keeps to what Surefire's schema, Jenkins's and GitLab's parser all accept: no properties on a
case, at most one `failure`, a `type` on each result, and children in Surefire's order.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from junitparser import Error, Failure, Skipped, SystemOut
from junitparser.xunit2 import FlakyFailure, JUnitXml, RerunFailure, TestCase, TestSuite

from recrash.model.repro import Verdict
from recrash.model.results import ReproResult, RunResult, SignatureResult, TestRate
from recrash.model.stored import RunStatus
from recrash.model.text import one_line, printable
from recrash.report.crash import crash_text
from recrash.report.table import remarks
from recrash.report.words import outcome_text

_SUITE = "recrash"
_LONGEST_TEXT = 100_000  # libxml2, which GitLab reads with, refuses very large text nodes


def render_junit(run: RunResult) -> str:
    suite = TestSuite(_SUITE)  # type: ignore[no-untyped-call]
    started = datetime.fromtimestamp(run.started, UTC).isoformat(timespec="seconds")
    facts = {"run": run.id, "status": run.status, "started": started, "host": run.host}
    for name, value in facts.items():
        suite.add_property(f"recrash.{name}", _text(str(value)))
    suite.add_testcases([_case(repro) for repro in run.repros])
    suite.add_testcases([_test_case(test, repro) for repro in run.repros for test in repro.tests])
    if run.status != RunStatus.FINISHED:
        suite.add_testcases([_unfinished(run)])
    document: Any = JUnitXml(_SUITE)
    document.add_testsuite(suite)
    # ASCII with character references means the same in every locale that it is printed in.
    body = document.tostring().decode().encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _case(repro: ReproResult) -> Any:
    case: Any = TestCase(one_line(repro.label, 1000), _SUITE, round(repro.seconds, 3))
    for child in _results(repro):
        case.append(child)
    crashes = [_described(signature, repro) for signature in repro.signatures]
    case.append(SystemOut(_text("\n\n".join([_summary(repro), *crashes]))))
    return case


def _test_case(test: TestRate, repro: ReproResult) -> Any:
    """Return the case of a test that failed, with its repro as its class."""
    alone = replace(
        repro,
        **{field.name: getattr(test, field.name) for field in fields(test) if field.name != "id"},
        change_summary=None,
        differences=(),
        notes=(),
        seconds=0,
    )
    case = _case(alone)
    case.name, case.classname = one_line(test.id, 1000), one_line(repro.label, 1000)
    return case


def _unfinished(run: RunResult) -> Any:
    """Return an error case for an unfinished run, which would otherwise show as green."""
    case: Any = TestCase("the run finished", f"{_SUITE}.run", 0)
    problem = f"run {run.id} is {run.status}, so its results are partial"
    case.append(_with_text(Error(problem, run.status.value), problem))
    return case


def _results(repro: ReproResult) -> Iterator[Any]:
    not_run = repro.verdict in (Verdict.SKIPPED, Verdict.ERROR)
    if not (repro.as_expected or not_run):
        yield _failure(repro)
    for signature in repro.signatures:
        if repro.verdict == Verdict.FLAKY:
            yield _attempts(FlakyFailure, signature, repro)
        elif not repro.as_expected:
            yield _attempts(RerunFailure, signature, repro)
    reason = repro.reason or ""
    if repro.verdict == Verdict.SKIPPED:
        yield _with_text(Skipped(one_line(reason, 1000)), reason)
    if repro.verdict == Verdict.ERROR:
        yield _with_text(Error(one_line(reason, 1000), "could not be run"), reason)


def _failure(repro: ReproResult) -> Any:
    signatures = sorted(repro.signatures, key=lambda signature: signature.expected)
    cause = signatures[0].title if signatures else f"was expected {repro.expected}"
    message = one_line(f"{cause}; {outcome_text(repro)}", 1000)
    failure = Failure(message, _type(signatures[0]) if signatures else "did not fail")
    crashes = [_described(signature, repro) for signature in signatures]
    return _with_text(failure, "\n\n".join([_summary(repro), *crashes]))


def _with_text(result: Any, text: str) -> Any:
    """Set a result's text, which must hold everything, since GitLab does not show its message."""
    result.text = _text(text)
    return result


def _attempts(element: Any, signature: SignatureResult, repro: ReproResult) -> Any:
    """Return one element for all the attempts that failed alike, as there can be thousands."""
    result = element(one_line(_heading(signature, repro), 1000), _type(signature))
    result.stack_trace = _text(crash_text(signature.crash))
    return result


def _summary(repro: ReproResult) -> str:
    change = [f"change: {repro.change}"] if repro.change and not repro.change_summary else []
    return "\n".join([outcome_text(repro), *change, *remarks(repro)])


def _heading(signature: SignatureResult, repro: ReproResult) -> str:
    counts = f"{signature.count}/{repro.attempts} attempts, {signature.rate}"
    return f"{signature.id} {signature.title}: {counts}"


def _described(signature: SignatureResult, repro: ReproResult) -> str:
    return f"{_heading(signature, repro)}\n{crash_text(signature.crash)}"


def _type(signature: SignatureResult) -> str:
    return one_line(signature.crash.type or signature.crash.kind, 200)


def _text(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}\n[cut short]"
    # Jenkins and GitLab would publish the file that such a marker names.
    return printable(text).replace("[[ATTACHMENT|", "[ [ATTACHMENT|")
