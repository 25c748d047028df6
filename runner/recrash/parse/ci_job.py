"""Reads a CI job's log or JUnit report: which tests failed, after what, and on which machine."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from io import BufferedIOBase
from itertools import pairwise

from recrash.model.ci_job import CiJob, FailedTest
from recrash.model.crash import Crash
from recrash.model.errors import BadInput
from recrash.model.patterns import regex
from recrash.parse.clean.damage import printed_lines, short_lines
from recrash.parse.clean.sift import sift
from recrash.parse.files import opened, whole_text_of
from recrash.parse.formats import MARKERS, read_text
from recrash.parse.issue.failure import read_report
from recrash.parse.junit import is_junit, read_junit

_MOST_FAILED = 20  # tests that are read in full
_LONGEST_SECTION = 2000  # lines
_NODE = r"(?P<test>[^\s:]++::[^\s\[]++(?:\[.*?\](?= |$))?)"
_RESULT = r"(?P<result>PASSED|FAILED|ERROR|RERUN|XFAIL|XPASS)"
_UNITTEST = r"(?P<method>\w++) \((?P<owner>[\w.]++)\)"
# The lines that say what has run, in the order in which it did.
_PROGRESS = (
    regex(rf"\[(?P<worker>gw\d++)\] (?:\[ *+\d++%\] )?{_RESULT} {_NODE}"),
    regex(rf"{_NODE} (?:<- \S++ )?{_RESULT}"),
    regex(r"(?P<test>[^\s:]+\.py) [.sxXFER]++(?: ++\[|$)"),
    regex(rf"{_UNITTEST}(?: \.\.\. (?!skipped)|$)"),
)
_SUMMARY = (regex(rf"(?:FAILED|ERROR) {_NODE}"), regex(rf"(?:FAIL|ERROR): {_UNITTEST}"))
_SESSION = regex(r"=++ test session starts =++")
_SECTION = regex(r"_++ (?:ERROR at \w++ of )?(.+?) _++$|(?:FAIL|ERROR): \w++ \(.*|={20,}+.*")
_HASH_SEED = regex(r"""PYTHONHASHSEED["']?[=:] ?["']?(\d{1,10})\b""")
_SEED_OPTIONS = (
    ("--randomly-seed={}", regex(r"randomly[-_]seed[=:] ?(\d{1,20})")),
    ("--random-order-seed={}", regex(r"random[-_]order[-_]seed[=:] ?(?:default:)?(\w{1,40})")),
    ("--hypothesis-seed={}", regex(r"hypothesis[-_]seed[=:] ?(\d{1,80})")),
    ("--shuffle={}", regex(r"Us(?:ing|ed) shuffle seed: (\d{1,20})")),
)
_PLATFORM = regex(r"(?:platform|\[gw\d++\]) (\w++) -- Python (\d\.\d++\.\w++)(.*)")
_PYTHON_FOLDER = regex(r"[/\\][Pp]ython[/\\]?(3\.\d++(?:\.\d++)?)[/\\]")
_VERSION = regex(r"([A-Za-z][\w-]*?)-(\d[\w.]*+)")
_WORKERS = regex(r"(?m)^(\d++) workers \[")
_STAMP = regex(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d++)?(?:Z|[+-]\d\d:\d\d)?")
_A_FAILURE = regex(r"FAIL|ERROR|\.py [.sxX]*+[FE]")
_STAMP_WITHIN = 120  # characters of a line's start


def read_job(path: str) -> CiJob:
    """Read a CI job's log or JUnit report. Raises BadInput if it shows no failure."""
    with opened(path) as (file, start):
        if is_junit(path, start):
            return _from_junit(file, path)
        text = whole_text_of(file, path)
    crashes = read_report(sift([text], MARKERS)).crashes
    job = _from_log(path, short_lines(printed_lines(text)), next(iter(crashes), None))
    if not (job.crash or job.failed):
        raise BadInput("no failure was found in this log", "Paste the whole error.", path)
    return replace(job, time=_time_of_failure(text.split("\n"), job))


def _from_junit(file: BufferedIOBase, path: str) -> CiJob:
    report = read_junit(file)
    tests = list(report.tries)
    failed: list[FailedTest] = []
    for number, (test, tries) in enumerate(report.tries.items()):
        if any(each.failed for each in tries) and len(failed) < _MOST_FAILED:
            crash = next((each.crash for each in tries if each.crash), None)
            failed.append(FailedTest(test, crash, tuple(tests[:number])))
    if not failed:
        cure = "Give the report of a run that failed. `recrash classify FOLDER` finds those."
        raise BadInput(report.problem or "no test failed in this report", cure, path)
    time = _time(report.timestamp)
    job = CiJob(path, failed[0].crash, tuple(failed), True, time=time, problem=report.problem)
    return _with_settings(job, "\n".join(report.remarks))


def _from_log(path: str, lines: list[str], crash: Crash | None) -> CiJob:
    """Read the first test session of a log in which a test failed.

    A job may run several sessions, as tox does.
    """
    starts = [n for n, line in enumerate(lines) if _SESSION.match(line)]
    for start, end in pairwise([0, *starts[1:], len(lines)]):
        if failed := tuple(_failed_tests(lines[start:end])):
            job = _with_settings(CiJob(path, crash, failed), "\n".join(lines[start:end]))
            # A wrapper prints the hash seed ahead of the session that it is for.
            header = next((n for n in starts if n >= start), end)
            seeds = _HASH_SEED.findall("\n".join(lines[:header]))
            return replace(job, hash_seed=_hash_seed(seeds[-1])) if seeds else job
    return _with_settings(CiJob(path, crash), "\n".join(lines))


def _failed_tests(lines: Sequence[str]) -> Iterator[FailedTest]:
    by_worker: dict[str | None, dict[str, None]] = defaultdict(dict)
    failed: dict[str, None] = {}
    for line in map(str.strip, lines):
        if found := next(filter(None, (pattern.match(line) for pattern in _PROGRESS)), None):
            by_worker[found.groupdict().get("worker")][_name(found)] = None
            if found.groupdict().get("result") in ("FAILED", "ERROR", "RERUN"):
                failed[_name(found)] = None
        elif found := next(filter(None, (pattern.match(line) for pattern in _SUMMARY)), None):
            failed[_name(found)] = None
    for test in list(failed)[:_MOST_FAILED]:
        names = (test, test.partition("::")[0])
        orders = ((list(ran), name) for name in names for ran in by_worker.values() if name in ran)
        before = next((order[: order.index(name) + (name != test)] for order, name in orders), [])
        yield FailedTest(test, _crash_of(test, lines), tuple(before))


def _name(found: re.Match[str]) -> str:
    if "method" not in found.groupdict():
        file, separator, name = found["test"].partition("::")
        return file.replace("\\", "/") + separator + name
    # From Python 3.11, the brackets hold the method too.
    return f"{found['owner'].removesuffix('.' + found['method'])}.{found['method']}"


def _crash_of(test: str, lines: Sequence[str]) -> Crash | None:
    """Return the failure under the heading that the runner gave this test."""
    headings = [(n, found) for n, line in enumerate(lines) if (found := _SECTION.match(line))]
    headings = [(n, found) for n, found in headings if (found[1] or "x").strip("_ ")]
    title = test.partition("::")[2].replace("::", ".")
    for (start, heading), (end, _) in pairwise([*headings, (len(lines), None)]):
        assert heading
        of_unittest = _SUMMARY[1].match(heading[0])
        if heading[1] == title or (of_unittest and _name(of_unittest) == test):
            section = lines[start : min(end, start + _LONGEST_SECTION)]
            return next(iter(read_text("\n".join(section))), None)
    return None


def _with_settings(job: CiJob, text: str) -> CiJob:
    platform, folder = _PLATFORM.search(text), _PYTHON_FOLDER.search(text)
    plugins = re.search(r"(?m)^plugins: (.*)", text)
    packages = dict(_VERSION.findall(platform[3].partition(" -- ")[0])) if platform else {}
    hash_seed, workers = _HASH_SEED.search(text), _WORKERS.search(text)
    options = (
        form.format(found[1]) for form, seed in _SEED_OPTIONS if (found := seed.search(text))
    )
    return replace(
        job,
        hash_seed=_hash_seed(hash_seed[1]) if hash_seed else None,
        seed_options=tuple(options),
        python=platform[2] if platform else folder[1] if folder else None,
        system=platform[1] if platform else None,
        packages=packages | dict(_VERSION.findall(plugins[1]) if plugins else ()),
        workers=int(workers[1]) if workers else None,
    )


def _hash_seed(digits: str) -> int | None:
    return int(digits) if int(digits) < 2**32 else None


def _time_of_failure(lines: Sequence[str], job: CiJob) -> datetime | None:
    """Return the time on the line that first reports the failure, or else the log's last time."""
    name = job.failed[0].name if job.failed else None
    marks = (name.partition("::")[0], name) if name else ()
    reporting = (
        line
        for mark in reversed(marks)
        for line in lines
        if mark in line and _A_FAILURE.search(line)
    )
    stamps = (_STAMP.search(line, 0, _STAMP_WITHIN) for line in (*reporting, *reversed(lines)))
    # Within a line's own text, a date is the program's data.
    at_start = (s[0] for s in stamps if s and s.string[: s.start()][-1:] in ("", "\t", "["))
    return _time(next(at_start, ""))


def _time(text: str) -> datetime | None:
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if 1971 < moment.year < 2200 else None
    return None
