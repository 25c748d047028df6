"""A view in a mount namespace: every path stays as it is, and overlays catch the writes."""

import contextlib
import errno
import itertools
import operator
import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from recrash.model.attempt import Effect, ViewKind, Write
from recrash.model.codec import map_text
from recrash.model.errors import CannotRun
from recrash.model.job import Copy, Prepared, Substitute
from recrash.system import system
from recrash.workspace.files import absolute_paths_in
from recrash.workspace.folders import copy_file, has_room_for, remove_tree
from recrash.workspace.mounts import Mount, mount_table
from recrash.workspace.paths import (
    BYTECODE,
    ancestors,
    home_folder,
    is_within,
    nearest_existing,
    project_folder,
)
from recrash.workspace.view import namespaces
from recrash.workspace.view.base import View, existing, write_substitute
from recrash.workspace.view.layers import Layers, make_like
from recrash.workspace.view.old_sessions import old_session_folders
from recrash.workspace.view.shared import companions, is_database
from recrash.workspace.view.write_policies import Holding, OverlayWrites

T = TypeVar("T")

_MOST_FOREIGN_FOLDERS = 1000
_MOST_NEIGHBOURS = 1000


def may_mount(folder: str) -> bool:
    def mount() -> bool:
        namespaces.unshare_mounts()
        namespaces.mount("tmpfs", folder, "tmpfs")
        return True

    return system() == "linux" and works_in_a_fork(mount)


def works_in_a_fork(trial: Callable[[], bool]) -> bool:
    """Run a trial in a fork, and tell whether it returned true.

    It takes a fork because a process cannot leave a user namespace that turns out to be of no use.
    """
    if (pid := os.fork()) == 0:
        try:
            os._exit(not trial())
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


class OverlayView(View):
    """A view made by mounting overlays.

    `slot` is the temporary folder that `folder` and `kept_real` are in. `holding` is the
    interceptor's, where there is one.
    """

    kind = ViewKind.OVERLAY

    def __init__(self, slot: str, folder: str, kept_real: str, holding: Holding | None) -> None:
        self._slot, self._folder, self._kept_real = slot, folder, kept_real
        self.policy: OverlayWrites | None = holding and OverlayWrites(
            holding, folder, self.is_private
        )
        # A shared database is a link to the real one in here, so that its journal is real too.
        self._beside_databases = f"{folder}/real"
        self._databases: list[str] = []
        namespaces.unshare_mounts()
        self._outside = namespaces.current()
        namespaces.duplicate()
        self._inside = namespaces.current()
        namespaces.switch(self._outside)
        self._users, self._groups = map(namespaces.mapped_ids, ("uid_map", "gid_map"))
        is_privileged = len(self._users[0]) >= 2**32 - 1 and _may_use_trusted_attributes(folder)
        self._attributes = "trusted" if is_privileged else "user"
        # Without `volatile`, each unmount would wait for the whole disk to be written out.
        options = "redirect_dir=on" if is_privileged else "userxattr"
        variants = (f"{options},index=off,volatile", f"{options},index=off")
        self._choices = [(each, in_memory) for in_memory in (False, True) for each in variants]
        self._is_in_memory = False
        self._numbers = itertools.count()
        self._layers: Layers | None = None
        self._baseline: dict[str, int] = {}  # the files that `reset` put in, with their ctimes
        self._allowed: dict[str, bool] = {}  # path -> whether it is to be moved
        self._shared: frozenset[tuple[str, int]] = frozenset()
        self._made_for: object = None

    def reset(self, prepared: Prepared) -> None:
        shared = existing(set(prepared.repro.share) - self._allowed.keys())
        contents = {p: new for p, new in prepared.substitutes.items() if isinstance(new, bytes)}
        databases = sorted(filter(is_database, dict(shared)))
        if databases and not self.policy:
            cure = f"Give --share {shlex.quote(os.path.dirname(databases[0]))}, its folder."
            raise CannotRun(f"the journal of {databases[0]} cannot be shared with it here", cure)
        made_for = (
            _real_files_key(prepared),
            shared,
            databases,
            {**prepared.stand_ins, **dict.fromkeys(contents, b"")},
        )
        if self._layers and made_for == self._made_for and not any(self.writes()):
            for path, content in contents.items():
                with self.entered():
                    write_substitute(path, path, content)
                self._remember(self._layers.upper_of(path))
            return
        self._made_for, self._shared, self._databases = None, shared, databases
        if self.policy:
            beside = [each for path in databases for each in (path, *companions(path))]
            self.policy.fit_to(self._beside_databases, beside)
        earlier, self._layers = self._layers, None
        try:
            self._layers = self._build_with_fallbacks(prepared, earlier)
        finally:
            if earlier:
                earlier.remove()
        self._made_for = made_for

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        namespaces.switch(self._inside)
        try:
            yield
        finally:
            namespaces.switch(self._outside)

    def outward(self, record: T) -> T:
        if not self._databases:
            return record
        return map_text(record, lambda text: text.replace(self._beside_databases, ""))

    def is_private(self, path: str) -> bool:
        return bool(self._layers and os.path.lexists(self._layers.upper_of(path)))

    def make_reachable(self, socket: str) -> None:
        """Mount the real socket in the view, since nobody listens on an overlay's own file."""
        real = os.stat(socket)
        try:
            namespaces.switch(self._inside)
            if not os.path.samestat(real, os.stat(socket)):
                namespaces.switch(self._outside)
                with namespaces.carried_into(self._inside, socket, socket):
                    return
        finally:
            namespaces.switch(self._outside)

    def writes(self) -> Iterator[Write]:
        for real, upper in self._layers.uppers.items() if self._layers else ():
            yield from self._writes_in(real, upper)

    def private_path(self, path: str) -> str | None:
        return self._layers.upper_of(path) if self._layers else None

    def refuses(self, path: str, error: int) -> bool:
        path = os.path.realpath(self.outward(path))
        if not self._layers or not os.access(nearest_existing(path), os.W_OK):
            return False
        if error == errno.EACCES:
            return bool(self.policy and path in self.policy.refused)
        if error == errno.EOVERFLOW:
            return any(map(self._is_foreign, (path, *ancestors(path))))
        if error == errno.EROFS:
            return any(is_within(path, place) for place in self._layers.read_only)
        is_mounted = path in dict(self._shared) or path in self._layers.uppers
        return error == errno.EBUSY and is_mounted and path not in self._layers.table

    def allow(self, path: str, error: int) -> bool:
        path, moved = os.path.realpath(path), error == errno.EXDEV
        is_shared_file = (
            error == errno.EBUSY and path in dict(self._shared) and os.path.isfile(path)
        )
        is_possible = os.path.isdir(path) if moved else error == errno.EOVERFLOW or is_shared_file
        is_copied = moved or os.path.isfile(path)
        if not is_possible or self._allowed.get(path) in (moved, True):
            return False
        if is_copied and not has_room_for(path, self._folder):
            return False
        self._allowed[path], self._made_for = moved, None
        return True

    def has_missed_a_mount(self) -> bool:
        """Tell whether the system has gained a mount since the view was built.

        An automounter adds them on demand. If so, the next reset builds the view anew.
        """
        if missed := bool(self._layers and self._real_mounts().keys() - self._layers.table.keys()):
            self._made_for = None
        return missed

    def close(self) -> None:
        os.close(self._inside)
        if self._layers:
            self._layers.remove()
        if self._is_in_memory:
            namespaces.unmount(self._folder)

    def _real_mounts(self) -> dict[str, Mount]:
        """Return the mounts without this view's own, which each build would otherwise cover."""
        return {at: each for at, each in mount_table().items() if not is_within(at, self._folder)}

    def _build_with_fallbacks(self, prepared: Prepared, earlier: Layers | None) -> Layers:
        """Build the layers, falling back to fewer options and then to keeping writes in memory.

        Not every kernel has every option, and not every file system can hold the writes.
        """
        while True:
            try:
                return self._build(prepared, earlier, self._choices[0][0])
            except OSError:
                if earlier or len(self._choices) == 1:
                    raise
            del self._choices[0]
            if self._choices[0][1] and not self._is_in_memory:
                namespaces.mount("tmpfs", self._folder, "tmpfs", data="mode=700")
                self._is_in_memory = True

    def _build(self, prepared: Prepared, earlier: Layers | None, options: str) -> Layers:
        os.mkdir(folder := f"{self._folder}/{next(self._numbers)}")
        wanted, self._baseline = self._folders_to_open(prepared), {}

        def fill(real: str, upper: str) -> None:
            if earlier and os.path.isdir(old := earlier.uppers.get(real, "")):
                self._keep_only_bytecode(real, old)
                for name in os.listdir(old):
                    shutil.move(f"{old}/{name}", f"{upper}/{name}")
            self._fill(real, upper, wanted, prepared)

        layers = Layers(folder, self._real_mounts(), options, self._attributes == "trusted", fill)
        cwd = prepared.repro.cwd
        try:
            layers.build()
            if cwd and any(is_within(os.path.realpath(cwd), path) for path in layers.read_only):
                raise OSError(errno.EINVAL, "its file system cannot be under an overlay", cwd)
            layers.connect([*absolute_paths_in(prepared), *_neighbours(cwd)])
            for path in (*sorted(dict(self._shared).keys() - self._databases), self._kept_real):
                layers.keep_real(path)
            namespaces.mount("tmpfs", layers.root + self._folder, "tmpfs", data="size=4k")
            for real in sorted(set(map(os.path.dirname, self._databases))):
                os.makedirs(layers.root + self._beside_databases + real, exist_ok=True)
                layers.keep_real(real, at=self._beside_databases + real)
            namespaces.make_root(layers.root, self._inside)
        finally:
            namespaces.switch(self._outside)
            with contextlib.suppress(OSError):
                namespaces.unmount(layers.root)
        return layers

    def _is_foreign(self, path: str) -> bool:
        """Tell whether a path has an owner or a group that the namespace lacks.

        An overlay cannot copy such a file or folder.
        """
        try:
            status = os.stat(path)
        except OSError:
            return False
        has_user = any(status.st_uid in ids for ids in self._users)
        return not (has_user and any(status.st_gid in ids for ids in self._groups))

    def _folders_to_open(self, prepared: Prepared) -> list[str]:
        """Return the folders to make in the overlay beforehand, so that it need not copy them."""
        named = [*set(map(os.path.dirname, self._stand_ins(prepared))), *self._allowed]
        cwd = prepared.repro.cwd
        likely = [home_folder(), tempfile.gettempdir(), "/var/tmp", self._slot, cwd or "/"]
        likely += absolute_paths_in(prepared)  # looking at one also has it automounted
        if cwd and self._is_foreign(cwd):
            walked = (parent for parent, _, _ in os.walk(project_folder(cwd)))
            likely += itertools.islice(walked, _MOST_FOREIGN_FOLDERS)
        for path in map(os.path.realpath, likely):
            named += filter(self._is_foreign, (path, *ancestors(path)))
        places = {place for path in named for place in (path, *ancestors(path))}
        return sorted(filter(os.path.isdir, places))

    def _fill(self, real: str, upper: str, folders: list[str], prepared: Prepared) -> None:
        def inside(path: str) -> str | None:
            if path == real or not is_within(path, real):
                return None
            return os.path.join(upper, os.path.relpath(path, real))

        for path in folders:
            if copy := inside(path):
                make_like(path, copy)
        for path, moved in self._allowed.items():
            if (copy := inside(path)) and moved:
                shutil.copytree(path, copy, symlinks=True, dirs_exist_ok=True)
                os.setxattr(copy, f"{self._attributes}.overlay.opaque", b"y")
                self._remember(copy)
            elif copy and os.path.isfile(path):
                copy_file(path, copy)
                self._remember(copy)
        for path, content in self._stand_ins(prepared).items():
            if copy := inside(path):
                write_substitute(path, copy, content)
                if content is None:
                    os.mknod(copy, stat.S_IFCHR)  # how an overlay marks a deleted file
                elif os.path.isdir(copy) and not os.path.islink(copy):
                    os.setxattr(copy, f"{self._attributes}.overlay.opaque", b"y")
                self._remember(copy)

    def _stand_ins(self, prepared: Prepared) -> Mapping[str, Substitute | Copy]:
        links = {path: self._beside_databases + path for path in self._databases}
        return {**dict.fromkeys(old_session_folders(prepared)), **prepared.stand_ins, **links}

    def _remember(self, copy: str) -> None:
        inner = (f"{top}/{n}" for top, folders, files in os.walk(copy) for n in folders + files)
        self._baseline.update((path, os.lstat(path).st_ctime_ns) for path in (copy, *inner))

    def _writes_in(self, real: str, upper: str) -> Iterator[Write]:
        with os.scandir(upper) as listing:
            entries = [entry for entry in listing if entry.name != BYTECODE]
        for entry in entries:
            path = os.path.join(real, entry.name)
            if path == self._slot:
                continue
            status = entry.stat(follow_symlinks=False)
            is_ours = self._baseline.get(entry.path) == status.st_ctime_ns
            if stat.S_ISCHR(status.st_mode) and not status.st_rdev:
                yield from [Write(path, Effect.DELETED)] * (not is_ours)
            elif stat.S_ISDIR(status.st_mode) and entry.path in self._baseline:
                lost = () if is_ours else self._lost_from(entry.path)
                yield from (Write(f"{path}/{name}", Effect.DELETED) for name in lost)
                yield from self._writes_in(path, entry.path)
            elif not (is_ours or os.path.lexists(path)):
                yield Write(path + "/" * entry.is_dir(follow_symlinks=False), Effect.CREATED)
            elif stat.S_ISDIR(status.st_mode) and self._is_merged(entry.path, path):
                yield from self._writes_in(path, entry.path)
            elif not (is_ours or _is_only_copied(status, path)):
                yield Write(path + "/" * entry.is_dir(follow_symlinks=False), Effect.CHANGED)

    def _lost_from(self, folder: str) -> list[str]:
        """Return the names that `reset` put in an upper folder, and that are gone."""
        inside = (path for path in self._baseline if os.path.dirname(path) == folder)
        return [os.path.basename(path) for path in inside if not os.path.lexists(path)]

    def _is_merged(self, folder: str, real: str) -> bool:
        """Tell whether an upper folder only holds changes, and does not replace the real one."""
        status, original = os.lstat(folder), os.lstat(real)
        if status.st_uid == original.st_uid and status.st_mode != original.st_mode:
            return False
        marks = {f"{self._attributes}.overlay.{mark}" for mark in ("opaque", "redirect")}
        return stat.S_ISDIR(original.st_mode) and marks.isdisjoint(os.listxattr(folder))

    def _keep_only_bytecode(self, real: str, upper: str) -> None:
        for entry in list(os.scandir(upper)):
            path = os.path.join(real, entry.name)
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)
            elif entry.name == BYTECODE:
                continue
            elif os.path.lexists(path) and self._is_merged(entry.path, path):
                self._keep_only_bytecode(path, entry.path)
                with contextlib.suppress(OSError):
                    os.rmdir(entry)
            else:
                remove_tree(entry.path)


def _is_only_copied(copy: os.stat_result, real: str) -> bool:
    """Tell whether a file was opened for writing, and left as it was."""
    facts = operator.attrgetter("st_mode", "st_uid", "st_gid", "st_size", "st_mtime_ns")
    return stat.S_ISREG(copy.st_mode) and facts(copy) == facts(os.lstat(real))


def _real_files_key(prepared: Prepared) -> object:
    """Return a value that changes once recrash may have changed the real files.

    An overlay remembers those files, so it must then be built anew.
    """
    repro = prepared.repro
    if repro.setup or not repro.cwd or not os.path.isdir(repro.cwd):
        return prepared.id
    return repro.cwd, os.stat(repro.cwd).st_ctime_ns, prepared.environment.python


def _may_use_trusted_attributes(folder: str) -> bool:
    try:
        os.setxattr(folder, "trusted.recrash", b"")
    except OSError as error:
        return error.errno != errno.EPERM
    return True


def _neighbours(cwd: str | None) -> list[str]:
    """Return the entries of a folder that are neither plain files nor folders."""
    if not cwd or not os.access(cwd, os.R_OK):
        return []
    with os.scandir(cwd) as listing:
        entries = itertools.islice(listing, _MOST_NEIGHBOURS)
        return [os.path.realpath(e.path) for e in entries if not (e.is_file() or e.is_dir())]
