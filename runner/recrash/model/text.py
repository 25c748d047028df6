"""Text from repros and logs, and quantities, in the form that people read."""

import itertools
import json
from collections.abc import Sequence

from recrash.model.patterns import regex

_PLAIN_IN_A_LIST = regex(r"[\w./][\w./:@-]*\w")
# Control characters other than tab and newline, lone surrogates, and the marks that reorder text.
_UNPRINTABLE = regex(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey or that XML forbids."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 100) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def setting_text(setting: object) -> str:
    """Return a factor's setting as it is written in YAML."""
    if not isinstance(setting, tuple):
        return str(setting)
    items = (item if _PLAIN_IN_A_LIST.fullmatch(item) else json.dumps(item) for item in setting)
    return f"[{', '.join(items)}]"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration_text(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.1f} GiB"


def amount_text(resource: str, amount: float) -> str:
    """Write an amount of a resource: a size for memory, and a count for any other."""
    return size_text(amount) if resource == "memory" else f"{amount:,.0f}"


def minor_version(version: str | None) -> str:
    """Return "3.11" for "3.11.7", and an empty string for None."""
    return ".".join((version or "").split(".")[:2])


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def number_ranges(numbers: Sequence[int]) -> str:
    """Write numbers as ranges, such as "0-2, 5" for 0, 1, 2 and 5."""
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def ranks_text(numbers: Sequence[int]) -> str:
    return f"rank{'s' * (len(numbers) > 1)} {number_ranges(numbers)}"
