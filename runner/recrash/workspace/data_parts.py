"""The files of a folder or the rows of a file, and what attempts see when only some are kept."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass

from recrash.model.attempt import Place
from recrash.model.errors import BadInput
from recrash.model.job import Substitutes
from recrash.model.text import size_text
from recrash.workspace.data import TABLES

Kept = frozenset[int]  # indexes
MOST_BYTES, MOST_PARTS = 512 * 2**20, 5_000_000


@dataclass(frozen=True)
class Files:
    """A set of data files, each of which is one part."""

    paths: Sequence[str]
    stand_in: int | None = None  # the file that takes the others' places; with none, they are gone
    repeats_kept: bool = False  # kept files fill those places, so a job that samples meets them

    def __len__(self) -> int:
        return len(self.paths)

    def substitutes(self, kept: Kept) -> Substitutes:
        fillers = sorted(kept) if self.repeats_kept and kept else [self.stand_in]
        instead = itertools.cycle(None if n is None else self.paths[n] for n in fillers)
        pairs = ((p, next(instead)) for n, p in enumerate(self.paths) if n not in kept)
        return {path: other for path, other in pairs if path != other}

    def place(self, index: int) -> Place:
        return Place(_shown(self.paths[index]), None, None)


@dataclass(frozen=True)
class Rows:
    """A data file whose rows are its parts. The header is always kept."""

    path: str
    header: bytes
    rows: Sequence[bytes]

    def __len__(self) -> int:
        return len(self.rows)

    def content(self, kept: Kept) -> bytes:
        return self.header + b"".join(self.rows[index] for index in sorted(kept))

    def substitutes(self, kept: Kept) -> Substitutes:
        return {self.path: self.content(kept)}

    def place(self, index: int) -> Place:
        line = len((self.header + b"".join(self.rows[:index])).splitlines()) + 1
        text = self.rows[index][:200].decode("utf-8", "backslashreplace").strip()
        return Place(_shown(self.path), line, None, text)


Parts = Files | Rows


def rows_of(path: str) -> Rows:
    """Read a file as rows of bytes, whatever its encoding, or raise BadInput."""
    try:
        with open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"cannot be read: {error.strerror}", "Check its permissions.", path
        ) from None
    if len(content) > MOST_BYTES or content.count(b"\n") > MOST_PARTS:
        problem = f"is over {size_text(MOST_BYTES)} or {MOST_PARTS:,} rows"
        raise BadInput(problem, "Cut it with `split`, and give the piece that fails.", path)
    if b"\0" in content[:200] and (content[:2] in (b"\xff\xfe", b"\xfe\xff") or b"\0\0" in content):
        raise BadInput(
            "is binary or UTF-16, and has no rows to cut", "Save it as UTF-8 text.", path
        )
    is_table = path.lower().endswith(TABLES)
    rows = content.splitlines(keepends=True)
    rows = _with_quoted_breaks(rows) if is_table and b'"' in content else rows
    has_digits = [any(48 <= byte <= 57 for byte in row) for row in rows[:2]]
    if rows and (is_table or (has_digits == [False, True] and not rows[0].startswith(b"{"))):
        return Rows(path, rows[0], rows[1:])
    return Rows(path, b"", rows)


def _with_quoted_breaks(lines: list[bytes]) -> list[bytes]:
    """Join the lines of each row that has a line break inside quotes.

    A quote that is not closed soon is a fault in its row, and does not swallow the rest.
    """
    rows, at = [], 0
    while at < len(lines):
        end = at + 1
        if lines[at].count(b'"') % 2:
            ends = (n for n in range(end, min(at + 100, len(lines))) if lines[n].count(b'"') % 2)
            end = next(ends, at) + 1
        rows.append(b"".join(lines[at:end]))
        at = end
    return rows


def _shown(path: str) -> str:
    near = os.path.relpath(path)
    return path if near.startswith("..") else near
