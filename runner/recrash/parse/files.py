"""Reads a log from a file, or from standard input."""

import gzip
import itertools
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from typing import Any

from recrash.model.encoding import decoded_blocks
from recrash.model.errors import BadInput
from recrash.parse.clean.sift import sift
from recrash.parse.formats import MARKERS

_BLOCK = 1 << 18
_BLOCKS_AT_EACH_END = 32
_GZIP = b"\x1f\x8b"
_HOLE = bytes(4)  # starts a log that was emptied while a program was writing to it
_NOT_TEXT = {
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive",
    b"\x7fELF": "a program, or a core file that is not given by its path",
}


def file_text(path: str) -> str:
    """Return the text of a log, sifted if it is huge. `-` is standard input."""
    with opened(path) as (file, _):
        return text_of(file, path)


@contextmanager
def opened(path: str) -> Iterator[tuple[BufferedIOBase, bytes]]:
    """Open a log, unzipped, and yield it with its first bytes. A read error becomes BadInput."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if file.peek(2).startswith(_GZIP):
                file = stack.enter_context(gzip.open(file))
            yield file, file.peek(_BLOCK)
    except IsADirectoryError:
        raise BadInput("is a folder", "Name the logs in it, such as logs/*.txt.", path) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"cannot be read: {reason}", "Name a log, or - for stdin.", path) from None


def text_of(file: BufferedIOBase, path: str) -> str:
    """Return the text of an open log, sifted if it is huge."""
    return sift(decoded_blocks(_blocks(file, "standard input" if path == "-" else path)), MARKERS)


def whole_text_of(file: BufferedIOBase, path: str) -> str:
    """Return the text of an open log unsifted, or only its start and end if it is vast."""
    pieces = decoded_blocks(_blocks(file, "standard input" if path == "-" else path))
    start = "".join(itertools.islice(pieces, _BLOCKS_AT_EACH_END))
    return start + "".join(deque(pieces, _BLOCKS_AT_EACH_END))


def _blocks(file: BufferedIOBase, name: str) -> Iterator[bytes]:
    block = file.read(_BLOCK)
    while block.startswith(_HOLE):
        block = block.lstrip(b"\0") + file.read(_BLOCK)
    for start, what in _NOT_TEXT.items():
        if block.startswith(start):
            raise BadInput(f"is {what}, not a log", "Give the error as plain text.", name)
    while block:
        yield block
        block = file.read(_BLOCK)
