"""The numbers in what a program prints or writes, and which of them are only times and names."""

import hashlib
import itertools
import re
from array import array
from collections.abc import Sequence

from recrash.model.outputs import Result
from recrash.model.patterns import regex
from recrash.model.text import one_line

_DIGITS = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = regex(rf"(?<![\w.])({_DIGITS}|[-+]?(?i:nan|inf))(?!\w|\.\d)", re.ASCII)
_ESCAPE = regex(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
_LONGEST_LINE = 2000
_UNIT = r"(?:[mnuµ]?s|secs?|seconds?|min|minutes?|h|hours?|[KMGT]i?B|bytes|[a-z]*/s(?:ec)?)\b"
_ABOUT_THE_RUN = (
    r"time\w*|elapsed|took|duration|latency|eta|speed|throughput|sec\w*|wall|cpu|start\w*|now"
    r"|pid|process|thread|port|memory|rss"
)
_INCIDENTAL = regex(
    rf"""\S*\d:\d\d\S*                                  # a time of day
    | \b\d{{4}}-\d\d-\d\d\b                              # a date
    | (?<![\w.])1\d{{9}}(?:\d{{3}})*(?:\.\d+)?\b         # time.time()
    | (?<![^\s=('"])[\w.~-]*/[\w.~/-]*[A-Za-z][\w.~/-]*    # a path
    | \b0x[0-9a-f]+ | \b[0-9a-f]{{8}}-[0-9a-f-]{{27}}
    | (?<![\w.]){_DIGITS}\ ?{_UNIT}(?:/\w+)?
    | (?<![a-z])(?:{_ABOUT_THE_RUN})(?![a-z])[^\d,;]{{0,20}}{_DIGITS}""",
    re.VERBOSE | re.IGNORECASE,
)
_NATIVE_LOG = regex(r"[IWEF]\d{4} |\d{4}-\d\d-\d\d [\d:.]+: [IWEF] ")  # in no fixed order


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def result_of_text(text: str, shown: str | None = None) -> Result:
    parts = _NUMBER.split(text)
    numbers = array("d", map(float, parts[1::2]))
    layout = "\0".join(" ".join(part.split()) for part in parts[::2])
    return Result(shown or one_line(text, 200), digest(text), digest(layout), numbers.tobytes())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]


def first_difference(one: str, other: str) -> tuple[str, ...]:
    """Return both versions of the first line where two outputs differ beyond times and paths."""
    pairs = itertools.zip_longest(_lines(one), _lines(other), fillvalue="")
    return next(((a, b) for a, b in pairs if a != b and _essential(a) != _essential(b)), ())


def varying_number(outputs: Sequence[str], seconds: float) -> str | None:
    """Return a pattern for the last fractional number that differs between the outputs.

    `seconds` is how long an attempt takes: a number with no name might be a part of that.
    """
    for lines in zip(*(reversed(_lines(output)) for output in outputs), strict=False):
        if len(set(lines)) == 1:
            continue
        first, *others = (_NUMBER.split(_essential(line)) for line in lines)
        if any(other[::2] != first[::2] for other in others):
            continue
        for at in range(len(first) - 2, 0, -2):
            values = {parts[at] for parts in (first, *others)}
            label = first[at - 1].rpartition("\0")[2].lstrip(" ,;-")
            is_named = any(map(str.isalpha, label))
            if len(values) == 1 or all(value.isdecimal() for value in values):
                continue
            if is_named and not label.rstrip().endswith((" in", " after")):
                return re.escape(label[-30:]).replace("\\ ", " ") + r"([-+.\w]+)"
            if len(first) == 3 and not label and not all(0 <= float(v) <= seconds for v in values):
                return r"^([-+.\w]+)$"
    return None


def _lines(output: str) -> list[str]:
    """Return an output's lines as a terminal leaves them, without blanks and native logging."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in without_escapes(output).split("\n"))
    return [line[:_LONGEST_LINE] for line in lines if line.strip() and not _NATIVE_LOG.match(line)]


def _essential(line: str) -> str:
    return _INCIDENTAL.sub("\0", line)
