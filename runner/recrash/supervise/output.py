"""What an attempt prints: its head and its tail, and which awaited texts went by."""

import re
from collections.abc import Iterable

from recrash.model.text import size_text

HEAD_BYTES = 64 * 1024
TAIL_BYTES = 448 * 1024
_LONGEST_WORD = 4096


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]

    def text(self, start: int = 0, end: int | None = None) -> str:
        """What is kept of the bytes from `start` to `end` of all that was printed."""
        end = self.size if end is None else end
        tail_start = self.size - len(self._tail)
        head = self._head[start:end]
        tail = self._tail[max(start - tail_start, 0) : max(end - tail_start, 0)]
        dropped = end - start - len(head) - len(tail)
        gap = f"\n[recrash left out {size_text(dropped)} here]\n" if dropped > 0 else ""
        if gap:  # half of a secret would not be recognised
            head, tail = head[: len(head) - _cut_word(head[::-1])], tail[_cut_word(tail) :]
        return (head + gap.encode() + tail).decode("utf-8", "replace")


def _cut_word(data: bytearray) -> int:
    """The length of the word that it starts with."""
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
