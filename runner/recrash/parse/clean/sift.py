"""Cuts a huge log down to the parts that can hold a failure, in one pass and bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from recrash.model.patterns import regex

READ_WHOLE = 1 << 20  # characters
GAP = "\x1e"  # a line of its own, where text was left out
_BEFORE, _AFTER = 16 << 10, 48 << 10
_TAIL = 256 << 10
_LATEST = 3
_NEAR = 6 << 10  # around a line that is unlike any before it
_MOST_DISTINCT, _MOST_LOOKED_AT = 150, 300_000
_ENDS_A_TRACEBACK = ("Error: ", "Exception: ")
_DIGITS = regex(r"0x\w++|\w*\d\w*+")

_Window = tuple[int, str]  # its offset in the log, and its text


def sift(pieces: Iterable[str], markers: Sequence[str]) -> str:
    """Return a whole log of up to READ_WHOLE characters, or the parts of a longer one that matter.

    Those are its end, the text around the first and the latest few sightings of each marker, and
    the text around each new kind of line that has a marker. A GAP line stands between the parts.
    """
    first: dict[str, _Window] = {}
    latest: dict[str, deque[_Window]] = {marker: deque(maxlen=_LATEST) for marker in markers}
    held, offset, searched = "", 0, 0

    distinct: dict[str, _Window] = {}
    looks = iter(range(_MOST_LOOKED_AT))

    def search(until: int) -> None:
        for marker in (*markers, *_ENDS_A_TRACEBACK):
            at = held.find(marker, searched, until + len(marker))
            while at >= 0 and len(distinct) < _MOST_DISTINCT and next(looks, None) is not None:
                start, end = (
                    max(at - 40, held.rfind("\n", max(at - 40, 0), at) + 1),
                    held.find("\n", at, at + 60),
                )
                kind = _DIGITS.sub("", held[start : end if end > 0 else at + 60])
                if kind not in distinct:
                    begin = max(at - _NEAR, 0)
                    distinct[kind] = offset + begin, held[begin : at + _NEAR]
                at = held.find(marker, at + 60, until + len(marker))
        for marker in markers:
            at = held.find(marker, searched, until + len(marker))
            if at >= 0:
                first.setdefault(marker, _window(held, offset, at))
                last = held.rfind(marker, at, until + len(marker))
                latest[marker].append(_window(held, offset, last))

    for block in _blocks(pieces):
        if len(held) >= READ_WHOLE:
            search(len(held) - _AFTER)
            offset, held, searched = offset + len(held) - _TAIL, held[-_TAIL:], _TAIL - _AFTER
        held += block
    if not offset:
        return held
    search(len(held))
    tail = (offset + len(held) - _TAIL, held[-_TAIL:])
    recent = (window for found in latest.values() for window in found)
    return _joined([*first.values(), *distinct.values(), *recent, tail])


def _blocks(pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        for start in range(0, len(piece), _TAIL):
            yield piece[start : start + _TAIL]


def _window(held: str, offset: int, at: int) -> _Window:
    start = max(at - _BEFORE, 0)
    return offset + start, held[start : at + _AFTER]


def _joined(windows: list[_Window]) -> str:
    parts: list[str] = []
    reached = 0
    for offset, text in sorted(windows):
        if offset > reached:
            parts.append(f"\n{GAP}\n")
        parts.append(text[max(reached - offset, 0) :])
        reached = max(reached, offset + len(text))
    return "".join(parts)
