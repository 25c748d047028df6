"""Failed CHECKs, asserts and fatal log lines."""

import re
from collections.abc import Iterator

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, holding, next_text

_FILE = r"(?P<file>(?:[A-Z]:(?=\\))?[^\s:\[\]]++)"
_FATAL_LOG = regex(
    rf"(?:^|[\s\[])F(?:\d{{4,8}} [\d:.]++ ++(?:\w++ )?| (?:[\d:.-]++ )*+)"
    rf"{_FILE}:\d++\] ?(?P<text>.*)"
)
_CHECK = regex(rf"(?:(?<![^\s\[]){_FILE}:\d++[\]:] ++)?(?P<text>(?:Check|CHECK) failed: .*)")
_ASSERTS = tuple(
    regex(pattern)
    for pattern in (
        # glibc, and CUDA kernels
        rf"(?:^|\s){_FILE}:\d++: (?:(?P<function>.+?): )?(?:block: .{{1,60}}? )?"
        r"(?P<text>Assertion .*[`'] failed)",
        # Apple and the BSDs
        r"(?P<text>Assertion failed: \(.*\)), function (?P<function>.+?),"
        r" file (?P<file>.+?), line \d",
        # Microsoft
        r"^(?P<text>Assertion failed: .*), file (?P<file>.+?), line \d",
        # musl
        rf"^(?P<text>Assertion failed: .*) \({_FILE}: (?P<function>\w++): \d++\)$",
        # Metal
        r"^(?:(?P<function>[-+]\[[^\]]++\]|\w++)|(?P<file>.{1,400}?)):\d++:"
        r" (?P<text>failed assertion .*)",
        # GLib
        rf"ERROR:{_FILE}:\d++:(?P<function>\w++): (?P<text>assertion failed.*)",
        # gRPC, and other loggers that put the place first
        rf"(?:^|[\s\[]){_FILE}:\d++[\]:] ++(?P<text>(?i:assertion failed): .*)",
        # ZeroMQ
        rf"^(?P<text>Assertion failed: .*) \({_FILE}:\d++\)$",
        # ggml, and libraries like it
        rf"(?:^|\s){_FILE}:\d++: (?P<text>[A-Z_]*ASSERT\(.*\) failed)",
    )
)
_PLACE_ABOVE = regex(r"(\S++) \d++ \(.*\):$")
_ALLOCATOR_FILES = ("malloc.c",)


def failed_checks(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, "] ", "ssertion", "ASSERT", " failed: "):
        found = _match(text[:1500])
        crash = _crash(found) if found else _assertion_below(lines, number, text)
        if crash:
            yield Finding(Role.REASON, number, number + 1, crash)


def _match(text: str) -> re.Match[str] | None:
    if "F" in text and (found := _FATAL_LOG.search(text)):
        return found
    if "heck failed: " in text or "CHECK failed: " in text:
        is_logged_only = re.search(r"(?:^|\s)[IWE](?:\d{4}| \S++:\d++\])|Error: |what\(\)", text)
        return None if is_logged_only else _CHECK.search(text)
    if "failed" in text.lower() and ("ssertion" in text or "ASSERT" in text):
        return next(filter(None, (pattern.search(text[:800]) for pattern in _ASSERTS)), None)
    return None


def _crash(found: re.Match[str]) -> Crash:
    file = found["file"]
    if file in _ALLOCATOR_FILES:
        return Crash(Kind.MEMORY, message=found["text"])
    return Crash(
        Kind.CHECK,
        message=found["text"].strip() or None,
        source_file=file,
        source_function=found.groupdict().get("function"),
    )


def _assertion_below(lines: Lines, number: int, text: str) -> Crash | None:
    """Read an "Assertion failure" whose reason is on the line below.

    DUCC, TensorFlow's FFT library, prints the place, these two words, and then the reason.
    """
    if text != "Assertion failure":
        return None
    above = (_PLACE_ABOVE.match(line.strip()) for line in lines[max(number - 5, 0) : number])
    place = next(filter(None, above), None)
    message = f"{text}: {next_text(lines, number + 1, 2)[1]}"
    return Crash(Kind.CHECK, message=message, source_file=place[1].rstrip(":")) if place else None
