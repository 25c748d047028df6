"""Puts any text into GitHub-flavoured Markdown so that it stays text."""

import re
from collections.abc import Sequence

from recrash.model.patterns import regex
from recrash.model.text import printable

# An underscore inside a word starts no emphasis, and names are full of them.
_SPECIAL = regex(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|#$|(?<=\d)[.)](?= |$)")
# Forges notify @someone and link #12, even behind a backslash. A word joiner stops it.
_LINKED = regex(r"(?<=\B@)(?=\w)|(?<=[#!])(?=\d)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str) -> str:
    """Escape text as one line, for a paragraph, a heading, a list item or a table cell."""
    line = printable(" ".join(text.split())).translate(_ENTITIES)
    return _LINKED.sub("&#8288;", _SPECIAL.sub(r"\\\g<0>", line))


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = ([escape(cell) for cell in row] for row in (headers, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))
