"""Runs of native frames, and how likely each is to be the stack that died."""

import re
from collections.abc import Iterator

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.clean.sift import GAP
from recrash.parse.finding import Finding, Lines, Role, Weight, holding, next_text, text_before
from recrash.parse.native.frames import gdb_call, is_printed_by_its_process, native_frame

MOST_FRAMES = 500

_THROWN = regex(r"throw call stack|Last Exception Backtrace|Application Specific Backtrace")
_MARKED = regex(r"Thread \d++ Crashed|^\* thread #|^Crashed: ", re.MULTILINE)
_ANOTHER = regex(
    r"^(?:Thread T?\d++|thread #\d|freed by|previously allocated"
    r"|Previous (?:atomic )?(?:read|write)"
    r"|==\d++== ++(?:Address 0x|Block was|Invalid |Conditional|Use of|[\d,]++ (?:\(.*\) )?bytes))",
    re.MULTILINE,
)
_FIRST = regex(r"[*+]? ?(?:frame )?#?0[\s:]|\[bt\] \(0\)")
_STOPPED_BY_HAND = regex(r"signal SIG(?:INT|STOP|TSTP)|[Bb]reakpoint \d|Attaching to")
_STOP_FRAME = regex(r"0x[0-9a-f]{16} in ")
_VALGRINDS_ERROR = regex(r"Invalid |Mismatched |not within mapped|terminating with|Bad perm")
_MOST_LINES_BETWEEN_FRAMES = 12  # `bt full` lists locals, and terminals wrap


def native_stacks(lines: Lines) -> Iterator[Finding]:
    yield from _stop_frames(lines)
    end = 0
    for number, text in holding(lines, "0x", "#0 "):
        if number < end or not native_frame(text):
            continue
        frames, end = _run(lines, number)
        title = text_before(lines, number, 2)
        # valgrind also gives stacks for leaks and warnings.
        is_routine = text.startswith("==") and not _VALGRINDS_ERROR.search(
            title.rpartition("\n")[2]
        )
        if not (is_routine or _STOPPED_BY_HAND.search(text_before(lines, number, 8))):
            crash = Crash(Kind.SIGNAL, native_stack=tuple(frames[:MOST_FRAMES]))
            own = is_printed_by_its_process(text)
            yield Finding(Role.STACK, number, end, crash, _weight(title), self_printed=own)


def _weight(title: str) -> Weight:
    if _THROWN.search(title):
        return Weight.THROWN
    if _MARKED.search(title):
        return Weight.MARKED
    is_another = _ANOTHER.search(title) and "received signal" not in title
    is_another = is_another and "== Invalid " not in title.rpartition("\n")[2]
    return Weight.HINT if is_another else Weight.USUAL


def _run(lines: Lines, start: int) -> tuple[list[NativeFrame], int]:
    frames: list[NativeFrame] = []
    end = start
    for number in range(start, len(lines)):
        text = lines[number].strip()
        if lines[number] == GAP or number - end > _MOST_LINES_BETWEEN_FRAMES:
            break
        if frames and (_FIRST.match(text) or _ANOTHER.match(text) or "***" in text[:4]):
            break
        if frame := native_frame(_whole(lines, number)):
            frames.append(frame)
            end = number + 1
    return frames, end


def _whole(lines: Lines, number: int) -> str:
    """Return a frame's line, joined with the lines that it was wrapped onto."""
    text = lines[number].strip()
    for following in map(str.strip, lines[number + 1 : number + 5]):
        is_open = text.count("(") > text.count(")") or text.count("[") > text.count("]")
        goes_on = is_open or following.startswith(("at ", "from ", "("))
        if not goes_on or not following or following[0] in "#@" or native_frame(following):
            break
        text = f"{text} {following}"
    return text


def _stop_frames(lines: Lines) -> Iterator[Finding]:
    """Yield the innermost frame that gdb names when it stops, before any backtrace."""
    stops = list(holding(lines, "received signal SIG", "received signal EXC_"))
    alone = (n for n, text in holding(lines, ") from /", ") at ") if _STOP_FRAME.match(text))
    for number, text in stops or [(n - 1, text_before(lines, n, 8)) for n in alone][:1]:
        at, following = next_text(lines, number + 1)
        while following.startswith(("[Switching", "Reason: ")) and at < number + 6:
            at, following = next_text(lines, at + 1)
        frame = gdb_call(re.sub(r"^0x\w+ in ", "", _whole(lines, at))) if following else None
        if frame and not following.startswith("#") and not _STOPPED_BY_HAND.search(text):
            yield Finding(Role.STACK, at, at + 1, Crash(Kind.SIGNAL, native_stack=(frame,)))
