"""NaN and infinity in what a program prints, or says as it fails."""

import re

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.numbers import without_escapes

_LOSS = r"[\w/.-]*(?:loss|perplexity)\w*"
_VALUE = regex(r"(?<![\w.])(?:nan|NaN|inf)(?![\w(]|\.\w)")
_WRAPPING = r"""(?:tensor\(|tf\.Tensor\(|array\(|np\.float\d+\(|[\['"])*[-+]?$"""
_LABEL = regex(rf"""(?i)(?:({_LOSS})['"]?\s*[:=]?|([a-z][\w/.-]*)['"]?\s*[:=])\s*{_WRAPPING}""")
_NO_LOSS_YET = regex(r"(?i)best|min|lowest|prev|last")  # which starts as infinity
_FINITE_LOSS = regex(r"""(?i)loss\w*['"]?\s*[:=]?\s*(?:tensor\(|tf\.Tensor\()?-?\d""")
_IN_WORDS = regex(r"(?i)\b(?:is_?)?(?:nans?|infs?|infinity|(?:non-?)?finite)\b")
_LONGEST_LABEL, _MOST_VALUES = 60, 200


def printed_non_finite(output: str) -> str | None:
    """Return which quantity was printed as NaN or infinity, such as `loss nan`.

    A loss always counts. Another quantity counts only as NaN, and if it is never printed again.
    """
    if not any(word in output for word in ("nan", "NaN", "inf")):
        return None
    text, other = without_escapes(output), None
    for value in list(_VALUE.finditer(text))[-_MOST_VALUES:]:
        before = text[max(0, value.start() - _LONGEST_LABEL) : value.start()]
        before = re.split(r"[\r\n]", before)[-1]
        if not (label := _LABEL.search(before)):
            continue
        if value[0] != "inf":
            if label[1]:
                return f"{label[1]} nan"
            other = f"{label[2]} nan" if text.find(label[2], value.end()) < 0 else other
        elif label[1] and not _NO_LOSS_YET.search(before[max(0, label.start() - 8) :]):
            other = f"{label[1]} inf"
    return other


def prints_a_loss(output: str) -> bool:
    return bool(_FINITE_LOSS.search(without_escapes(output)))


def speaks_of_nan(crash: Crash, source: str = "") -> bool:
    """Tell whether a failure's message, or its line of source, is about NaN or infinity."""
    return bool(_IN_WORDS.search(f"{crash.message} {source}"))
