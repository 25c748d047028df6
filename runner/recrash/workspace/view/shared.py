"""The paths that are the real ones in a view, with the files that a database keeps beside it."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable

from recrash.model.patterns import regex
from recrash.workspace.output import replace_file
from recrash.workspace.paths import is_within

_COMPANIONS = ("-journal", "-wal", "-shm", ".wal")
_NAME = regex(r".*\.(db3?|sqlite3?|duckdb)")


def is_database(path: str) -> bool:
    """Tell whether a file is a database, by how it starts or, if it is empty, by its name."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                start = file.read(16)
            is_known = start == b"SQLite format 3\0" or start[8:12] == b"DUCK"
            return is_known or (not start and bool(_NAME.fullmatch(path)))
    return False


def companions(path: str) -> list[str]:
    """Return the paths where a database at this path keeps its journal or its write-ahead log."""
    return [path + suffix for suffix in _COMPANIONS]


def is_shared(path: str, shared: Iterable[str]) -> bool:
    return any(is_within(path, each) or path in companions(each) for each in shared)


def deliver(path: str, private_path: Callable[[str], str | None]) -> None:
    """Copy a shared path that was made or replaced in the view to the real one."""
    private = private_path(path) or ""
    if os.path.isdir(private) and not os.path.lexists(path):
        shutil.copytree(private, path, symlinks=True, dirs_exist_ok=True)
    is_replaced = _deliver_file(private, path)
    for companion in companions(path) if is_database(path) else ():
        if not _deliver_file(private_path(companion) or "", companion) and is_replaced:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(companion)  # it belongs to the database that was there before


def _deliver_file(private: str, path: str) -> bool:
    if not os.path.isfile(private) or (os.path.exists(path) and os.path.samefile(private, path)):
        return False
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(private, "rb") as source, replace_file(path) as target:
        shutil.copyfileobj(source, target)
    return True
