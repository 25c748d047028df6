"""A run as a table for the terminal, with what needs saying under it."""

from collections.abc import Iterator, Sequence

from recrash.model.crash import RERUN
from recrash.model.repro import Verdict
from recrash.model.results import Grid, Reproduction, ReproResult, RunResult, SignatureResult
from recrash.model.text import counted, first_few, one_line, printable
from recrash.report.ranks import hang_summary
from recrash.report.results import results_text

HEADERS = ("repro", "verdict", "failed", "rate (95%)", "expected", "change", "signature")
_MOST_DIFFERENCES = 12
_MOST_TESTS = 40  # of each verdict


def render_table(run: RunResult) -> str:
    headers, rows = table_rows(run)
    parts = [*_hung_ranks(run), plain_table(headers, rows)]
    parts += [plain_table(*test_rows(repro), width=300) for repro in run.repros if repro.tests]
    for grid in run.grids:
        parts.append("\n".join(filter(None, (plain_table(*grid_rows(grid, run)), grid.summary))))
    parts.append("\n".join(line for repro in run.repros for line in _remark_lines(repro)))
    parts.append(run.next_step or "")
    return printable("\n\n".join(filter(None, parts)))


def _hung_ranks(run: RunResult) -> Iterator[str]:
    """Yield the ranks in the first hang of each repro."""
    for repro in run.repros:
        summaries = (hang_summary(signature.crash) for signature in repro.signatures)
        if summary := next(filter(None, summaries), None):
            yield f"{one_line(repro.label)} hung:\n{summary}"


def plain_table(headers: Sequence[str], rows: Sequence[Sequence[object]], width: int = 120) -> str:
    from tabulate import tabulate

    cells = [[one_line(str(cell), width) for cell in row] for row in (headers, *rows)]
    return tabulate(cells, tablefmt="plain", disable_numparse=True)


def table_rows(run: RunResult) -> tuple[list[str], list[list[str]]]:
    """Return the headers and rows, without the columns that would be empty."""
    rows = [row for repro in run.repros for row in _rows(repro)]
    used = [index for index in range(len(HEADERS)) if index < 4 or any(r[index] for r in rows)]
    return [HEADERS[index] for index in used], [[row[index] for index in used] for row in rows]


def test_rows(repro: ReproResult) -> tuple[list[str], list[list[str]]]:
    """Return the headers and rows of the flaky tests, and then of those that always failed."""
    rows = []
    for verdict in (Verdict.FLAKY, Verdict.FAILING):
        tests = [test for test in repro.tests if test.verdict == verdict]
        for test in tests[:_MOST_TESTS]:
            first, *others = (
                _with_phase(each, len(test.signatures) > 1) for each in test.signatures
            )
            failed = f"{test.failures}/{test.attempts}"
            rows.append([test.id, verdict, failed, str(test.rate), test.change or "", first])
            rows += [["", "", "", "", "", other] for other in others]
        if more := len(tests[_MOST_TESTS:]):
            rows.append([f"and {more} more, which `--format json` lists", verdict, *[""] * 4])
    headers = [f"test of {repro.label}", "verdict", "failed", "rate (95%)", "change", "signature"]
    used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    return [headers[index] for index in used], [[row[index] for index in used] for row in rows]


def _with_phase(signature: SignatureResult, with_count: bool) -> str:
    phase = "" if signature.phase == "call" else f", during {signature.phase}"
    return _named(signature) + phase + (f" ({signature.count})" if with_count else "")


def grid_rows(grid: Grid, run: RunResult) -> tuple[list[str], list[list[str]]]:
    results = [run.repros[index] for row in grid.cells for index in row if index is not None]
    several = len({signature.id for repro in results for signature in repro.signatures}) > 1

    def cell(index: int | None) -> str:
        if index is None:
            return "-"
        repro = run.repros[index]
        ids = [signature.id for signature in repro.signatures] if several else []
        return " ".join(filter(None, (repro.verdict, _failed(repro), *ids)))

    headers = [grid.name, *(f"{grid.column_axis}={column}" for column in grid.columns)]
    return headers, [
        [", ".join(map("=".join, zip(grid.row_axes, row, strict=True))), *map(cell, cells)]
        for row, cells in zip(grid.rows, grid.cells, strict=True)
    ]


def remarks(repro: ReproResult) -> Iterator[str]:
    """Yield what must be said of a repro but has no column in the table."""
    if repro.reason:
        yield f"{repro.verdict}: {repro.reason}"
    elif not repro.as_expected and repro.reproduction:
        yield f"was expected {repro.expected}"
    if repro.change_summary:
        yield ": ".join(filter(None, (repro.change, repro.change_summary)))
    if repro.differences:
        first, rest = repro.differences[:_MOST_DIFFERENCES], repro.differences[_MOST_DIFFERENCES:]
        more = f"; and {len(rest)} more, which `--format json` lists" if rest else ""
        yield f"what else changed: {'; '.join(first)}{more}"
    if repro.results:
        yield results_text(repro.results)
    if rerun := [t.id for t in repro.tests if any(RERUN in s.crash.notes for s in t.signatures)]:
        yield f"a failure counts even though a plugin ran the test again: {first_few(rerun, 3)}"
    yield from repro.notes
    for signature in repro.signatures:
        if known := signature.acknowledgement:
            details = " ".join(filter(None, (known.note, known.link)))
            yield f"{signature.id} is acknowledged" + (f": {details}" if details else "")


def _remark_lines(repro: ReproResult) -> Iterator[str]:
    for remark in remarks(repro):
        yield f"{one_line(repro.label)}: " + remark.strip().replace("\n", "\n    ")


def _rows(repro: ReproResult) -> Iterator[list[str]]:
    shown = repro.signatures
    if repro.tests:  # an attempt is named after its first failure, which its test's row shows
        of_tests = {signature.title for test in repro.tests for signature in test.signatures}
        shown = tuple(signature for signature in shown if signature.title not in of_tests)
    several = len(shown) > (not repro.tests)
    only = _named(shown[0]) if shown else ""
    yield [
        repro.label,
        repro.verdict + (" (warm)" if repro.warm else ""),
        _failed(repro),
        str(repro.rate) if repro.attempts else "",
        expected_text(repro),
        repro.change or "",
        f"{counted(len(shown), 'other signature' if repro.tests else 'signature')}:"
        if several
        else only,
    ]
    for signature in shown if several else ():
        failed = f"{signature.count}/{repro.attempts}"
        yield ["", "", failed, str(signature.rate), "", "", _named(signature)]


def _named(signature: SignatureResult) -> str:
    return f"{signature.id} {signature.title}"


def _failed(repro: ReproResult) -> str:
    return f"{repro.failures}/{repro.attempts}" if repro.attempts else ""


def expected_text(repro: ReproResult) -> str:
    if repro.verdict in (Verdict.SKIPPED, Verdict.ERROR):
        return ""
    if repro.as_expected:
        return f"yes, {repro.reproduction}" if repro.reproduction else "yes"
    plain = repro.reproduction in (None, Reproduction.REPRODUCED)
    return "NO" if plain else f"NO, {repro.reproduction}"
