"""Finds the failure in a whole bug report, which may only mention it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.model.text import one_line
from recrash.parse.clean.damage import pasted_lines
from recrash.parse.clean.sift import GAP
from recrash.parse.formats import read_text
from recrash.parse.issue.mentions import hinted_in, mentioned_in, title_of
from recrash.parse.python.frames import python_frame

_SIGN = regex(
    r"Traceback|\b[A-Z]\w+(?:Error|Exception)\b|\b(?:FATAL|CRITICAL|ERROR|FAILED)\b|[Ff]atal error"
    r"|\bcrash(?:es|ed)\b|core dump|\bpanic|\bhangs\b|[Dd]eadlock|^#0 |\b[Ee]rror:|\bOOM\b"
)
_HARMLESS = regex(r"\b0 (?:errors|failed)|PASSED")
_FIELD = regex(
    r"^(?:Exception|Error) (?i:type|value|message|contents|location|has occurred):[\s|]*+"
)
_CLASS_ALONE = regex(
    r"(?:<class ')?((?:[a-z_]\w*+\.)*+[A-Z]\w+(?:Error|Exception))(?:'>| at /\S*+)?"
)
_LOCATION = regex(
    r"(?=.*?, line (?P<line>\d{1,9}))(?=.*? in (?P<function>[\w<>]++))(?P<file>\S+\.py)[, ].*"
)
_STUCK = regex(r"(?i)\b(?:hangs?|hanging|hung|dead-?lock\w*|freezes?|freezing|stuck)\b")
_ONLY_THE_TITLE = "only the title says that it hangs"
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class Reading:
    crashes: tuple[Crash, ...]
    sign: str | None  # where there are none: a line that looks like a failure
    is_partial: bool  # the log was too long to read whole


def read_report(text: str) -> Reading:
    crashes, is_partial = read_text(text, pasted=True), GAP in text
    if crashes and not _needs_its_prose(crashes):
        return Reading(crashes, None, is_partial)
    lines = [line[:_LONGEST_LINE].strip() for line in pasted_lines(text)]
    mentioned = next(filter(None, map(mentioned_in, lines)), None)
    title = title_of(lines)
    if crashes:
        titled = mentioned_in(title) or hinted_in([title])
        first, *others = _as_the_author_says(crashes, titled, mentioned)
        if first.kind is Kind.EXCEPTION and not first.type and (page := _on_an_error_page(lines)):
            first = replace(first, type=page.type, message=page.message)
        elif first.kind is Kind.SIGNAL and not first.signal and _STUCK.search(title):
            first = replace(first, kind=Kind.TIMEOUT, notes=(*first.notes, _ONLY_THE_TITLE))
        elif _is_an_interrupt(first) and _STUCK.search(title):
            notes = ("it was interrupted here, and the title says that it hangs",)
            first = Crash(Kind.TIMEOUT, python_stack=first.python_stack, notes=notes)
        return Reading((first, *others), None, is_partial)
    if (
        crash := _on_an_error_page(lines)
        or _of_a_hang(title, lines)
        or mentioned
        or hinted_in(lines)
    ):
        return Reading((crash,), None, is_partial)
    signs = (line for line in lines if _SIGN.search(line) and not _HARMLESS.search(line))
    return Reading((), next((one_line(line, 200) for line in signs), None), is_partial)


def _needs_its_prose(crashes: Sequence[Crash]) -> bool:
    return len(crashes) > 1 or not crashes[0].type or _is_an_interrupt(crashes[0])


def _is_an_interrupt(crash: Crash) -> bool:
    """Tell whether a crash is the traceback of a Ctrl-C, which shows where the program was."""
    return crash.type == "KeyboardInterrupt" and bool(crash.python_stack)


def _as_the_author_says(
    crashes: Sequence[Crash], title: Crash | None, mentioned: Crash | None
) -> tuple[Crash, ...]:
    """Put first the failure that the title names, and fill in what its bare stack lacks."""
    first, *others = sorted(
        crashes, key=lambda each: not (title and title.type in (each.type, each.signal))
    )
    called = [(frame.function or "").removeprefix("__GI_") for frame in first.native_stack[:6]]
    if first.kind is Kind.EXCEPTION and not first.type and title and title.kind is first.kind:
        notes = (*first.notes, "the class is only mentioned in the title")
        first = replace(first, type=title.type, notes=notes)
    elif first.kind is Kind.SIGNAL and not first.signal and "abort" in called:
        first = replace(first, type="SIGABRT", signal="SIGABRT")  # people call it a segfault too
    elif first.kind is Kind.SIGNAL and not first.signal and mentioned and mentioned.signal:
        notes = (*first.notes, "the signal is only mentioned in the text")
        first = replace(first, type=mentioned.signal, signal=mentioned.signal, notes=notes)
    return first, *others


def _of_a_hang(title: str, lines: Sequence[str]) -> Crash | None:
    """Return a hang with the report's first Python stack, if its title says that it is stuck."""
    frames: list[PythonFrame] = []
    gap = 0
    for line in lines if _STUCK.search(title) else ():
        frame = python_frame(line) if line.startswith('File "') else None
        gap = 0 if frame else gap + 1
        if frame:
            frames.insert(0, frame)
        elif frames and gap > 2:
            break
    if not frames:
        return None
    # Only a dump of threads leaves out the comma, and it lists the innermost frame first.
    stack = frames if any(", in " in line for line in lines) else frames[::-1]
    return Crash(Kind.TIMEOUT, python_stack=tuple(stack), notes=(_ONLY_THE_TITLE,))


def _on_an_error_page(lines: Sequence[str]) -> Crash | None:
    """Return the exception on Django's or Flask's error page: a class, with its message below."""
    said = [_FIELD.sub("", line) for line in lines if line]
    for name, message in pairwise(said):
        if (found := _CLASS_ALONE.fullmatch(name)) and " " in message:
            places = (place for line in said if (place := _LOCATION.fullmatch(line)))
            stack = [PythonFrame(p["function"], p["file"], int(p["line"])) for p in places]
            return Crash(Kind.EXCEPTION, found[1], message, python_stack=tuple(stack[:1]))
    return None
