"""What happens when an attempt is about to write, in each kind of view."""

import errno
import os
import stat
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

from recrash.model.text import one_line, size_text
from recrash.workspace.folders import has_room_for
from recrash.workspace.intercept import file_calls
from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.file_calls import Act, FileUse
from recrash.workspace.intercept.interceptor import Policy
from recrash.workspace.paths import BYTECODE, SHARED_MEMORY, is_within
from recrash.workspace.view.mirror import Mirror

_LARGE = 64 * 2**20  # a copy of this size is worth a word, and is not charged to the attempt
_MOST_REFUSED = 100
_ON_CONTENT = (Act.OPEN, Act.CHANGE, Act.LINK_TO)

Holding = Callable[[], AbstractContextManager[None]]


class WritePolicy(Policy):
    """The base of the policies about writes, which records refusals and large copies.

    `holding` counts the time that a copy takes, and `folder` is where copies go.
    """

    def __init__(self, holding: Holding, folder: str) -> None:
        self._holding, self._folder = holding, folder
        self.refused: dict[str, None] = {}  # real paths, in order
        self.notes: dict[str, None] = {}

    def _refuse(self, use: FileUse, path: str, exists: bool) -> int | None:
        """Return the errno that refuses a write, or None for a call that would fail anyway."""
        may_create = use.act in (Act.CREATE, Act.REPLACE) or use.flags & os.O_CREAT
        if use.act is Act.CREATE if exists else not may_create:
            return None
        if not exists and not os.path.isdir(os.path.dirname(path)):
            return None
        if use.act is Act.LINK_TO:
            return errno.EXDEV  # after which tools copy the file
        is_allowed = os.access(path if exists else os.path.dirname(path), os.W_OK)
        if is_allowed and BYTECODE not in path and len(self.refused) < _MOST_REFUSED:
            self.refused[path] = None
        return errno.EACCES

    def _copy(self, real: str, copy: Callable[[], object]) -> None:
        """Call `copy` to make a real file private, or raise _NoRoom if it would not fit."""
        size = os.path.getsize(real)
        if size < _LARGE:
            copy()
            return
        if not has_room_for(real, self._folder):
            self.refused[real] = None
            raise _NoRoom
        with self._holding():
            copy()
        why = f"{one_line(real, 200)} was opened for writing"
        self.notes[f"{why}, so the view needed a copy of all its {size_text(size)}"] = None


class _NoRoom(Exception):
    """A private copy of a file would not fit."""


class CopyWrites(WritePolicy):
    """Puts a copy in the place of each stand-in that a call would write through or notice.

    It refuses the writes that still lead outside.
    """

    def __init__(self, holding: Holding, folder: str) -> None:
        super().__init__(holding, folder)
        self.triggers = file_calls.writes_and_looks()
        self.mirror: Mirror | None = None
        self.writable: Collection[str] = ()
        self.has_backstop = False  # a sandbox, which refuses writes without looking
        self.shared_memory: set[str] = set()  # the names there that attempts have made

    def decide(self, call: Call) -> int | None:
        try:
            errors = (self._decide(call, use) for use in file_calls.uses_of(call))
            return next(filter(None, errors), None)
        except _NoRoom:
            return errno.EACCES
        except PermissionError:
            is_covered = self.has_backstop and not file_calls.changes_metadata(call)
            return None if is_covered or file_calls.only_looks(call) else errno.EACCES

    def _decide(self, call: Call, use: FileUse) -> int | None:
        mirror = self.mirror
        if not mirror or (use.act is Act.LOOK and not use.path.startswith(mirror.root)):
            return None

        def replace_link(link: str, target: str, is_last: bool) -> bool:
            real = mirror.real_behind(link, target)
            try:
                return bool(real and self._make_private(mirror, link, real, use, is_last))
            except OSError:  # so the call leads to the real one, and is judged as that
                return False

        path = call.resolve(use.path, use.follows_last, replace_link)
        if use.act is Act.LOOK:
            if use.flags & os.O_DIRECTORY:
                mirror.prepare_listing(path)
            return None
        if any(is_within(path, place) for place in self.writable):
            return None
        exists = os.path.lexists(path)
        if is_within(path, SHARED_MEMORY) and self._is_own_shared_memory(path, use, exists):
            return None
        is_opened = use.act is Act.OPEN and exists
        if is_opened and not (os.path.isfile(path) or os.path.isdir(path)):
            return None  # a pipe, or a device
        if is_opened and not use.flags & file_calls.WRITING & ~os.O_CREAT:
            return None
        return self._refuse(use, path, exists)

    def _make_private(
        self, mirror: Mirror, link: str, real: str, use: FileUse, is_last: bool
    ) -> bool:
        if use.act is Act.LOOK:
            return mirror.replace_if_noticed(link, real)
        if os.path.isdir(real):
            return BYTECODE not in use.path and mirror.replace(link, real)
        if not (is_last and os.path.isfile(real)) or use.act not in _ON_CONTENT:
            return False
        if use.flags & os.O_TRUNC:
            return mirror.replace(link, real, with_content=False)
        self._copy(real, lambda: mirror.replace(link, real))
        return not os.path.islink(link)

    def _is_own_shared_memory(self, path: str, use: FileUse, exists: bool) -> bool:
        """Tell whether attempts made this segment of shared memory. A new name becomes theirs.

        Other programs find it by its name, so it cannot be elsewhere. New names are harmless.
        """
        name = "/".join(path.split("/")[:4])
        if name == path and not exists:
            self.shared_memory.add(name)
        return name in self.shared_memory or (path == SHARED_MEMORY and use.act is Act.OPEN)


class OverlayWrites(WritePolicy):
    """Copies a large file before the overlay would, so that the time is not the attempt's.

    `beside_databases` holds real folders, in which only the files in `writable` may be written.
    """

    def __init__(self, holding: Holding, folder: str, is_private: Callable[[str], bool]) -> None:
        super().__init__(holding, folder)
        self._is_private = is_private
        self.fit_to("", ())

    def fit_to(self, beside_databases: str, writable: Collection[str]) -> None:
        self._beside_databases, self._writable = beside_databases, writable
        self.triggers = file_calls.writes() if writable else file_calls.opens(os.O_RDWR)

    def decide(self, call: Call) -> int | None:
        for use in file_calls.uses_of(call):
            if use.act is Act.LOOK or not (
                self._writable or _is_large(call.path_through_proc(use.path))
            ):
                continue
            path = call.resolve(use.path, use.follows_last)
            if self._writable and is_within(path, self._beside_databases):
                real = path.removeprefix(self._beside_databases)
                if real not in self._writable:
                    return self._refuse(use, real, os.path.lexists(real))
            elif use.act is Act.OPEN and not use.flags & os.O_TRUNC and not self._is_private(path):
                return self._copy_up(path, call.path_through_proc(path))
        return None

    def _copy_up(self, real: str, in_view: str) -> int | None:
        try:
            if _is_large(real) and not os.path.samefile(real, in_view):
                self._copy(real, lambda: os.close(os.open(in_view, os.O_WRONLY)))
        except _NoRoom:
            return errno.EACCES
        return None


def _is_large(path: str) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size >= _LARGE
