"""Uncaught C++ exceptions, from libstdc++ and libc++abi."""

import re
from collections.abc import Iterator

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding
from recrash.parse.symbols import demangle_within

_GNU = regex(r"terminate called after throwing an instance of '([^']++)'?")
_LLVM = regex(
    r"terminating (?:with|due to) (?:uncaught )?exception of type ((?:[^:]|::)++)(?:: (.*))?"
)
_WHAT = regex(r"what\(\):\s*+(.*)")
_RAISED_FROM = regex(r"Exception raised from (\S++) at (\S+?):\d")
_NO_EXCEPTION = regex(
    r"terminate called without an active exception|[Pp]ure virtual (?:method|function) called"
    r"|terminate called recursively|libc\+\+abi(?:\.dylib)?: terminating$"
)


def cpp_exceptions(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, "terminat", "ure virtual", "what():"):
        weight = Weight.USUAL
        if found := _GNU.search(_without_a_second_death(lines, number)):
            crash = _thrown(found[1], _what(lines, number), lines[number : number + 12])
        elif (found := _LLVM.search(text)) and found[1].startswith("NSException"):
            crash, weight = Crash(Kind.OBJC_EXCEPTION), Weight.HINT
        elif found:
            crash = _thrown(found[1], found[2], lines[number : number + 12])
        elif found := _NO_EXCEPTION.search(text):
            crash = Crash(Kind.FATAL, message=found[0])
            weight = Weight.HINT if "recursively" in text else weight
        elif found := _WHAT.match(text):
            crash, weight = Crash(Kind.CPP_EXCEPTION, message=found[1] or None), Weight.HINT
        else:
            continue
        yield Finding(Role.REASON, number, number + 1, crash, weight)


def _without_a_second_death(lines: Lines, number: int) -> str:
    """Return a line without what another dying thread wrote into the middle of it."""
    if lines[number].count("terminate called") < 2:
        return lines[number]
    joined = "".join(lines[number : number + 4]).replace("terminate called recursively", "")
    return re.sub(r"(terminate called after throwing an instance of ')\1++", r"\1", joined)


def _what(lines: Lines, number: int) -> str | None:
    for at in range(number, min(number + 6, len(lines))):
        if found := _WHAT.search(lines[at]):
            return found[1] or "".join(lines[at + 1 : at + 2]).strip()
    return None


def _thrown(name: str, what: str | None, following: Lines) -> Crash:
    place = next(filter(None, map(_RAISED_FROM.search, following)), None)  # PyTorch's
    name = re.sub(r"::__(?:1|cxx11|ndk1)::", "::", demangle_within(name.strip()))
    return Crash(
        Kind.CPP_EXCEPTION,
        name,
        what or None,
        source_function=place[1] if place and not place[1].startswith("operator") else None,
    )
