"""Keeps what attempts wrote after they reached a server, as it may be the only record."""

import filecmp
import itertools
import os
import stat
from collections.abc import Iterable, Iterator

from recrash.workspace.folders import copy_file, remove_tree
from recrash.workspace.paths import BYTECODE

_LARGEST_WITH_VERSIONS = 8 * 2**20


class KeptWrites:
    """Gives each attempt a numbered folder in `top`, with the files that it made or changed."""

    def __init__(self, top: str) -> None:
        self.top = top
        self._numbers = itertools.count(1)
        self._latest: dict[str, tuple[tuple[int, ...], str]] = {}  # its version, and its copy

    def add(self, files: Iterable[tuple[str, str]]) -> str | None:
        """Copy the new or changed ones among these (name, path) files into a new folder.

        Return that folder, or None if no file was new.
        """
        folder = None
        for name, path in files:
            status = os.stat(path)
            version = (status.st_ino, status.st_ctime_ns, status.st_size)
            known, earlier = self._latest.get(name, ((), ""))
            if version != known:
                folder = folder or self._new_folder()
                os.makedirs(os.path.dirname(copy := f"{folder}/{name}"), exist_ok=True)
                copy_file(path, copy)
                self._latest[name] = version, copy
                if earlier and _supersedes(copy, earlier):
                    remove_tree(earlier)
        return folder

    def _new_folder(self) -> str:
        os.makedirs(self.top, 0o700, exist_ok=True)
        while True:
            try:
                os.mkdir(folder := f"{self.top}/{next(self._numbers)}")
            except FileExistsError:  # another job slot's
                continue
            return folder


def files_at(name: str, path: str) -> Iterator[tuple[str, str]]:
    """Yield (name, path) for each readable plain file at or below a path, following no links."""
    if not os.access(path, os.R_OK, follow_symlinks=False):
        return
    kind = stat.S_IFMT(os.lstat(path).st_mode)
    if kind == stat.S_IFREG:
        yield name, path
    elif kind == stat.S_IFDIR and os.path.basename(path) not in (BYTECODE, ".pytest_cache"):
        for inner in os.listdir(path):
            yield from files_at(os.path.join(name, inner), f"{path}/{inner}")


def save_changed(folder: str, original: str | None, saved: str) -> None:
    """Copy to `saved` the files in which a copy of a folder differs from its original."""
    for name, path in files_at("", folder):
        source = f"{original}/{name}"
        if not (original and os.path.isfile(source) and filecmp.cmp(source, path)):
            os.makedirs(os.path.dirname(copy := f"{saved}/{name}"), exist_ok=True)
            copy_file(path, copy)


def _supersedes(new: str, old: str) -> bool:
    """Tell whether an older copy can go: the file has only grown, or is too large to keep twice."""
    if not os.path.exists(old) or os.path.getsize(old) > _LARGEST_WITH_VERSIONS:
        return True
    with open(old, "rb") as before, open(new, "rb") as after:
        return (content := before.read()) == after.read(len(content))
