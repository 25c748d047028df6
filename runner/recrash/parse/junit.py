"""Reads how each try of each test ended from a JUnit XML report, without holding the document."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from io import BufferedIOBase
from xml.parsers import expat

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.formats import read_text
from recrash.parse.python.messages import exception_line

_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error")
_OTHER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")  # Surefire's
_NOT_RUN = ("notrun", "disabled", "skipped")  # as a `status` of CTest's or GoogleTest's
_LONGEST_TEXT = 1 << 18
_MOST_REMARKS, _REMARK_LENGTH = 200, 1000
_SUBTEST = regex(r"(test\w*+) [(\[].*[)\]]")
_FIXTURE = regex(r"(?:setUp|tearDown)(?:Class|Module) \(([\w.]++)\)")
_PYTEST_PHASE = regex(r'(?s)failed on (setup|teardown) with "(.*)"')


@dataclass(frozen=True)
class Try:
    """One execution of a test."""

    failed: bool
    crash: Crash | None = None  # None for a failure that shows only in that the test was rerun


@dataclass
class JUnitReport:
    tries: defaultdict[str, list[Try]] = field(default_factory=lambda: defaultdict(list))  # by id
    # The ids of imports and class fixtures, which are listed only if they fail -> their dotted name
    scopes: dict[str, str] = field(default_factory=dict)
    started: float | None = None  # since the epoch
    timestamp: str = ""  # the same, as it is written
    # Its properties as NAME=VALUE, and the ends of its failures' texts, which may show seeds.
    remarks: list[str] = field(default_factory=list)
    problem: str | None = None  # why not all of it was read


@dataclass
class _Case:
    """One `testcase` element."""

    is_subtest: bool
    is_skipped: bool
    ending: str | None = None  # failure, error or teardown
    crash: Crash | None = None
    other_tries: list[Try] = field(default_factory=list)


@dataclass
class _Suite:
    name: str
    declared: str  # its number of tests
    cases: defaultdict[str, list[_Case]] = field(default_factory=lambda: defaultdict(list))


class _Stop(Exception):
    """Ends the parsing, with what there is to say about the document."""


def root_element(start: bytes) -> str | None:
    """Return the name of the first element, given a document's start, or None if it is not XML."""

    def stop(name: str, *_: object) -> None:
        raise _Stop(name)

    parser = expat.ParserCreate()
    parser.StartElementHandler = parser.StartDoctypeDeclHandler = stop
    try:
        with contextlib.suppress(expat.ExpatError, LookupError, ValueError):
            parser.Parse(start)
    except _Stop as stopped:
        return str(stopped)
    return None


def is_junit(path: str, start: bytes) -> bool:
    """Tell whether a file is a JUnit report, or is named as XML and too damaged to tell."""
    root = root_element(start)
    return root in _SUITES if root else path.lower().endswith((".xml", ".xml.gz"))


def read_junit(file: BufferedIOBase) -> JUnitReport:
    """Read a report as far as it is well-formed. One that declares an entity is not read."""
    reader, parser = _Reader(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.buffer_text = reader.text, True
    parser.EntityDeclHandler = _refuse_entity
    has_ended = False
    try:
        while block := file.read1(_LONGEST_TEXT):
            parser.Parse(block)
        has_ended = True
        parser.Parse(b"", True)
    except (expat.ExpatError, EOFError) as error:  # the second is gzip's
        is_cut = has_ended or isinstance(error, EOFError)
        problem = "it is cut short" if is_cut else f"it is not valid XML ({error})"
        reader.report.problem = f"{problem}, so only the tests before that are counted"
    except (_Stop, LookupError, ValueError) as error:  # or an encoding that expat lacks
        reader.report.problem = f"it was not read: {error}"
    while reader.suites:
        reader.end_suite(is_whole=False)
    return reader.report


def _refuse_entity(name: str, *_: object) -> None:
    raise _Stop(f"it declares the entity {name}, and entities are not expanded")


class _Reader:
    """Turns the parser's events into a report."""

    def __init__(self) -> None:
        self.report = JUnitReport()
        self.suites: list[_Suite] = []
        self._case: tuple[str, _Case] | None = None
        self._failure: Mapping[str, str] | None = None  # the attributes of the one that is open
        self._text = ""
        self._in_output = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "testcase" and self.suites:
            self._case = self._new_case(attributes)
        elif tag in _SUITES:
            self.suites.append(_Suite(attributes.get("name", ""), attributes.get("tests", "")))
            self.report.started = self.report.started or _time(attributes.get("timestamp", ""))
            self.report.timestamp = self.report.timestamp or attributes.get("timestamp", "")
        elif tag == "property":
            self._remark(f"{attributes.get('name')}={attributes.get('value')}")
        elif self._case and tag == "skipped":
            self._case[1].is_skipped = True
        elif self._case and tag in (*_FAILURES, *_OTHER_TRIES):
            self._failure, self._text = attributes, ""
        self._in_output = tag in ("system-out", "system-err")

    def text(self, text: str) -> None:
        if self._failure is not None and not self._in_output:
            self._text = (self._text + text)[-_LONGEST_TEXT:]

    def end(self, tag: str) -> None:
        if tag in _SUITES:
            self.end_suite(is_whole=True)
        elif self._case and tag == "testcase":
            self.suites[-1].cases[self._case[0]].append(self._case[1])
            self._case = None
        elif self._case and self._failure is not None and tag in (*_FAILURES, *_OTHER_TRIES):
            case, message = self._case[1], self._failure.get("message", "")
            crash = _crash(self._failure.get("type"), message[:_LONGEST_TEXT], self._text)
            self._remark(self._text)
            if tag in _OTHER_TRIES:
                case.other_tries.append(Try(True, crash))
            elif not case.crash:
                is_teardown = message.startswith("failed on teardown")
                case.crash, case.ending = crash, "teardown" if is_teardown else tag
            self._failure = None

    def end_suite(self, is_whole: bool) -> None:
        suite = self.suites.pop()
        # pytest lists a try that was rerun as if it had passed, but leaves it out of its total.
        listed = sum(map(len, suite.cases.values()))
        is_miscounted = suite.declared.isdecimal() and listed != float(suite.declared)
        has_reruns = is_miscounted or not is_whole
        for test, cases in suite.cases.items():
            if tries := list(_tries(cases, has_reruns)):
                self.report.tries[test] += tries

    def _remark(self, text: str) -> None:
        if len(self.report.remarks) < _MOST_REMARKS:
            self.report.remarks += (text[:_REMARK_LENGTH], text[_REMARK_LENGTH:][-_REMARK_LENGTH:])

    def _new_case(self, attributes: Mapping[str, str]) -> tuple[str, _Case]:
        owner, name = attributes.get("classname", self.suites[-1].name), attributes.get("name", "")
        # unittest's runners list a subtest only when it fails, so it counts as its test.
        subtest = _SUBTEST.fullmatch(name) if " " in name else None
        test = subtest[1] if subtest else name
        if owner:
            test = f"{owner}::{test}"
        else:
            fixture = _FIXTURE.fullmatch(name)
            self.report.scopes[test] = fixture[1] if fixture else name
        return test, _Case(bool(subtest), attributes.get("status") in _NOT_RUN)


def _tries(cases: list[_Case], has_reruns: bool) -> Iterator[Try]:
    """Yield the tries that one test's elements in a suite stand for."""
    previous = None
    for case in cases:
        yield from case.other_tries
        is_same_try = previous and (
            (case.is_subtest and previous.is_subtest and previous.crash)
            or (case.ending == "teardown" and previous.ending == "failure")
        )
        if is_same_try:
            previous = previous if case.is_subtest else case
            continue
        if case.crash:
            yield Try(True, case.crash)
        elif not case.is_skipped:
            yield Try(has_reruns and case is not cases[-1])
        previous = case


@lru_cache(maxsize=256)  # most failures repeat exactly
def _crash(name: str | None, message: str, text: str) -> Crash:
    """Return the failure in an element's text, or else the one that its attributes name."""
    printed = next(iter(read_text(text)), None)
    if printed and (printed.python_stack or printed.native_stack):
        return printed
    phase = _PYTEST_PHASE.fullmatch(message)
    message = (phase[2] if phase else message or text).strip()
    first, *rest = message.splitlines() or [""]
    if first.startswith("assert "):
        name = name or "AssertionError"
    elif (named := exception_line(first, name)) and name in (None, named.type):
        name, message = named.type, "\n".join([named.message or "", *rest]).strip()
    return Crash(Kind.EXCEPTION, name, message or None)


def _time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
