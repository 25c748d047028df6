"""Reduces a message to what stays the same from one attempt and one machine to the next."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse import demangle_within
from recrash.signature.catalogue import catalogue

_LONGEST = 600
_MOST_WORDS = 12

_COLOUR = regex(r"\x1b\[[\d;]*+m")
_QUOTED = regex(r"""(?<![\w'"])[bu]?(?:'([^']*+)'|"([^"]*+)"|`([^`']*+)[`'])(?!\w)""")
_NAME = regex(r"[A-Za-z_][\w.]{0,80}+")
_BRACKETED = regex(r"\[[^\[\]]*+\]|\{[^{}]*+\}|<[^<>\s][^<>]*+>|(?<!\w)\([^()]*+\)")
# Paths, addresses, mail, file names, and any word with a digit in it.
_VARYING = regex(r"[\d/\\@]|^\W*+tmp\w{6}|\w\.[a-z]{1,4}\W*+$|^\W*+[a-f]{8,}+\W*+$")
_PATH = regex(r"""(?<![^\s(=])(?:[A-Za-z]:\\|~?/)(?:[^\s/\\]++(?: [^\s/\\:,]++){0,2}?[/\\])++""")
_SENTENCE_END = regex(r"(?<=\S{2})(?<!\bvs)(?<!e\.g)[.!?;](?: |$)")
_COUNTED = regex(r"(?<=\d )([a-z]{3,}?)(?:s|\(s\))(?!\w)")  # 1 row, 2 rows
_WORD = regex(r"[^\W\d_]++")
_CONDITION = regex(r"(?:Check|CHECK|Assertion) failed: ")


@dataclass(frozen=True)
class Gist:
    line: str  # the first line, in the wording that all versions share
    words: tuple[str, ...]  # what is compared
    reworded: tuple[str, ...]  # the names of the rules that changed it
    is_stock: bool
    names_its_bug: bool


def gist(crash: Crash, blank: Sequence[re.Pattern[str]]) -> Gist:
    rules = catalogue()
    line, reworded = first_line(crash), []
    for pattern in blank:
        line, changes = pattern.subn(" ", line)
        reworded += [f"your pattern {pattern.pattern}"] if changes else []
    for wording in rules.wordings:
        if wording.when in line and wording.kind in (None, crash.kind):
            line, changes = re.subn(wording.pattern, wording.becomes, line)
            reworded += [wording.name] if changes else []
    anywhere = next(filter(None, (re.search(pattern, line) for pattern in rules.anywhere)), None)
    words = _words(line, crash) + (anywhere.groups() if anywhere else ())
    is_stock = crash.kind is not Kind.EXCEPTION and bool(re.search(rules.stock, line))
    return Gist(line, words, tuple(reworded), is_stock, bool(anywhere))


def first_line(crash: Crash) -> str:
    message = _COLOUR.sub("", (crash.message or "")[:5000]).strip()
    line = " ".join(message.partition("\n")[0].split())[:_LONGEST]
    line = unicodedata.normalize("NFC", line)  # macOS spells accents in two characters
    return demangle_within(line.translate(str.maketrans("‘’“”", "''\"\"")))


def class_name(crash: Crash) -> str:
    """Return the class of a crash's exception, without its module.

    The module moves between versions, and notebooks leave it out.
    """
    return (crash.type or "").rpartition(".")[2]


def _words(line: str, crash: Crash) -> tuple[str, ...]:
    if class_name(crash) == "KeyError" and not re.match(
        r"""['"]?[^\W\d]\S*+(?<!') \S++ \S""", line
    ):
        return ()  # the key itself
    if crash.kind is Kind.CHECK and (condition := _CONDITION.match(line)):
        return _condition_words(line[condition.end() :])
    names: list[str] = []

    def unquoted(found: re.Match[str]) -> str:
        text = found[1] or found[2] or found[3] or ""
        is_code = class_name(crash) in catalogue().quoting_names or bool(found[3])
        if is_code and _NAME.fullmatch(text.removesuffix("()").replace("::", ".")):
            names.append(text.replace("_", ""))
        return "0"

    line = _QUOTED.sub(unquoted, _PATH.sub("/", line))
    for _ in range(3):
        line = _BRACKETED.sub("0", line)
    line = _without_value(_SENTENCE_END.split(line, maxsplit=1)[0])
    return (*_steady_words(line)[:_MOST_WORDS], *names[:3])


def _without_value(line: str) -> str:
    """Drop a single word after a message's last colon, if it is likely to be data.

    In "unknown user: alice", what follows the colon is data. In "CUDA error: out of memory" it is
    the point.
    """
    said, colon, value = line.rpartition(": ")
    return said if colon and " " in said and " " not in value else line


def _steady_words(text: str) -> list[str]:
    text = _COUNTED.sub(r"\1", text)
    steady = " ".join(token for token in re.split(r"[\s=]", text) if not _VARYING.search(token))
    return _WORD.findall(steady.replace("_", "").lower())


def _condition_words(condition: str) -> tuple[str, ...]:
    """Return the words and operators of a failed check's condition.

    A condition is source code, so its operators count, and it is the same every time.
    """
    condition = _BRACKETED.sub("", _QUOTED.sub("", condition)) if ": " in condition else condition
    tokens = (token for token in condition.split() if not re.search(r"\w/\w|0x|^\W*\d\d", token))
    code = re.sub(r"(?<=\w)\d+|_", "", " ".join(tokens))
    return tuple(re.findall(r"[^\W\d]++|[<>=!]=?", code)[:_MOST_WORDS])
