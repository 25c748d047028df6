"""What JUnit reports say of their tests, as tables and remarks."""

from collections.abc import Iterator, Sequence

from recrash.model.commands import store_command
from recrash.model.logs import Classification, ReportedTest, TestTrend
from recrash.model.text import counted, one_line

Table = tuple[Sequence[str], list[Sequence[str]]]

_MOST_TESTS = 40
_MOST_IN_A_GROUP = 5
_NO_REASON = "rerun, with no reason in the report"


def tables_of_tests(result: Classification) -> Iterator[Table]:
    """Yield a table of the tests that failed, and one of the signatures that several share."""
    if rows := [row for test in result.tests[:_MOST_TESTS] for row in _rows(test)]:
        yield ("test", "verdict", "failed", "rate (95%)", "signature"), rows
    rows = []
    for group in (group for group in result.test_groups[:_MOST_TESTS] if group.tests[1:]):
        rows.append((group.id, str(len(group.tests)), group.title, group.tests[0]))
        rows += [("", "", "", test) for test in group.tests[1:_MOST_IN_A_GROUP]]
        if rest := group.tests[_MOST_IN_A_GROUP:]:
            rows.append(("", "", "", f"… {len(rest):,} more"))
    if rows:
        yield ("signature", "tests", "title", "shared by"), rows


def _rows(test: ReportedTest) -> Iterator[Sequence[str]]:
    reasons = {f"{each.id} {each.title}": each.count for each in test.signatures}
    if unexplained := test.failures - sum(reasons.values()):
        reasons[_NO_REASON] = unexplained
    first, *others = (f"{text} ({n})" if len(reasons) > 1 else text for text, n in reasons.items())
    yield test.id, test.verdict, f"{test.failures}/{test.attempts}", str(test.rate), first
    yield from (("", "", "", "", other) for other in others)


def remarks_on_tests(result: Classification) -> Iterator[str]:
    files = {log.path: log.junit for log in result.logs if log.junit}
    if not files:
        return
    results = sum(file.tests for file in files.values())
    failed = counted(len(result.tests), "test") if result.tests else "No test"
    reports = counted(len(files), "report")
    if results:
        yield f"{failed} failed, of {counted(results, 'result')} in {reports}."
    else:
        yield f"No test's result was found in {reports}."
    if result.tests[_MOST_TESTS:]:
        yield f"The {_MOST_TESTS} that failed most are shown. --format json lists them all."
    for test in result.tests[:_MOST_TESTS]:
        name, since = one_line(test.id, 300), one_line(test.since or "", 300)
        if test.verdict is TestTrend.FIXED:
            yield f"{name} has passed in every run since {since}."
        elif test.verdict is TestTrend.BROKEN:
            yield f"{name} has failed in every run since {since}."
        elif test.verdict is TestTrend.UNDECIDED:
            yield f"{name} has failed since {since}: too few runs to tell broken from flaky."
    yield from (one_line(f"{path}: {f.problem}.", 600) for path, f in files.items() if f.problem)


def next_step_for_tests(result: Classification) -> str:
    """Return the next step for the flaky test that failed most, or else for one that broke."""
    for verdict, command in ((TestTrend.FLAKY, "explain"), (TestTrend.BROKEN, "bisect")):
        if test := next((test for test in result.tests if test.verdict is verdict), None):
            name = one_line(test.id, 300)
            return (
                f"Next: give the command that runs {name} to `{store_command(command)}`, after --."
            )
    return ""
