"""Decodes the files that users save: logs, YAML, lists of requirements and source.

A file that does not name its encoding is UTF-8, UTF-16 or UTF-32, which the standard library tells
apart. No other is guessed at: the same bytes are valid in most, and mean something else in each.
"""

import codecs
import io
import tokenize
from collections.abc import Iterable, Iterator
from json import detect_encoding
from typing import BinaryIO, TextIO

from recrash.model.errors import BadInput


def decoded(raw: bytes, path: str | None = None) -> str:
    """Return the text of a file that says what to run. Raises BadInput unless it is all Unicode."""
    try:
        return raw.decode(detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = len(f"{error.object[: error.start].decode(error.encoding)}.".splitlines())
        raise BadInput(
            f"is not Unicode: the byte 0x{error.object[error.start]:02X} could be any of"
            " several characters",
            "Save it as UTF-8, as `iconv -f WINDOWS-1252 -t UTF-8` does for a Western file.",
            f"{path}:{line}" if path else f"line {line}",
        ) from None


def decoded_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of a log, which may hold any byte. What is not Unicode becomes U+FFFD."""
    decoder = None
    for block in blocks:
        decoder = decoder or codecs.getincrementaldecoder(detect_encoding(block))("replace")
        yield decoder.decode(block)


def python_source(file: BinaryIO) -> TextIO:
    """Open a Python file as text, by its coding line. Raises SyntaxError where Python would."""
    encoding, _ = tokenize.detect_encoding(file.readline)
    file.seek(0)
    return io.TextIOWrapper(file, encoding, "replace")
