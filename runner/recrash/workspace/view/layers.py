"""Builds the tree of mounts that is an overlay view's `/`."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping

from recrash.system import read_proc
from recrash.workspace.folders import copy_file, remove_tree
from recrash.workspace.mounts import VIEW_SOURCE, Mount, mount_of
from recrash.workspace.paths import SHARED_MEMORY, ancestors, is_within
from recrash.workspace.view import namespaces

# These hold no files of the user's, and must work as they do outside.
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
_LARGEST_COPIED = 2**20


class Layers:
    """Mounts an overlay for each file system, or for each folder where only that is allowed.

    `fill(real, upper)` may put files in an overlay's upper folder before it is mounted.
    """

    def __init__(
        self,
        folder: str,
        table: Mapping[str, Mount],
        options: str,
        is_privileged: bool,
        fill: Callable[[str, str], None],
    ) -> None:
        self._is_privileged = is_privileged
        self.root = f"{folder}/root"
        self.uppers: dict[str, str] = {}  # a real folder -> where its writes go
        self.read_only: list[str] = []  # real paths that no overlay could be put on
        self.table = table
        self._folder, self._options, self._fill = folder, options, fill
        self._count = 0
        self._in_memory: list[str] = []

    def build(self) -> None:
        os.mkdir(self.root)
        self._place("/")
        if "/" not in self.uppers:
            raise OSError(errno.EINVAL, "no overlay can be mounted")
        self._connect_sockets()

    def remove(self) -> None:
        for layer in self._in_memory:
            namespaces.unmount(layer)
        remove_tree(self._folder)

    def upper_of(self, path: str) -> str:
        top = next(place for place in (path, *ancestors(path)) if place in self.uppers)
        return os.path.normpath(f"{self.uppers[top]}/{path[len(top) :]}")

    def keep_real(self, path: str, at: str | None = None) -> None:
        namespaces.bind(path, self.root + (at or path))

    def _place(self, real: str) -> None:
        if real in _SYSTEM_FOLDERS:
            self.keep_real(real)
            if is_within(SHARED_MEMORY, real) and os.path.isdir(SHARED_MEMORY):
                self._place(SHARED_MEMORY)
            return
        if not os.path.isdir(real):
            self._place_file(real)
            return
        below = [point for point in self.table if point != real and is_within(point, real)]
        next_below = [point for point in below if set(below).isdisjoint(ancestors(point))]
        if "ro" in mount_of(real, self.table).options or not os.access(real, os.X_OK):
            self.keep_real(real)
        # In a user namespace, a folder with mounts below it cannot be a layer.
        elif (below and not self._is_privileged) or not self._overlay(real, real):
            if below and (entries := self._overlay_a_skeleton(real)) is not None:
                next_below = entries
            else:
                self._keep_read_only(real)
        for path in filter(os.path.exists, next_below):
            self._place(path)

    def _overlay_a_skeleton(self, real: str) -> list[str] | None:
        """Mount an overlay on a new folder that has the same names as the real one.

        Return the entries that still need a mount, or None if the overlay could not be mounted.
        """
        skeleton, unplaced = self._new_folder(), []
        for name in os.listdir(real) if os.access(real, os.R_OK) else self._names_below(real):
            path, copy = os.path.join(real, name), f"{skeleton}/{name}"
            if os.path.islink(path):
                os.symlink(os.readlink(path), copy)
            elif _is_small_and_writable(path):
                copy_file(path, copy)
            else:
                os.mkdir(copy) if os.path.isdir(path) else os.mknod(copy)
                unplaced.append(path)
        return unplaced if self._overlay(skeleton, real) else None

    def _names_below(self, real: str) -> set[str]:
        """Return the names known to be in a folder that may be entered, but not listed."""
        known = (*self.table, os.path.expanduser("~"), self._folder)
        inside = (os.path.relpath(path, real) for path in known if is_within(path, real))
        return {path.partition("/")[0] for path in inside} - {"."}

    def _place_file(self, real: str) -> None:
        if _is_small_and_writable(real):
            copy_file(real, copy := f"{self._new_folder()}/file")
            namespaces.bind(copy, self.root + real)
        elif os.path.isfile(real):
            self._keep_read_only(real)
        else:
            self.keep_real(real)  # a socket, a pipe or a device

    def _keep_read_only(self, real: str) -> None:
        self.keep_real(real)
        namespaces.make_read_only(self.root + real, mount_of(real, self.table).options)
        self.read_only.append(real)

    def _overlay(self, lower: str, real: str) -> bool:
        layer = self._new_folder()
        if real == SHARED_MEMORY:  # a device can pin its pages only if no disk is behind them
            size = shutil.disk_usage(real).total
            namespaces.mount("tmpfs", layer, "tmpfs", data=f"mode=700,size={size}")
            self._in_memory.append(layer)
        os.mkdir(f"{layer}/work")
        make_like(real, upper := f"{layer}/upper")
        self._fill(real, upper)
        flags = namespaces.flags_for(mount_of(real, self.table).options)
        with contextlib.ExitStack() as held:
            # By descriptor, since a comma or a colon in a name would end the option.
            low, high = (os.open(path, os.O_PATH) for path in (lower, layer))
            held.callback(os.close, low)
            held.callback(os.close, high)
            at = f"/proc/self/fd/{high}"
            data = f"lowerdir=/proc/self/fd/{low},upperdir={at}/upper,workdir={at}/work"
            try:
                target = self.root + real
                namespaces.mount(VIEW_SOURCE, target, "overlay", flags, f"{data},{self._options}")
            except OSError:
                return False
        if os.statvfs(target).f_flag & os.ST_RDONLY:  # it could not use its work folder
            namespaces.unmount(target)
            return False
        self.uppers[real] = upper
        return True

    def _new_folder(self) -> str:
        self._count += 1
        os.mkdir(folder := f"{self._folder}/{self._count}")
        return folder

    def _connect_sockets(self) -> None:
        """Keep this machine's named Unix sockets real in the view.

        Through an overlay, a socket is another file, on which nobody listens.
        """
        rows = (line.split(None, 7) for line in read_proc("net/unix").splitlines())
        named = {os.fsdecode(row[7]) for row in rows if row[7:] and row[7].startswith(b"/")}
        self.connect(map(os.path.realpath, named))

    def connect(self, paths: Iterable[str]) -> None:
        """Keep real those of the paths that are sockets or named pipes."""
        for path in paths:
            with contextlib.suppress(OSError):
                if stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFSOCK, stat.S_IFIFO):
                    self.keep_real(path)


def make_like(real: str, folder: str) -> None:
    """Make a folder of this user's own that allows what the real one does."""
    os.makedirs(folder, exist_ok=True)
    status = os.stat(real)
    mode = stat.S_IMODE(status.st_mode)
    if os.geteuid() == 0:
        with contextlib.suppress(OSError):
            shutil.chown(folder, status.st_uid, status.st_gid)
    elif status.st_uid != os.geteuid():
        mode = mode & ~0o200 | 0o500 | 0o200 * os.access(real, os.W_OK)
    os.chmod(folder, mode)
    os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_small_and_writable(path: str) -> bool:
    is_small = os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COPIED
    return is_small and os.access(path, os.R_OK | os.W_OK)
