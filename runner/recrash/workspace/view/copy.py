"""A view for systems without overlays: a copy of the project, with other writes refused."""

import errno
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from recrash.model.attempt import Effect, ViewKind, Write
from recrash.model.codec import map_text
from recrash.model.job import Job, Prepared
from recrash.model.patterns import regex
from recrash.workspace.editable import editable_among
from recrash.workspace.files import named_files, with_words
from recrash.workspace.folders import has_room_for, remove_tree
from recrash.workspace.paths import (
    SHARED_MEMORY,
    ancestors,
    home_folder,
    is_environment,
    is_installed,
    is_within,
    nearest_existing,
    project_folder,
)
from recrash.workspace.view.base import View, existing
from recrash.workspace.view.mirror import Mirror, Plan
from recrash.workspace.view.sandbox import Sandbox, can_sandbox
from recrash.workspace.view.shared import companions, is_database
from recrash.workspace.view.write_policies import CopyWrites

T = TypeVar("T")

_IN_HOME = (".cache", ".config", ".keras", ".local/share", ".local/state", "Library/Caches")
_REFUSALS = (errno.EACCES, errno.EPERM, errno.EXDEV)
_NOT_DEVICES = ("shm", "fd", "stdin", "stdout", "stderr")
# Variables that say where programs and libraries are, which must stay where they are.
_NOT_MOVED = regex(r"_|PATH|.*LIBRARY_PATH|LD_.*|VIRTUAL_ENV|CONDA_.*|PYENV_.*|PYTHONHOME")


class CopyView(View):
    """A view made by copying the project.

    Its copies go in `folder`. Attempts may write anywhere in `slot`. If it is `restricted`, other
    writes are refused, by `policy` or by a sandbox.
    """

    def __init__(self, slot: str, folder: str, restricted: bool, policy: CopyWrites | None) -> None:
        self.policy: CopyWrites | None = policy
        self.kind = ViewKind.COPY if restricted else ViewKind.UNPROTECTED_COPY
        self._slot, self._root, self._temporary = slot, f"{folder}/root", f"{slot}/tmp"
        self._real_temporary = tempfile.gettempdir()
        self._mirror: Mirror | None = None
        self._made_for: object = None
        self._projects: list[str] = []
        self._shared: list[str] = []
        self._beside_databases: list[str] = []
        self._to_share: list[str] = []  # once an attempt has made them
        self._allowed_trees: set[str] = set()
        self._allowed: set[str] = set()
        self._installed: list[str] = []

    def reset(self, prepared: Prepared) -> None:
        repro, self._installed = prepared.repro, list(prepared.installed)
        named = map(os.path.realpath, named_files(repro))
        scripts = [path for path in named if path.endswith(".py") and not is_installed(path)]
        scripts = scripts if repro.cwd else []
        altered = set(map(os.path.dirname, prepared.stand_ins))
        folders = [os.path.realpath(repro.cwd)] if repro.cwd else []
        self._projects = list(
            {project_folder(f) for f in {*folders, *altered, *map(os.path.dirname, scripts)}}
        )
        shared = existing(repro.share)
        self._clear_shared_memory()
        # A setup, or a checkout that was made anew, may have changed what is to be copied.
        after_setup = prepared.id if repro.setup else None
        beside = [each for path in filter(is_database, repro.share) for each in companions(path)]
        made_for = (folders, set(self._projects), repro.share, shared, beside, after_setup)
        plan = self._mirror.plan if self._mirror else Plan()
        is_enough = plan.files >= set(scripts) and plan.folders >= altered
        if self._mirror and self._made_for == made_for and is_enough:
            self._mirror.restore(prepared.stand_ins)
        else:
            self._shared, self._mirror = sorted(dict(shared)), None
            self._beside_databases = beside
            self._to_share = [path for path in repro.share if path not in self._shared]
            remove_tree(self._root)
            self._mirror = Mirror(self._root, self._plan([*folders, *scripts, *altered]))
            self._mirror.restore(prepared.stand_ins)
            self._made_for = made_for
            self._restrict()
        remove_tree(self._temporary)
        os.mkdir(self._temporary)

    def let_install(self, job: Job) -> None:
        """Let a job that may be a wrapper get real copies of environments other than its own.

        tox, for one, refuses an environment that is a link.
        """
        python = job.prepared.environment.python
        if self._mirror:
            self._mirror.opens_environment = lambda top: (
                job.seeks_tests and not is_within(python, top)
            )

    def inward(self, prepared: Prepared) -> Prepared:
        repro = prepared.repro
        variables = {**os.environ, **prepared.environment.variables, **repro.env}
        env = {
            name: moved
            for name, value in variables.items()
            if (not _NOT_MOVED.fullmatch(name) or (prepared.installed and name in repro.env))
            and (moved := os.pathsep.join(map(self._moved, value.split(os.pathsep)))) != value
        }
        if "TMPDIR" not in repro.env:
            env |= dict.fromkeys({"TMPDIR", *variables.keys() & {"TEMP", "TMP"}}, self._temporary)
        cwd = repro.cwd and self._root + os.path.realpath(repro.cwd)
        files = {name: self._moved(source) for name, source in repro.files.items()}
        moved_words = with_words(repro, self._moved)
        inside = replace(moved_words, cwd=cwd, files=files, env={**repro.env, **env})
        python = prepared.outside_a_view(prepared.environment.python)
        projects = editable_among(self._projects, python)
        moved_imports = {project: self._root + project for project in projects}
        return replace(prepared, repro=inside, moved_imports=moved_imports)

    def outward(self, record: T) -> T:
        def real(text: str) -> str:
            return text.replace(self._root, "").replace(self._temporary, self._real_temporary)

        return map_text(record, real)

    def writes(self) -> Iterator[Write]:
        yield from self._mirror.writes() if self._mirror else ()
        for name in os.listdir(self._temporary) if os.path.isdir(self._temporary) else ():
            slash = "/" * os.path.isdir(f"{self._temporary}/{name}")
            yield Write(f"{self._real_temporary}/{name}{slash}", Effect.CREATED)

    def private_path(self, path: str) -> str | None:
        temporary = self._temporary + path.removeprefix(self._real_temporary)
        copies = (self._root + path, *[temporary] * is_within(path, self._real_temporary))
        return next((c for c in copies if os.path.exists(c) and os.path.realpath(c) == c), None)

    def inner_path(self, path: str) -> str:
        return self.private_path(path) or self._root + path

    def real_path(self, path: str) -> str:
        if is_within(path, self._temporary):
            return self._real_temporary + path.removeprefix(self._temporary)
        return path.removeprefix(self._root)

    def is_private(self, path: str) -> bool:
        return is_within(path, self._slot)

    def refuses(self, path: str, error: int) -> bool:
        path = os.path.realpath(path)
        is_restricted = self.kind is ViewKind.COPY
        if not is_restricted or any(is_within(path, each) for each in self._writable()):
            return False
        if self.policy and is_within(path, SHARED_MEMORY):
            return path in self.policy.refused
        return error in _REFUSALS and os.access(nearest_existing(path), os.W_OK)

    def allow(self, path: str, error: int) -> bool:
        real = os.path.realpath(path)
        is_near = is_within(path, self._root) or any(is_within(real, p) for p in self._projects)
        if not (self._mirror and is_near and self.refuses(path, error)):
            return False
        target = nearest_existing(real)
        if target in self._allowed or (os.path.isfile(real) and not has_room_for(real, self._slot)):
            return False
        folder = target if os.path.isdir(target) else os.path.dirname(target)
        if folder not in self._mirror.plan.folders:
            self._allowed_trees.add(folder)
        self._allowed.add(target)
        self._made_for = None
        return True

    def close(self) -> None:
        self._clear_shared_memory()
        if self.sandbox:
            self.sandbox.close()

    def _clear_shared_memory(self) -> None:
        while self.policy and self.policy.shared_memory:
            remove_tree(self.policy.shared_memory.pop())

    def _plan(self, needed: list[str]) -> Plan:
        home = home_folder()
        plan = Plan(
            shared={*self._shared, *self._beside_databases}, noticed=(*self._projects, home)
        )
        for folder in (*self._projects, *self._allowed_trees):
            plan.add_tree(folder)
        caches = (os.path.realpath(f"{home}/{name}") for name in _IN_HOME)
        for path in (home, *filter(os.path.isdir, caches), *needed, *self._allowed):
            plan.add(path)
        above = (place for path in (*self._shared, *self._to_share) for place in ancestors(path))
        plan.on_the_way.update(filter(os.path.isdir, above))
        return plan

    def _writable(self) -> list[str]:
        devices = (f"/dev/{name}" for name in os.listdir("/dev") if name not in _NOT_DEVICES)
        return [self._slot, *self._shared, *self._beside_databases, "/proc", "/sys", *devices]

    def _restrict(self) -> None:
        self.close()
        writable = self._writable() if self.kind is ViewKind.COPY else ["/"]
        if self.kind is ViewKind.COPY and can_sandbox():
            # Only the policy tells a new name in shared memory from another program's.
            self.sandbox = Sandbox([*writable, "/dev"])
        if self.policy:
            self.policy.mirror, self.policy.writable = self._mirror, writable
            self.policy.has_backstop = bool(self.sandbox) or self.kind is not ViewKind.COPY

    def _is_left_in_place(self, folder: str) -> bool:
        """Tell whether a folder is an environment that no wrapper has installed into."""
        return is_environment(folder) and not any(is_within(p, folder) for p in self._installed)

    def _moved(self, word: str) -> str:
        """Redirect a word into the copy if it is an absolute path in the project or at home."""
        if not word.startswith("/") or "\0" in word:
            return word
        # The interpreter of an environment is a link that leads out of it.
        is_changed = any(
            is_within(each, word.rpartition("/bin/")[0] or word) for each in self._installed
        )
        path = word if is_changed else os.path.realpath(word)
        tops = (*self._projects, home_folder(), *self._to_share)
        top = next((folder for folder in tops if is_within(path, folder)), "/")
        inner = (place for place in ancestors(word) if place != top and is_within(place, top))
        if top == "/" or any(map(self._is_left_in_place, inner)):
            return word
        return self._root + (word if is_within(word, top) else path)
