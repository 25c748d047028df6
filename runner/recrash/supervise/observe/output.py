"""What an attempt prints: its head, its tail, the failures between, and the awaited texts."""

import re
from collections import deque
from collections.abc import Iterable

from recrash import parse
from recrash.model.text import size_text
from recrash.parse.numbers import without_escapes

HEAD_BYTES = 64 * 1024
TAIL_BYTES = 448 * 1024
_LONGEST_WORD = 4096
_LONGEST_LINE = 64 * 1024
_BLOCK = 32 * 1024
_BEFORE, _AFTER = 8 * 1024, 16 * 1024  # around a marker
_FIRST_PARTS, _LATEST_PARTS = 4, 3

_Part = tuple[int, bytes]  # with its offset in all that was printed


class Output:
    """A bounded copy of an attempt's output: its head, its tail and the failures between."""

    def __init__(self, keeps_failures: bool = True) -> None:
        self._keeps_failures = keeps_failures
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._searched = HEAD_BYTES
        self._first: dict[bytes, _Part] = {}
        self._latest: deque[_Part] = deque(maxlen=_LATEST_PARTS)

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > _BEFORE + TAIL_BYTES + _BLOCK:
            if self._keeps_failures:
                self._keep_failures()
            del self._tail[: -TAIL_BYTES - _BEFORE]

    def _keep_failures(self) -> None:
        """Keep the text around each failure marker that is about to leave the tail."""
        offset = self.size - len(self._tail)
        start, end = self._searched - offset, len(self._tail) - TAIL_BYTES
        self._searched = offset + end
        latest = -1
        for marker in (marker.encode() for marker in parse.MARKERS):
            last = self._tail.rfind(marker, start, end + len(marker))
            if last >= 0 and marker not in self._first and len(self._first) < _FIRST_PARTS:
                self._first[marker] = self._part(self._tail.find(marker, start))
            latest = max(latest, last)
        if latest >= 0:
            self._latest.append(self._part(latest))

    def _part(self, at: int) -> _Part:
        start = max(at - _BEFORE, 0)
        return self.size - len(self._tail) + start, bytes(self._tail[start : at + _AFTER])

    def text(self, start: int = 0, end: int | None = None) -> str:
        """Return what is kept of the output between the byte offsets `start` and `end`."""
        end = self.size if end is None else end
        tail = (self.size - len(self._tail), bytes(self._tail))
        parts = sorted([(0, bytes(self._head)), *self._first.values(), *self._latest, tail])
        kept, reached = bytearray(), start
        for offset, data in parts:
            data = data[max(reached - offset, 0) : max(end - offset, 0)]
            after = max(offset, reached) + len(data)
            if data and offset > reached:  # half of a secret would not be recognised
                del kept[len(kept) - _first_word_length(kept[: -_LONGEST_WORD - 1 : -1]) :]
                kept += f"\n[recrash left out {size_text(offset - reached)} here]\n".encode()
                kept += data[_first_word_length(data) :]
            else:
                kept += data
            reached = after if data else reached
        return kept.decode("utf-8", "replace")


def _first_word_length(data: bytes | bytearray) -> int:
    """Return the length of the word that `data` starts with."""
    return len(re.split(rb"\s", data[:_LONGEST_WORD], maxsplit=1)[0])


class TextFinder:
    """Finds texts in a stream, also across the borders of its chunks."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._awaited = {text: text.encode("utf-8", "replace") for text in texts}
        self._overlap = max(map(len, self._awaited.values()), default=0)
        self._carried = b""

    def newly_seen(self, data: bytes) -> list[str]:
        if not self._awaited:
            return []
        window = self._carried + data
        self._carried = window[-self._overlap :]
        seen = [text for text, encoded in self._awaited.items() if encoded in window]
        for text in seen:
            del self._awaited[text]
        return seen


class LineMatcher:
    """Keeps each pattern's latest match among the lines of a stream, as a terminal shows them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._unfinished = b""
        self._latest: dict[str, re.Match[str]] = {}

    def add(self, data: bytes) -> None:
        if self._patterns:
            data = self._unfinished + data
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            self._unfinished = data[end:][-_LONGEST_LINE:]
            self._latest.update(self._matches(data[:end]))

    def latest(self, pattern: str) -> re.Match[str] | None:
        return self._matches(self._unfinished).get(pattern) or self._latest.get(pattern)

    def _matches(self, data: bytes) -> dict[str, re.Match[str]]:
        lines = without_escapes(data.decode("utf-8", "replace")).splitlines()[::-1]
        found = (next(filter(None, map(each.search, lines)), None) for each in self._patterns)
        return {match.re.pattern: match for match in found if match}
