"""The last lines of pytest and unittest, which say whether any test ran."""

import re
from dataclasses import dataclass

from recrash.model.patterns import regex
from recrash.parse.clean.damage import printed_lines

_TAIL = 16 << 10
_LINES_AFTER = 12  # warnings at exit, and what a wrapper such as make or tox adds
_PYTEST = regex(r"=*+ ?(no tests ran|\d++ \w[\w ,]{0,200}?) in [\d.]++ ?s(?:econds)?[ ():\d=]*+")
_UNITTEST = regex(r"^Ran (\d++) tests? in [\d.]++s\n\n((?:OK|FAILED|NO TESTS RAN).*)", re.M)
_PYTEST_REFUSAL = regex(
    r"^ERROR: ((?:file (?:or directory )?|module or package )?not found: .*|Wrong expression .*)"
    r"|^\S++: error: (.*)",
    re.M,
)
_UNITTEST_REFUSAL = regex(
    r"^ERROR: \S++ \(unittest\.loader\._FailedTest.*\n-++\nAttributeError: (.*)", re.M
)
_NOT_RESULTS = ("skipped", "deselected", "warning", "warnings", "xfailed")


@dataclass(frozen=True)
class TestSummary:
    ran: bool  # some test passed or failed, or could not be imported
    skipped: bool


def summary_of_tests(text: str) -> TestSummary | None:
    """Return whether tests ran or were skipped, or None if the text does not end a test run."""
    if " in " not in text[-_TAIL:]:  # as in `3 passed in 1s` and `Ran 3 tests in 1s`
        return None
    lines = printed_lines(text[-_TAIL:].rstrip())[-_LINES_AFTER:]
    for line in reversed(lines):
        if found := _PYTEST.fullmatch(line.strip()):
            words = set(re.findall(r"\d++ (\w++)", found[1]))
            return TestSummary(not words <= {*_NOT_RESULTS}, bool(words & {"skipped", "xfailed"}))
    if found := _UNITTEST.search("\n".join(lines)):
        skipped = sum(map(int, re.findall(r"(?:skipped|\bexpected failures)=(\d++)", found[2])))
        # A skipped class counts once however many tests it has, and not among those that ran.
        passed = int(found[1]) and skipped != int(found[1])
        return TestSummary(bool(passed) or found[2].startswith("FAILED"), bool(skipped))
    return None


def refusal_to_test(text: str, exit_code: int | None) -> str | None:
    """Return a test runner's complaint about its arguments, or None."""
    if exit_code != 4 and "_FailedTest" not in text[-_TAIL:]:
        return None
    tail = "\n".join(printed_lines(text[-_TAIL:]))
    if exit_code == 4 and "ERROR: " in tail and (found := _PYTEST_REFUSAL.search(tail)):
        return found[1] or found[2]
    found = _UNITTEST_REFUSAL.search(tail)
    return found[1] if found else None
