"""Undoes what terminals, log collectors and Markdown do to a log."""

import contextlib
import html
import json
import re
from collections.abc import Iterable, Iterator

from recrash.model.patterns import regex
from recrash.parse.clean.flattened import unflattened
from recrash.parse.clean.prefixes import without_prefixes
from recrash.parse.clean.records import as_traceback

LONGEST_LINE = 4000

_ESCAPE = regex(
    r"\x1b\[[0-9;:?]{0,40}+[A-Za-z]|\x1b\][^\x07\x1b\n]{0,300}+(?:\x07|\x1b\\)|\x1b[(=>]B?"
)
_SPELT_ESCAPE = regex(
    r"(?:␛|←|\\x1b|\\u001b|\\033|\^\[|#033|\ufffd)\[[0-9;:?]{0,40}+[A-Za-z]"
    r"|\[[0-9][0-9;]{0,20}+m(?![s\]\d])"
)
_LOOKALIKES = {"\xa0": " ", "“": '"', "”": '"', "‘": "'", "’": "'"}
_LOOKALIKES |= {"\ufeff": "", "\u200b": "", "\u2028": "\n", "#012": "\n"}
_PROGRESS_BAR_END = regex(r"(ETA: [\d:]++s?+|it/s\]|s/it\]|s/step)(?=[A-Za-z])")
_TAG = regex(r"</?(?:pre|code|details|summary|p|b|blockquote)>|<(br) ?/?>")
_ENTITY = regex(r"&(?:lt|gt|quot|amp|nbsp|apos|#39|#34|#x27|#8203);")
_LINK = regex(r"\[([^\[\]\n]{1,400}+)\]\((?:https?|file|vscode[\w-]*+):[^()\s]{0,2000}+\)")
_ANCHOR = regex(r"<a href=[^<>\n]{1,2000}+>([^<>\n]{0,400}+)</a>")
_BOLD_NAME = regex(r"\*\*(\w++)\*\*")
_MARKDOWN_ESCAPE = regex(r"\\([_*#<>`\[\]])")
_FENCE = regex(r"\s*+(?:```++|~~~++(?=[\w+-]*+$))(?:[\w+-]{1,12}+$)?")
_NO_MESSAGE = regex(r"\s*+[\w.]++(?<=Error|ption):\s*+")
_LIST_ITEM = regex(r"""^['"], b?['"]""")
_ESCAPED_BREAK = regex(r"(?:\\r)?\\n(?:['\"], b?['\"])?")
_ESCAPED_REPORT = regex(r"\\n(?:['\"], b?['\"])?(?: |\\t)*+(?:File \\*+\"|what\(\)|@ |\*\*\* )")
_NAMES_AN_ERROR = regex(r"\s*+(?:E  |FAILED |[\w.]*(?:Error|Exception): )")
_CHATTER = regex(
    r"(?:[IW]\d{4,8} [\d:.]++ ++\d++ |[IW] )[^\s\]]++\] (?!OP_REQUIRES)"
    r"|(?:WARNING|INFO|DEBUG):(?! \w+Sanitizer)|\[(?:WARN|WARNING|INFO|DEBUG)\] "
)
_INTRODUCES_A_REPORT = regex(
    r"Traceback \(most|Exception ignored|[Rr]etry|alling back|(?:Error|Exception)'>"
)
_WARNING = regex(r"[^\s:]++(?::[^\s:]++)?:\d++: \w*Warning: ")
_STARTS_RECORD = regex(
    r"\s*+(?:File \"|Traceback |#?\d++\s|frame #|@ |E  |[\w.]*(?:Error|Exception)\b|\*\*\* |$)"
)


def printed_lines(text: str) -> list[str]:
    """Return the lines of a program's output, without what its launcher and its logger added."""
    lines = [
        part
        for line in _without_controls(text).split("\n")
        for part in ([line] if _NAMES_AN_ERROR.match(line) else _unescaped(line))
    ]
    return [_LIST_ITEM.sub("", line) for line in _without_chatter(without_prefixes(lines))]


def pasted_lines(text: str) -> list[str]:
    """Return the lines of a paste as they were once printed, as near as can be told."""
    text = _without_markup(_SPELT_ESCAPE.sub("", _without_controls(text)))
    lines = [part for line in text.split("\n") for part in _unescaped(line)]
    lines = without_prefixes([_unfenced(line) for line in _ended_at_fences(_unwrapped(lines))])
    return [_LIST_ITEM.sub("", line) for line in _without_chatter(lines)]


def short_lines(lines: Iterable[str]) -> list[str]:
    """Cut each line to a length that bounds what any reader's patterns can cost."""
    return [line[:LONGEST_LINE].rstrip(" \t") for line in lines]


def _without_controls(text: str) -> str:
    text = _ESCAPE.sub("", text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return _PROGRESS_BAR_END.sub("\\1\n", text)


def _without_markup(text: str) -> str:
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    for lookalike, plain in _LOOKALIKES.items():
        text = text.replace(lookalike, plain)
    text = _TAG.sub(lambda found: "\n" if found[1] else "", text)
    text = _LINK.sub(r"\1", _ANCHOR.sub(r"\1", text))
    if any(sign in text for sign in ("\\<module", "\\_\\_", "\\#0")):
        text = _MARKDOWN_ESCAPE.sub(r"\1", text)
    return _BOLD_NAME.sub(lambda name: f"__{name[1]}__" if name[1].islower() else name[1], text)


def _unescaped(line: str) -> list[str]:
    """Return the lines of a log that sits in a JSON record or a Python repr, or else this line."""
    if '"imageOffset"' in line:
        return [line]  # a crash report that is JSON itself
    if line.startswith("{") and line.rstrip().endswith("}"):
        with contextlib.suppress(ValueError, RecursionError):
            if texts := list(_strings(json.loads(line))):
                parts = "\n".join(texts).split("\n")
                return [inner for part in parts for inner in _unescaped(part)]
    if "\\n" in line and _ESCAPED_REPORT.search(line):
        pieces = (_ESCAPED_BREAK.sub("\n", piece) for piece in line.split("\\\\"))
        text = "\\".join(pieces).replace('\\"', '"').replace("\\'", "'")
        return text.split("\n")
    return [line]


def _strings(record: object) -> Iterator[str]:
    if isinstance(record, list):
        yield from (text for item in record for text in _strings(item))
    elif isinstance(record, dict) and (traceback := as_traceback(record)):
        yield traceback
    elif isinstance(record, dict):
        for key, value in record.items():
            if isinstance(value, str) and (key in ("log", "message", "msg") or "\n" in value):
                yield value.removesuffix("\n")
            elif key in ("textPayload", "MESSAGE", "stackTrace", "traceback"):
                yield from map(str, value) if isinstance(value, list) else [str(value)]
            else:
                yield from _strings(value)


def _unwrapped(lines: list[str]) -> list[str]:
    """Join the lines that a terminal broke at its right edge."""
    width = max(map(len, lines), default=0)
    full = [n for n, line in enumerate(lines[:-1]) if len(line) == width]
    broken = {
        n
        for n in full
        if width <= 400 and not _is_drawn(lines[n]) and not _starts_anew(*lines[n : n + 2])
    }
    distinct = {re.sub(r"\d", "", lines[number]) for number in broken}
    if width < 60 or len(distinct) < 2 or len(broken) < len(full) / 2:
        return lines
    ends = ("" if number in broken else "\n" for number in range(len(lines)))
    return "".join(line + end for line, end in zip(lines, ends, strict=True)).split("\n")[:-1]


def _is_drawn(line: str) -> bool:
    return line.rstrip().endswith(
        ("====", "----", "____", "_ _", "!!", "%]", "│", "╮", "╯", "call last)")
    )


def _starts_anew(line: str, following: str) -> bool:
    is_alike = line[:2] == following[:2]  # a prefix, or the next of a list
    return is_alike or following.startswith(("  ", "\t")) or bool(_STARTS_RECORD.match(following))


def _ended_at_fences(lines: list[str]) -> list[str]:
    """Drop the colon of an empty message that ends a block, so that it takes in no prose."""
    ended = list(lines)
    fences = [n for n, line in enumerate(lines) if line.count("```") == 1]
    for closing in fences[1::2]:
        last = closing - 1
        while not lines[last].strip():
            last -= 1
        if _NO_MESSAGE.fullmatch(lines[last]):
            ended[last] = lines[last].rstrip().removesuffix(":")
    return ended


def _unfenced(line: str) -> str:
    if fence := _FENCE.match(line):
        line = line[fence.end() :]
    if line.endswith("``") or (line.endswith("`") and line.count("`") % 2):
        return line.rstrip("`").removeprefix("`")
    return line[1:].removesuffix("`") if line.startswith("`") and line.count("`") < 3 else line


def _without_chatter(lines: list[str]) -> Iterator[str]:
    """Drop warnings and routine log lines, which other threads print amid a report."""
    after_warning = False
    for line in lines:
        is_its_source = after_warning and line.lstrip().startswith(("warnings.warn", "warn("))
        after_warning = bool(_WARNING.match(line))
        is_chatter = after_warning or is_its_source or _CHATTER.match(line)
        if not is_chatter or _INTRODUCES_A_REPORT.search(line) or unflattened(line)[1:]:
            yield line
