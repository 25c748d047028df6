"""Classified logs, in each format."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.commands import as_argument, store_command
from recrash.model.crash import Crash, PythonFrame
from recrash.model.logs import Classification, LogResult, Sighting
from recrash.model.text import counted, one_line, printable
from recrash.workspace.paths import short_path

_MOST_FRAMES = 8
_MOST_OTHERS = 10
_HEADERS = ("signature", "logs", "title", "files")
_NO_FAILURE = "no failure found"
_UNREAD = "no failure could be read"

_Fact = tuple[str, str]


def render_logs(result: Classification, format: str, why: bool = False) -> str:
    if format == "json":
        from recrash.report.document import render_json  # a table starts sooner without it

        return render_json(result)
    if format == "junit":
        return _junit(result, why)
    render = {"table": _table, "markdown": _markdown}[format]
    if not any(log.junit for log in result.logs):
        return render(result, why)
    others = _without_junit(result)
    parts = [render(others, why)] if others.logs else []
    return "\n\n".join([*parts, _tests(result, format == "markdown", why)])


def _without_junit(result: Classification) -> Classification:
    logs = tuple(log for log in result.logs if not log.junit)
    kept = {log.path for log in logs}
    groups = (replace(g, paths=tuple(p for p in g.paths if p in kept)) for g in result.groups)
    return replace(result, logs=logs, groups=tuple(group for group in groups if group.paths))


def _tests(result: Classification, as_markdown: bool, why: bool) -> str:
    """Render the tests of the JUnit reports, and with `why` each report's first failure."""
    from recrash.report.ci_reports import next_step_for_tests, remarks_on_tests, tables_of_tests
    from recrash.report.table import plain_table

    reports = tuple(log for log in result.logs if log.junit)
    in_full = [_in_full(log, why) for log in reports if log.crash and why]
    notes = dict.fromkeys(
        one_line(f"{log.signature.id} {name}: {text}", 600)
        for log in reports
        if log.signature and log.crash
        for name, text in (*_notes(log.crash), *(("seen", _sighting(s)) for s in log.seen or ()))
    )
    remarks = [*remarks_on_tests(result), *notes]
    if as_markdown:
        from recrash.report import markup

        tables = [markup.table(*table) for table in tables_of_tests(result)]
        parts = [*tables, *map(markup.escape, remarks), *map(markup.code_block, in_full)]
    else:
        tables = [plain_table(*table, width=300) for table in tables_of_tests(result)]
        parts = [*tables, "\n".join(remarks), *in_full, next_step_for_tests(result)]
    return printable("\n\n".join(filter(None, parts)))


def _table(result: Classification, why: bool) -> str:
    if len(result.logs) == 1:
        parts = [_in_full(result.logs[0], why)]
    else:
        from recrash.report.table import plain_table

        parts = [plain_table(_HEADERS, list(_group_rows(result)))]
        if why:
            parts += [_in_full(log, why) for log in result.logs if log.crash]
        else:
            parts.append("\n".join(_remarks(result)))
    return "\n\n".join(filter(None, (*parts, printable(_next_step(result)))))


def _next_step(result: Classification) -> str:
    """Return the next step for the commonest failure."""
    if not result.groups:
        return ""
    log = next(log for log in result.logs if log.path == result.groups[0].paths[0])
    path = as_argument(one_line(log.path, 500))
    if log.core:
        return f"Next: give the program to `{store_command('run')}`, to see how often it dies so."
    if not os.path.isfile(log.path):
        init = store_command("init")
        return f"Next: save it to a file, and give that to `{init}`, which makes a repro."
    explain = store_command("explain", "--like", path)
    step = store_command("show", result.groups[0].id) if log.seen else store_command("init", path)
    return f"If you have the program that failed: {explain} TARGET\nNext: {step}"


def _group_rows(result: Classification) -> Iterator[Sequence[str]]:
    groups = [(group.id, group.title, group.paths) for group in result.groups]
    for title, has_signs in ((_UNREAD, True), (_NO_FAILURE, False)):
        paths = tuple(
            each.path for each in result.logs if not each.crash and bool(each.unread) is has_signs
        )
        groups += [("-", title, paths)] if paths else []
    for id, title, paths in groups:
        yield (id, str(len(paths)), title, paths[0])
        yield from (("", "", "", path) for path in paths[1:])


def _remarks(result: Classification) -> Iterator[str]:
    """Return the remarks on the logs, with each remark on a signature given only once."""
    remarks: dict[str, None] = {}
    for log in result.logs:
        subject = log.signature.id if log.signature else log.path
        remarks |= {f"{subject} {name}: {text}": None for name, text in _doubts(log)}
        if log.signature and log.crash:
            facts = [*_notes(log.crash), *_relations(log)]
            remarks |= {f"{log.signature.id} {name}: {text}": None for name, text in facts}
            remarks |= {f"{log.path} {name}: {text}": None for name, text in _others(log)}
    return (one_line(remark, 600) for remark in remarks)


def _in_full(log: LogResult, why: bool) -> str:
    name = one_line("standard input" if log.path == "-" else log.path, 200)
    if not log.signature:
        lines = [f"{name}: {_UNREAD if log.unread else _NO_FAILURE}"]
        return printable("\n".join(lines + [f"  {label}: {text}" for label, text in _doubts(log)]))
    lines = [f"{name}: {log.signature.id} {log.signature.title}", ""]
    previous = None
    for label, text in _facts(log, why):
        lines.append(f"  {'' if label == previous else label:<11} {one_line(text, 600)}")
        previous = label
    return printable("\n".join(lines))


def _facts(log: LogResult, why: bool) -> Iterator[_Fact]:
    crash = log.crash
    if not crash:
        return
    yield "kind", ", ".join(dict.fromkeys(filter(None, (crash.kind, crash.type, crash.signal))))
    yield from (("message", one_line(line, 200)) for line in _message_lines(crash))
    if crash.culprit:
        yield "culprit", crash.culprit
    yield from _stacks(crash)
    for label, linked in (("caused by", crash.cause), ("handling", crash.context)):
        yield from [(label, _summary(linked))] if linked else []
    yield from (("member", _summary(member)) for member in crash.members[:_MOST_OTHERS])
    yield from _notes(crash)
    yield from _doubts(log)
    yield from _relations(log)
    if log.seen == ():
        yield "seen", "never in this store"
    yield from _others(log)
    yield from (("why", f"{step.rule}: {step.result}") for step in log.steps if why)


def _message_lines(crash: Crash) -> list[str]:
    """Return the start and end of a long message. TensorFlow puts its point at the end."""
    lines = [line for line in (crash.message or "").splitlines() if line.strip()]
    return lines if len(lines) <= 5 else [*lines[:2], "…", *lines[-2:]]


def _stacks(crash: Crash) -> Iterator[_Fact]:
    native = [
        f"{one_line(frame.function or '?', 100)}" + (f" ({frame.module})" if frame.module else "")
        for frame in crash.native_stack
    ]
    python = [f"{frame.function or '?'} ({_place(frame)})" for frame in crash.python_stack]
    for label, frames in (("native", native), ("python", python)):
        name = (crash.culprit or "").rpartition("::")[2]
        culprit = next((n for n, frame in enumerate(frames) if name and name in frame), 0)
        start = max(culprit - 3, 0) if culprit >= _MOST_FRAMES - 1 else 0
        yield from [(label, f"… {counted(start, 'frame')}")] if start else []
        yield from ((label, frame) for frame in frames[start : start + _MOST_FRAMES])
        rest = len(frames) - start - _MOST_FRAMES
        yield from [(label, f"… {rest} more")] if rest > 0 else []


def _place(frame: PythonFrame) -> str:
    file = short_path(frame.file or "?")
    return f"{file}:{frame.line}" if frame.line else file


def _summary(crash: Crash) -> str:
    return one_line(": ".join(filter(None, (crash.type, crash.message))), 160)


def _notes(crash: Crash) -> Iterator[_Fact]:
    return (("note", note) for note in crash.notes)


def _doubts(log: LogResult) -> Iterator[_Fact]:
    if log.weak:
        yield "weak", "the log says so little that other bugs get this signature too"
    if log.unread:
        yield "but this looks like one", log.unread
    if log.crash and "\ufffd" in (log.crash.message or ""):
        yield "encoding", "\ufffd stands for a byte that is not Unicode. Save the log as UTF-8."
    if log.junit and log.junit.problem:
        yield "read", log.junit.problem
    if log.partial:
        yield "read", "only its end, and the text around each kind of line that marks a failure"


def _relations(log: LogResult) -> Iterator[_Fact]:
    for other in log.similar:
        where = ", ".join([*other.paths[:3], *(f"repro {each.label}" for each in other.seen[:3])])
        yield "similar to", f"{other.id} {other.title} (in {where})"
    yield from (("seen", _sighting(each)) for each in log.seen or ())


def _sighting(seen: Sighting) -> str:
    day = time.strftime("%Y-%m-%d", time.localtime(seen.time))
    return (
        f"in repro {seen.label}: {counted(seen.count, 'attempt')}, last in run {seen.run} on {day}"
    )


def _others(log: LogResult) -> Iterator[_Fact]:
    for other in log.others[:_MOST_OTHERS]:
        yield "also holds", f"{other.signature.id} {other.signature.title}"
    if rest := log.others[_MOST_OTHERS:]:
        yield "also holds", f"… {len(rest)} more, which --format json lists"


def _markdown(result: Classification, why: bool) -> str:
    from recrash.report import markup

    details = (markup.code_block(_in_full(log, why)) for log in result.logs if log.crash)
    return "\n\n".join([markup.table(_HEADERS, list(_group_rows(result))), *details])


def _junit(result: Classification, why: bool) -> str:
    from xml.etree import ElementTree as xml

    failures = sum(bool(log.crash) for log in result.logs)
    totals = {"tests": str(len(result.logs)), "failures": str(failures), "errors": "0"}
    root = xml.Element("testsuites", totals)
    suite = xml.SubElement(root, "testsuite", totals, name="recrash classify")
    for log in result.logs:
        case = xml.SubElement(suite, "testcase", classname="classify", name=printable(log.path))
        if log.signature and log.crash:
            message = printable(f"{log.signature.id} {log.signature.title}")
            kind = printable(log.crash.type or log.crash.kind)
            xml.SubElement(case, "failure", message=message, type=kind).text = _in_full(log, why)
    xml.indent(root)
    document: bytes = xml.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
