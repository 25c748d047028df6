"""Finds what is left of known secrets in a text that something has cut short or broken up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from recrash.model.patterns import regex
from recrash.model.secrets import HIDDEN, is_plain_word, is_random

# Secrets are indexed in blocks of four characters, so any piece of seven holds a whole block.
_ANCHOR = 4
# How long a piece must be, so that it is not in the text by chance.
_SHORTEST_PRINTED, _SHORTEST_IN_A_NAME, _SHORTEST_OF_WORDS, _SHORTEST_CUT_NAME = 8, 12, 16, 6
_CUT_AFTER = regex(r"""['"]? ?[\[(<]?(?:\.\.\.|…|\d+ chars\])|\*\*\*""")
_CUT_BEFORE = regex(r"""(?:(?:\.\.\.|…|\d chars)[\])>]? ?['"]?|\*\*\*)$""")
_LONGEST_MARK = 10
_PUBLIC = regex(r"https?://(?:[^/@\s]*@)?[^/\s]*|-----[A-Z ]+-----")  # a host, or a key's armour
# Another token may start as a known one does, and would not be recognised without that start.
_REST_OF_A_TOKEN = regex(r"(?:\.?[\w+-]++)++")
_WORD = regex(r"[^\W_]+")


class SecretPieces:
    """An index of some secrets, by which their pieces are found."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._anchors: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for part in {part for secret in secrets for part in _PUBLIC.split(secret)}:
            last = len(part) - _ANCHOR
            for offset in {*range(0, last, _ANCHOR), last} if last >= 0 else ():
                self._anchors[part[offset : offset + _ANCHOR]].append((part, offset))

    def spans(self, text: str, is_printed: bool = False) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each piece of a secret in a text.

        Unless it `is_printed`, the text may be a name or a program, so only unmistakable pieces
        count.
        """
        anchors: Iterable[str] = self._anchors
        if len(text) < len(self._anchors):
            anchors = {text[at : at + _ANCHOR] for at in range(len(text))} & self._anchors.keys()
        for anchor in anchors:
            for secret, offset in self._anchors[anchor]:
                end = 0
                while (at := text.find(anchor, end)) >= 0:
                    start, end = _matching_span(text, at, secret, offset)
                    if _gives_away(text, start, end, secret, is_printed):
                        rest = _REST_OF_A_TOKEN.match(text, end)
                        yield start, rest.end() if rest and is_random(text[start:end]) else end


def _matching_span(text: str, at: int, secret: str, offset: int) -> tuple[int, int]:
    """Return the whole span around an anchor in which the text and the secret agree."""
    shift, start, end = at - offset, at, at + _ANCHOR
    while start > max(shift, 0) and text[start - 1] == secret[start - 1 - shift]:
        start -= 1
    while end < min(shift + len(secret), len(text)) and text[end] == secret[end - shift]:
        end += 1
    return start, end


def _gives_away(text: str, start: int, end: int, secret: str, is_printed: bool) -> bool:
    piece = text[start:end]
    is_cut = bool(
        (secret.startswith(piece) and _CUT_AFTER.match(text, end))
        or (secret.endswith(piece) and _CUT_BEFORE.search(text, start - _LONGEST_MARK, start))
    )
    if is_cut and is_printed:
        return True
    if len(piece) < _SHORTEST_CUT_NAME or HIDDEN.find(piece) >= 0:
        return False
    is_words = all(map(is_plain_word, _WORD.findall(piece)))
    if is_printed:
        return len(piece.strip()) >= (_SHORTEST_OF_WORDS if is_words else _SHORTEST_PRINTED)
    return not is_words if is_cut else len(piece) >= _SHORTEST_IN_A_NAME and is_random(piece)
