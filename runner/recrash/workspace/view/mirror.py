"""A folder that stands for `/`, in which some folders and files are copies.

The rest are stand-ins: links to the real ones, which give way to copies when that is needed.
"""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from recrash.model.attempt import Effect, Write
from recrash.model.job import Copy, Substitute
from recrash.workspace.folders import copy_file, exchange, remove_tree
from recrash.workspace.paths import (
    BYTECODE,
    ancestors,
    home_folder,
    is_environment,
    is_litter,
    is_within,
)
from recrash.workspace.view.base import write_substitute

# These bound the time that a copy takes, whatever lies beside the script.
_MOST_ENTRIES, _MOST_IN_A_FOLDER = 4000, 1000
_MOST_BYTES, _LARGEST_FILE = 64 * 2**20, 8 * 2**20
_MOST_BYTES_IF_NOTICED = 256 * 2**20  # for the files that are copied only so as not to be links
# This prefix marks a stand-in's target as not the user's, without changing where it leads.
_STAND_IN = "/./"
_DEVICES = ("/dev", "/proc", "/sys")
_SMALL_CACHES = (".pytest_cache",)


@dataclass(slots=True)
class Plan:
    """What a mirror is made from. Its paths are real ones, without links."""

    folders: set[str] = field(default_factory=set)  # made anew, with an entry for each real one
    on_the_way: set[str] = field(default_factory=set)  # likewise, unless they hold too many
    files: set[str] = field(default_factory=set)  # copied
    shared: set[str] = field(default_factory=set)  # linked in any case
    noticed: tuple[str, ...] = ()  # in these folders, a program is to meet no stand-in

    def add(self, path: str) -> None:
        """Make one file or folder private, whatever its size."""
        self.on_the_way.update(ancestors(path))
        if os.path.isfile(path):
            self.files.add(path)
            self.folders.add(os.path.dirname(path))
        elif os.path.isdir(path):
            self.folders.add(path)

    def add_tree(self, top: str) -> None:
        """Make as much of a folder private as is quick: sources first, then small files."""
        self.add(top)
        pending, files, room = [top], [], _MOST_ENTRIES
        for folder in pending:
            entries = _entries(folder, min(room, _MOST_IN_A_FOLDER) + 1)
            if folder != top and len(entries) > min(room, _MOST_IN_A_FOLDER):
                continue
            room = max(0, room - len(entries))
            self.folders.add(folder)
            for entry in entries:
                if entry.name.startswith(".") and is_within(home_folder(), folder):
                    continue  # the settings and caches of other programs
                if entry.is_file(follow_symlinks=False):
                    with contextlib.suppress(OSError):
                        files.append((entry.name[-3:] != ".py", entry.stat().st_size, entry.path))
                elif entry.is_dir(follow_symlinks=False) and room and entry.path not in self.shared:
                    is_skipped = entry.name not in _SMALL_CACHES and is_litter(entry.path)
                    is_slot = entry.name.startswith("recrash-")
                    pending += [] if is_skipped or is_slot else [entry.path]
        left = _MOST_BYTES
        for _, size, path in sorted(files):
            if size <= min(left, _LARGEST_FILE):
                left -= size
                self.files.add(path)


class Mirror:
    def __init__(self, root: str, plan: Plan) -> None:
        self.root, self.plan = root, plan
        self._made = plan.folders | plan.on_the_way
        # Each folder that was made -> its names -> what tells whether one has been changed.
        self._states: dict[str, dict[str, int | None]] = {}
        self._substitutes: Mapping[str, Substitute | Copy] = {}
        self._links: list[str] = []
        # Which environments are copied whole when a program looks. Otherwise they stay links.
        self.opens_environment: Callable[[str], bool] = lambda _: False
        self._spare_bytes = _MOST_BYTES_IF_NOTICED
        self._make_folder("/", root)
        self._mend_links()

    def writes(self) -> Iterator[Write]:
        pending = ["/"]
        for folder in pending:
            states = self._states[folder]
            entries = {entry.name: entry for entry in _entries(self.root + folder)}
            for name in states.keys() - entries.keys():
                if self._substitutes.get(path := os.path.join(folder, name), b"") is not None:
                    yield Write(path, Effect.DELETED)
            for name, entry in entries.items():
                path, is_folder = os.path.join(folder, name), entry.is_dir(follow_symlinks=False)
                if name not in states:
                    if name != BYTECODE:
                        yield Write(path + "/" * is_folder, Effect.CREATED)
                elif _state_of(entry) != states[name]:
                    yield Write(path + "/" * is_folder, Effect.CHANGED)
                elif is_folder:
                    pending.append(path)

    def restore(self, substitutes: Mapping[str, Substitute | Copy]) -> None:
        """Undo the writes, and put these substitutes in place of the real files."""
        paths = {write.path.rstrip("/") for write in self.writes()}
        if substitutes != self._substitutes:
            paths |= {*substitutes, *self._substitutes}
        self._substitutes = substitutes
        for path in sorted(paths):
            folder, name = os.path.split(path)
            if not self._is_own_folder(folder):
                continue  # a folder above it has just been put back, as a link or as nothing
            remove_tree(self.root + path)
            was_there = self._states[folder].pop(name, "") != ""
            if kept := self._copy_source(path):
                if os.path.lexists(kept.source):
                    write_substitute(path, self.root + path, kept)
                    self._note_tree(path)
            elif was_there and os.path.lexists(path):
                self._make(path, self.root + path)
        self._mend_links()

    def real_behind(self, link: str, target: str) -> str | None:
        """Return the real path behind a link if it is one of this mirror's stand-ins."""
        is_stand_in = target.startswith(_STAND_IN) and is_within(link, self.root)
        return target[2:] if is_stand_in and target[2:] not in _DEVICES else None

    def replace(self, link: str, real: str, with_content: bool = True) -> bool:
        """Replace a stand-in with a copy atomically. Return False if the real one is unreadable."""
        if not os.access(real, os.R_OK):
            return False
        remove_tree(unfinished := f"{self.root}.part")
        if os.path.isdir(real):
            self.plan.folders.add(real)
            self._made.add(real)
            self._make_folder(real, unfinished)
            exchange(unfinished, link)  # first, as only a writable folder can be moved
            self._note(real, _finish_folder(real, link))
        elif with_content:
            copy_file(real, unfinished)
            exchange(unfinished, link)
            self._note(real, _state(os.lstat(link)))
        else:
            os.close(os.open(unfinished, os.O_CREAT, 0o600))
            os.chmod(unfinished, os.stat(real).st_mode & 0o777)
            exchange(unfinished, link)
        self._mend_links()
        return True

    def replace_if_noticed(self, link: str, real: str) -> bool:
        """Replace a link that a program is looking at with a copy, while the allowance lasts."""
        if not any(is_within(real, top) for top in self.plan.noticed):
            return False
        if os.path.isdir(real):  # Python finds its environment by the path that it was run by
            if is_environment(real):
                return self.opens_environment(real) and self._replace_whole(link, real)
            return self.replace(link, real)
        if not os.path.isfile(real) or (size := os.path.getsize(real)) > self._spare_bytes:
            return False
        self._spare_bytes -= size
        return self.replace(link, real)

    def _replace_whole(self, link: str, real: str) -> bool:
        """Replace a link to a folder with a copy of all of it, if the allowance is enough."""
        size = 0
        for folder, _, names in os.walk(real):
            size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
            if size > self._spare_bytes:
                return False
        self._spare_bytes -= size
        remove_tree(unfinished := f"{self.root}.part")
        shutil.copytree(real, unfinished, symlinks=True)
        exchange(unfinished, link)
        self._note_tree(real)
        return True

    def prepare_listing(self, folder: str) -> None:
        """Replace the links to folders in a folder with copies, before a listing shows them."""
        for entry in _entries(folder) if is_within(folder, self.root) else ():
            if entry.is_symlink() and entry.is_dir():
                with contextlib.suppress(OSError):
                    if real := self.real_behind(entry.path, os.readlink(entry)):
                        self.replace_if_noticed(entry.path, real)

    def _is_own_folder(self, folder: str) -> bool:
        """Tell whether the mirror has this folder, with no link on the way that leads out of it."""
        copies = [self.root + each for each in (folder, *ancestors(folder))]
        return os.path.isdir(copies[0]) and not any(map(os.path.islink, copies))

    def _copy_source(self, path: str) -> Copy | None:
        """Return what belongs at a path that is a `Copy` substitute, or lies within one."""
        for top in (path, *ancestors(path)):
            if isinstance(kept := self._substitutes.get(top), Copy):
                return Copy(kept.source + path.removeprefix(top))
        return None

    def _note_tree(self, path: str) -> None:
        status = os.lstat(self.root + path)
        self._note(path, None if stat.S_ISLNK(status.st_mode) else _state(status))
        if stat.S_ISDIR(status.st_mode):
            self._states[path] = {}
            for name in set(os.listdir(self.root + path)) - {BYTECODE}:
                self._note_tree(f"{path}/{name}")

    def _note(self, path: str, state: int | None) -> None:
        folder, name = os.path.split(path)
        self._states.setdefault(folder, {})[name] = state

    def _make_folder(self, folder: str, copy: str) -> None:
        os.mkdir(copy)
        self._states[folder] = {}
        most = None if folder in self.plan.folders else _MOST_IN_A_FOLDER
        paths = {entry.path for entry in _entries(folder, most) if entry.name != BYTECODE}
        if (most and len(paths) >= most - 1) or not paths:  # too many, or it may not be listed
            planned = (*self._made, *self.plan.shared)
            paths |= {path for path in planned if path != "/" and os.path.dirname(path) == folder}
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                self._make(path, f"{copy}/{os.path.basename(path)}")

    def _make(self, path: str, copy: str) -> None:
        state = None
        if path in self._substitutes:
            write_substitute(path, copy, content := self._substitutes[path])
            state = _state(os.stat(copy)) if isinstance(content, bytes) else None
        elif path in self.plan.shared:
            os.symlink(path, copy)
        elif path in self._made:
            self._make_folder(path, copy)
            state = _finish_folder(path, copy)
        elif path in self.plan.files and os.access(path, os.R_OK):
            copy_file(path, copy)
            state = _state(os.stat(copy))
        elif os.path.islink(path):
            target = os.readlink(path)
            os.symlink(self.root + target if os.path.isabs(target) else target, copy)
            self._links.append(path)
        else:
            os.symlink(_STAND_IN + path[1:], copy)
        self._note(path, state)

    def _mend_links(self) -> None:
        """Point each copied link that is broken in the mirror at the real link.

        A link may lead through a folder that held too many names to be mirrored whole.
        """
        while self._links:
            path = self._links.pop()
            if os.path.exists(path) and not os.path.exists(self.root + path):
                with contextlib.suppress(OSError):
                    os.unlink(self.root + path)
                    os.symlink(path, self.root + path)


def _entries(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(itertools.islice(listing, most))
    except OSError:
        return []


def _finish_folder(real: str, copy: str) -> int:
    """Give a copied folder the rights that this user has in the real one, and return its state."""
    rights = sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(real, right))
    os.chmod(copy, stat.S_IMODE(os.stat(real).st_mode) & 0o077 | rights << 6)
    return _state(os.stat(copy))


def _state_of(entry: os.DirEntry[str]) -> int | None:
    return None if entry.is_symlink() else _state(entry.stat())


def _state(status: os.stat_result) -> int:
    """Return a number that changes when a file's content or a folder's mode does.

    A write just after a copy may leave the ctime as it is, since that clock is coarse.
    """
    if stat.S_ISDIR(status.st_mode):
        return -status.st_mode
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_mode))
