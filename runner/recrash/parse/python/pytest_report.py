"""pytest's failure sections, in each --tb style, and its summary lines."""

from collections.abc import Iterator
from dataclasses import replace

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding, next_text
from recrash.parse.python.frames import python_frame
from recrash.parse.python.messages import exception_line
from recrash.parse.python.tracebacks import chained

_TITLE = regex(r"_{3,}+ (.{1,300}?) _{3,}+$")
_BANNER = regex(r"={3,}+ .{1,200}? ={3,}+$")
_CAPTURED = regex(r"-{3,}+ Captured [\w ]++-++$|={3,}+ warnings summary ")
_TIMEOUT = regex(r"\+{3,}+ Timeout \++$|[^+]{1,300}+\+{3,}+ Timeout \++$")
_WARNS_OF_AN_EXCEPTION = tuple(
    f"warnings.warn(pytest.Pytest{kind}ExceptionWarning"
    for kind in ("UnhandledThread", "Unraisable")
)
_ERROR_LINE = regex(r"E(?: ++|$)")
_LOCATION = regex(r"(\S.{0,400}?\.pyx?):(\d{1,9}+):(?: ([\w.]++))?$")
_DEFINITION = regex(r"(?:async )?def (\w++)\(")
_SUMMARY = regex(r"(?:FAILED|ERROR) (\S+?\.py)(?:::([\w:]++))?(?:\[.{0,300}?\])?(?: - (.*))?$")


def pytest_failures(lines: Lines) -> Iterator[Finding]:
    """Yield each test's failure. None of them ended the process, so the first one leads."""
    found = list(chained(lines, _sections(lines))) or list(_summaries(lines))
    for index, finding in enumerate(found):
        yield replace(finding, weight=min(finding.weight, Weight.ASIDE)) if index else finding


def _sections(lines: Lines) -> Iterator[Finding]:
    end = 0
    for number, text in holding(lines, "E "):
        if number < end or not _ERROR_LINE.match(text):
            continue
        start = _section_start(lines, number, end)
        end = number
        while end < len(lines) and _ERROR_LINE.match(lines[end].strip()):
            end += 1
        errors = [line.strip()[1:] for line in lines[number:end]]
        at, after = next_text(lines, end)
        location = _LOCATION.match(after)
        end = at + 1 if location else end
        if crash := _raised(errors, location[3] if location else None):
            frames = (*crash.python_stack, *_frames(lines[start:end]))
            if frames or text.startswith("E  "):
                crash = replace(crash, python_stack=frames)
                yield Finding(Role.EXCEPTION, start, end, crash)


def _section_start(lines: Lines, number: int, earliest: int) -> int:
    for at in range(number - 1, earliest - 1, -1):
        text = lines[at].strip()
        if _TITLE.match(text):
            return at
        if _BANNER.match(text) or text.startswith(("The above exception", "During handling")):
            return at + 1
    return earliest


def _raised(errors: list[str], named: str | None) -> Crash | None:
    frames: list[PythonFrame] = []  # a syntax error says where it is
    for index, line in enumerate(errors):
        text = line.strip()
        raised = exception_line(text, named) or (
            None if index else exception_line(text, any_name=True)
        )
        if text.startswith("assert ") and not index:
            raised = Crash(Kind.EXCEPTION, "AssertionError", text)
        if raised:
            margin = len(line) - len(line.lstrip())
            rest = (
                later[margin:] if later[:margin].isspace() else later
                for later in errors[index + 1 :]
            )
            message = "\n".join([raised.message or "", *rest]).strip()
            return replace(raised, message=message or None, python_stack=tuple(frames))
        if frame := python_frame(text):
            frames.insert(0, frame)
    return Crash(Kind.EXCEPTION, named, errors[0].strip()) if named else None


def _frames(lines: Lines) -> list[PythonFrame]:
    """Return the frames of a failure's section, innermost first.

    In the long style a frame is its function's source, and then its file and line.
    """
    frames: list[PythonFrame] = []
    function: str | None = None
    for line in lines:
        text = line.strip()
        if definition := _DEFINITION.match(text):
            function = function or definition[1]
        elif location := _LOCATION.match(text):
            frames.insert(0, PythonFrame(function, location[1], int(location[2])))
            function = None
        elif text.startswith("_ _ _"):
            function = None
        elif frame := python_frame(text):
            frames.insert(0, frame)
    return [PythonFrame(function), *frames] if function else frames


def _summaries(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, "FAILED ", "ERROR "):
        if found := _SUMMARY.match(text):
            said = found[3] or ""
            crash = _raised([said], None) or Crash(Kind.EXCEPTION, message=said or None)
            test = PythonFrame(found[2].rpartition(":")[2] if found[2] else None, found[1])
            crash = replace(crash, python_stack=(test,))
            yield Finding(Role.EXCEPTION, number, number + 1, crash, Weight.HINT)


def captured_spans(lines: Lines) -> Iterator[range]:
    """Yield the ranges of lines that repeat what tests printed, logged or warned of."""
    start = None
    for number, text in holding(lines, "- Captured ", "___ ", "=== "):
        begins = _CAPTURED.match(text)
        if start is not None and (begins or _TITLE.match(text) or _BANNER.match(text)):
            yield range(start, number)
            start = None
        start = number if begins else start
    if start is not None:
        yield range(start, len(lines))
    yield from _late_warnings(lines)


def _late_warnings(lines: Lines) -> Iterator[range]:
    """Yield the lines of each thread's exception that pytest prints below its summary."""
    start = None
    for number, text in holding(lines, "Traceback (most", "=== ", *_WARNS_OF_AN_EXCEPTION):
        if text.startswith("Traceback (most"):
            start = number if start is None else start
        elif _BANNER.match(text) or text.startswith(_WARNS_OF_AN_EXCEPTION):
            if start is not None and not _BANNER.match(text):
                yield range(start, number)
            start = None


def timeout_dumps(lines: Lines) -> Iterator[Finding]:
    """Yield the main thread's stack that pytest-timeout prints before it ends the process."""
    banners = [n for n, text in holding(lines, "+ Timeout +") if _TIMEOUT.match(text)]
    for start, end in zip(banners[::2], banners[1::2], strict=False):
        frames: list[PythonFrame] = []
        in_main = False
        for text in map(str.strip, lines[start:end]):
            if "~ Stack of " in text:
                in_main = " MainThread " in text
            elif in_main and (frame := python_frame(text)):
                frames.insert(0, frame)
        if frames:  # otherwise the test itself fails, by a signal
            crash = Crash(Kind.TIMEOUT, message="stopped by pytest-timeout")
            yield Finding(Role.EXCEPTION, start, end + 1, replace(crash, python_stack=(*frames,)))
