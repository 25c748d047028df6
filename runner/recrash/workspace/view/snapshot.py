"""A copy of some files in a view, from which they can be put back as they were."""

import itertools
import os
import shutil
import stat
from collections.abc import Iterable, Iterator

from recrash.workspace.folders import remove_tree

# Beyond these, putting them back for each attempt costs more than a fork saves.
_MOST_FILES, _MOST_BYTES = 2000, 64 * 2**20


class Snapshot:
    """A copy of what is at some paths, which need not exist. Make and use it inside the view."""

    def __init__(self, paths: Iterable[str], folder: str) -> None:
        os.makedirs(folder)
        self._copies = {path: f"{folder}/{number}" for number, path in enumerate(paths)}
        for path, copy in self._copies.items():
            _copy(path, copy)

    def __bool__(self) -> bool:
        return bool(self._copies)

    def restore(self) -> None:
        for path, copy in self._copies.items():
            remove_tree(path)
            _copy(copy, path)


def can_be_copied(paths: Iterable[str]) -> bool:
    """Tell whether the paths hold only files, folders and links, and little enough to copy."""
    found = list(itertools.islice(_statuses(paths), _MOST_FILES + 1))
    kinds = {stat.S_IFMT(status.st_mode) for status in found}
    is_small = len(found) <= _MOST_FILES and sum(each.st_size for each in found) <= _MOST_BYTES
    return is_small and kinds <= {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK}


def latest_change(paths: Iterable[str]) -> int | None:
    """Return when anything at these paths last changed, or None if there is too much to check."""
    found = list(itertools.islice(_statuses(paths), _MOST_FILES + 1))
    return max((s.st_ctime_ns for s in found), default=0) if len(found) <= _MOST_FILES else None


def _statuses(paths: Iterable[str]) -> Iterator[os.stat_result]:
    for path in paths:
        walked = () if os.path.islink(path) else os.walk(path)
        inner = (f"{top}/{name}" for top, folders, files in walked for name in folders + files)
        for each in itertools.chain([path], inner):
            try:
                yield os.lstat(each)
            except OSError:
                continue


def _copy(source: str, target: str) -> None:
    if os.path.isdir(source) and not os.path.islink(source):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    elif os.path.lexists(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
