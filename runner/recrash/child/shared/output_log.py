"""Reports a checksum of each operation's inputs and outputs, so that attempts can be compared.

The log is words, `NUMBER:INPUTS:OUTPUTS`. Another report gives each number's operation and line.
"""

from __future__ import annotations

import atexit
import binascii
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence

tools: Any = None  # the helper sets it

_MOST_OPERATIONS = 200_000
_WORDS_IN_A_REPORT = 1000
_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def checksum(value: Any, of_other: Callable[[Any], Any], start: int = 0) -> int:
    """Return a checksum of nested lists. `of_other` turns what is not plain into such a value."""
    if isinstance(value, (list, tuple)):
        for each in (len(value), *value):
            start = checksum(each, of_other, start)
        return start
    if type(value) is memoryview:
        return binascii.crc32(value, start)
    if type(value) in _PLAIN:
        return binascii.crc32(ascii(value).encode(), start)
    return checksum(of_other(value), of_other, start)


class Log:
    """The operations of this process. Those of its forks are left out."""

    def __init__(self) -> None:
        self._pid, self._count = os.getpid(), 0
        self._numbers: dict[object, int] = {}
        self._words: list[str] = []
        atexit.register(self._report)

    @property
    def is_open(self) -> bool:
        return self._count < _MOST_OPERATIONS and self._pid == os.getpid()

    def add(
        self, call: Any, inputs: int, outputs: int, stages: Sequence[Any] = (), depth: int = 0
    ) -> None:
        """Log an operation that has a line.

        `stages` are the lines of the parallel stages of a pipeline that it reads. `depth` is 1 if
        it is a function with operations of its own.
        """
        if not call.line:
            return
        key = call.label, call.line, call.forward_line, tuple(stages)
        if key not in self._numbers:
            sites = tools.shared("sites")
            self._numbers[key] = len(self._numbers)
            details = {"who": str(self._pid), "amount": self._numbers[key]}
            backward = call.forward_line and sites.described(*call.line)
            facts = {"value": call.label, "other": backward, "depth": depth, "rank": _rank()}
            sites.report("operation", *(call.forward_line or call.line), **facts, **details)
            for line in stages:
                sites.report("operation stage", *line, **details)
        self._count += 1
        self._words.append(f"{self._numbers[key]}:{inputs}:{outputs}")
        if len(self._words) >= _WORDS_IN_A_REPORT:
            self._report()

    def _report(self) -> None:
        words, self._words = self._words, []
        if words and self._pid == os.getpid():
            details = {"site": "", "who": str(self._pid), "value": " ".join(words)}
            tools.journal.write("sighting", "operation log", ("", 0, None, None), details)


def _rank() -> int:
    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdecimal() else 0
