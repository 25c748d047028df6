"""Rust panics, in the forms of before and after Rust 1.73."""

from collections.abc import Iterator
from dataclasses import replace

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, holding, next_text
from recrash.parse.native.frames import rust_frame
from recrash.parse.native.stacks import MOST_FRAMES

_PANIC = regex(r"thread '[^']{0,200}+' (?:\(\d++\) )?panicked at (.*)")
_NEW = regex(r"(.{1,400}?\.rs:\d++:\d++):? ?(.*)")
_OLD_END = regex(r"', (.{1,400}?\.rs:\d++(?::\d++)?)")
_AFTERWORD = regex(r" ?(?:note: run with|stack backtrace:).*")
_FOLLOW_ON = ("panic in a function that cannot unwind", "panic in a destructor during cleanup")


def panics(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, "panicked at "):
        if found := _PANIC.search(text):
            message, place = _said(found[1], lines, number)
            file, _, numbers = (place or "").rpartition(".rs:")
            column = numbers.partition(":")[2]
            frames, end = _backtrace(lines, number + 1)
            message = _AFTERWORD.sub("", message)
            crash = Crash(
                Kind.PANIC,
                message=message or None,
                source_file=f"{file}.rs" if file else None,
                source_column=int(column[:9]) if column else None,
            )
            if message not in _FOLLOW_ON:
                yield Finding(Role.REASON, number, end, replace(crash, native_stack=frames))


def _said(rest: str, lines: Lines, number: int) -> tuple[str, str | None]:
    if rest.startswith("'"):
        whole = "\n".join([rest[1:], *lines[number + 1 : number + 6]])
        end = _OLD_END.search(whole)
        return (whole[: end.start()], end[1]) if end else (rest[1:], None)
    if found := _NEW.match(rest):
        return found[2] or next_text(lines, number + 1)[1], found[1]
    return "", None


def _backtrace(lines: Lines, start: int) -> tuple[tuple[NativeFrame, ...], int]:
    frames: list[NativeFrame] = []
    end = start
    for number in range(start, len(lines)):
        text = lines[number].strip()
        if frame := rust_frame(text):
            frames.append(frame)
            end = number + 1
        elif frames and text.startswith("at "):
            frames[-1] = replace(frames[-1], file=text[3:].rsplit(":", 2)[0])
        elif number - end > 6 or "panicked at " in text:
            break
    return tuple(frames[:MOST_FRAMES]), end
