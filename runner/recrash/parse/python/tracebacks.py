"""Python tracebacks, as the interpreter, IPython and rich print them.

Indentation is used where it survived, and never needed.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.clean.sift import GAP
from recrash.parse.finding import Finding, Lines, Role, Weight, indent, next_text, text_before
from recrash.parse.python.frames import MODULE, python_frame
from recrash.parse.python.messages import exception_line, message_end

# A selection with the mouse often misses the first letter.
_HEADER = regex(r"(?:T|^)raceback \(most recent call last\)|^Traceback:?$")
_IPYTHON_HEADER = regex(r"-*+\s*+([A-Za-z_][\w.]*?) *Traceback \(most recent call last\)$")
_ARROW = regex(r"-{1,6}> ?(\d{1,9}+)\b")
_LISTING = regex(r"(?:-*+>|❱)? *+\d++(?: |$)|[\^~ ]++$|\.\.\.<|\(\.\.\.\)|\[Previous line")
_IGNORED = regex(r"Exception ignored |Original stack trace|Call stack:|^Stack \(most recent")
_RETRIED = regex(r"(?i)\b(?:warn(?:ing)?|info|debug)\b.*\b(?:retry|retrying|falling back)\b")
_ASIDE = regex(
    r"Exception in thread|--- Logging error|Error in (?:atexit|sys\.excepthook)|never retrieved"
)
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
_MOST_LINES_BETWEEN_FRAMES = 40
_LONGEST_CHAIN = 20


def tracebacks(lines: Lines) -> Iterator[Finding]:
    lines = [_unboxed(line) for line in lines]
    return chained(lines, _blocks(lines))


def _unboxed(line: str) -> str:
    if not line.startswith(("│", "╭", "╰")):
        return line
    return "  " + line.strip("│╭╮╰╯─ ")


def _blocks(lines: Lines) -> Iterator[Finding]:
    number = 0
    alone: Finding | None = None  # an exception's line with no frames above it
    while number < len(lines):
        text = lines[number].strip()
        if _HEADER.search(text) or (text != "in" and python_frame(text)):
            above = alone if alone and not any(lines[alone.end : number]) else None
            finding, number = _block(lines, number, above)
            is_taken = alone and finding and finding.start == alone.start
            yield from filter(None, (None if is_taken else alone, finding))
            alone = None
        elif (raised := exception_line(text.removeprefix("[ERROR] "))) and _stands_alone(
            raised, lines, number
        ):
            yield from filter(None, [alone])
            crash, end = _with_message(raised, lines, number)
            alone, number = Finding(Role.EXCEPTION, number, end, crash, Weight.HINT), end
        else:
            number += 1
    yield from filter(None, [alone])


def _stands_alone(raised: Crash, lines: Lines, number: int) -> bool:
    is_error = (raised.type or "").endswith(
        ("Error", "Exception", "error")
    ) and raised.message is not None
    is_python = not next_text(lines, number + 1, 1)[1].startswith("at ")
    return is_error and is_python and raised.type != "Error"


def _block(lines: Lines, start: int, above: Finding | None) -> tuple[Finding | None, int]:
    """Read the traceback that starts at this line, and return it with the line after its end.

    Streamlit, AWS Lambda and people print the exception `above` its frames.
    """
    has_header = bool(_HEADER.search(lines[start].strip()))
    titled = _IPYTHON_HEADER.match(lines[start].strip()[:200])
    frames, last = _frames(lines, start + has_header)
    at, raised = _ending(lines, max(last, start), titled[1] if titled else None)
    before = text_before(lines, start)
    in_vs_code = not has_header and "Exception has occurred: " in text_before(lines, start, 6)
    if raised:
        crash, end = _with_message(raised, lines, at)
    elif frames and above:
        crash = raised = above.crash
        start, end, before = above.start, last + 1, text_before(lines, above.start)
    elif (has_header or in_vs_code) and frames:  # cut off before the exception
        crash, end = Crash(Kind.EXCEPTION, titled[1] if titled else None), last + 1
    else:
        return None, max(last, start) + 1
    if _IGNORED.search(before) or (_RETRIED.search(before[:300]) and next_text(lines, end)[1]):
        return None, end
    if not has_header and crash.type not in _SYNTAX_ERRORS and "call first" in before:
        return None, last + 1  # a dump of a thread, which another reader takes
    weight = Weight.ASIDE if _ASIDE.search(before) or not raised else Weight.USUAL
    is_turned = in_vs_code and _is_innermost_first(frames)
    crash = replace(crash, python_stack=tuple(frames if is_turned else reversed(frames)))
    return Finding(Role.EXCEPTION, start, end, crash, weight), end


def _is_innermost_first(frames: list[PythonFrame]) -> bool:
    """Tell whether the script's top level comes last, as VS Code's debugger may list it."""
    return bool(frames) and frames[-1].function == MODULE != frames[0].function


def _frames(lines: Lines, start: int) -> tuple[list[PythonFrame], int]:
    """Return a traceback's frames, outermost first, with the number of the last one's line."""
    frames: list[PythonFrame] = []
    last, imports = start - 1, True
    for number in range(start, len(lines)):
        text = lines[number].strip()
        if frame := python_frame(text):
            # Markdown takes <module> for a tag. Only a module runs first, or under an import.
            if frame.function is None and imports and re.search(r"\bin\b", text):
                frame = replace(frame, function=MODULE)
            frames.append(frame)
            last, imports = number, "importlib" in text or "runpy" in text
            imports = imports or bool(re.search(r" in ++(?:import|from) ", text))
        elif frames and (arrow := _ARROW.match(text)):
            frames[-1] = replace(frames[-1], line=frames[-1].line or int(arrow[1]))
            imports = text[arrow.end() :].lstrip().startswith(("import ", "from "))
        elif _ends_frames(lines, number, last) or number - last > _MOST_LINES_BETWEEN_FRAMES:
            break
        else:
            imports = imports or text.startswith(("import ", "from "))
    return frames, last


def _ends_frames(lines: Lines, number: int, last: int) -> bool:
    text = lines[number].strip()
    if lines[number] == GAP or _HEADER.search(text) or _link(text) or "call first" in text:
        return True
    return bool(exception_line(text)) and not _is_source(lines, number, last)


def _is_source(lines: Lines, number: int, frame: int) -> bool:
    return frame >= 0 and indent(lines[number]) > indent(lines[frame]) > 0


def _ending(lines: Lines, last: int, named: str | None) -> tuple[int, Crash | None]:
    """Find the line that names the exception, and return its number and the exception.

    A class with an unusual name is taken only if no usual one follows.
    """
    unusual: tuple[int, Crash | None] = (last, None)
    others = 0
    for number in range(last + 1, min(last + 2 * _MOST_LINES_BETWEEN_FRAMES, len(lines))):
        text = lines[number].strip()
        if lines[number] == GAP or _HEADER.search(text) or _link(text) or python_frame(text):
            break
        if not text or _LISTING.match(text) or _is_source(lines, number, last):
            continue
        if raised := exception_line(text, named):
            return number, raised
        if not unusual[1] and others < 3 and (raised := exception_line(text, any_name=True)):
            unusual = number, raised
        others += indent(lines[number]) == 0
        if others > (3 if unusual[1] else 10):
            break
    return unusual


def _with_message(raised: Crash, lines: Lines, number: int) -> tuple[Crash, int]:
    if raised.message is None:
        return raised, number + 1
    end = message_end(lines, number, raised.message)
    message = "\n".join([raised.message, *lines[number + 1 : end]]).strip()
    return replace(raised, message=message or None), end


def _link(text: str) -> str | None:
    if "The above exception was the direct cause" in text:
        return "cause"
    return "context" if "During handling of the above exception" in text else None


def chained(lines: Lines, findings: Iterator[Finding]) -> Iterator[Finding]:
    """Attach each exception to the one that was raised from it, or while handling it."""
    held: Finding | None = None
    length = 0
    for finding in findings:
        link = _link(text_before(lines, finding.start, 2)) if held else None
        if held and link and finding.start - held.end < 200:
            length += 1
            earlier = held.crash
            if length % _LONGEST_CHAIN == 0:
                earlier = replace(earlier, cause=None, context=None)
            cause, context = (earlier, None) if link == "cause" else (None, earlier)
            crash = replace(finding.crash, cause=cause, context=context)
            weight = Weight.ASIDE if held.weight is Weight.ASIDE else Weight.USUAL
            finding = Finding(Role.EXCEPTION, held.start, finding.end, crash, weight)
        elif held:
            length = 0
            yield held
        held = finding
    if held:
        yield held
