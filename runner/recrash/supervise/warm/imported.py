"""Warm parents: interpreters that have made a repro's heavy imports, and fork for each attempt."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from recrash.model.job import Job, Surroundings
from recrash.supervise.execution import WatcherState
from recrash.supervise.process import spawn
from recrash.supervise.process.launch import FOR_EVERY_INTERPRETER, Launch, Place, Plan
from recrash.supervise.warm.parent import CannotFork, Parent, check_system, first_python_step
from recrash.supervise.warm.preload import Imports, find_imports
from recrash.workspace.imports import is_local, local_file
from recrash.workspace.view.restriction import Restriction

MAX_PARENTS = 3


@dataclass(frozen=True)
class _Kind:
    """What two jobs must have in common to share a parent."""

    python: str
    env: frozenset[tuple[str, str]]
    imports: Imports
    restriction: Restriction | None
    own_files: tuple[tuple[str, bytes], ...] = ()  # the repro's modules that `preload` names


class _ImportingParent(Parent):
    def __init__(self, state: WatcherState, job: Job, private: str, kind: _Kind) -> None:
        super().__init__(state, job, private)
        self._kind, self._requires_imports = kind, bool(job.prepared.repro.preload)

    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        argv = (self._kind.python, f"{self._state.helper}/runners/warm.py", *map(str, handed))
        begun = replace(plan, import_from=None).begin(watched=False)
        return replace(begun, argv=argv, stdin=os.devnull)

    def _instruct(self, plan: Plan) -> None:
        self._send(
            modules=list(self._kind.imports.modules),
            env=dict(self._kind.imports.env),
            required=self._requires_imports,
            path=[_import_folder(plan)] if self._kind.own_files else [],
            argv=_argv(plan),
        )

    def spawn(self, plan: Plan, output: int, attach: spawn.Attach | None) -> int:
        start = spawn.spawn if plan.is_command else super().spawn
        return start(plan, output, attach)

    def _request(self, plan: Plan) -> dict[str, Any]:
        env = plan.launch.env
        changed = {name: env.get(name) for name in ("PWD", "PYTHONPATH", FOR_EVERY_INTERPRETER)}
        replace(plan, restore=(*changed.items(), *plan.restore)).begin()
        return {
            "cwd": plan.launch.cwd,
            "stdin": plan.launch.stdin,
            "parents_cwd": self._cwd,
            "moved": _relative_entries(env, self._cwd),
            "argv": _argv(plan),
            "module": None if plan.script else plan.launch.argv[2],
        }


class Parents:
    def __init__(self, state: WatcherState) -> None:
        self._state = state
        self._parents: dict[_Kind, Parent] = {}  # the most recently used last
        self._refusals: dict[_Kind, str] = {}
        self._numbers = itertools.count(1)

    def parent_for(
        self, job: Job, restriction: Restriction | None
    ) -> tuple[Parent, tuple[str, ...]]:
        """With notes for the attempt. Raises CannotFork."""
        _check_surroundings(job)
        job = replace(job, surroundings=Surroundings())
        kind = self._kind(job, restriction)
        if kind in self._refusals:
            raise CannotFork(self._refusals[kind])
        if kind in self._parents and self._parents[kind].service_left <= 0:
            self._parents.pop(kind).close()
        parent = self._parents.pop(kind, None) or self._start(job, kind)
        self._parents[kind] = parent
        if kind.imports.cut_short and not kind.imports.modules:
            return parent, (
                "nothing was preloaded, as the script changes its environment or import path "
                "first; name the modules under `preload`",
            )
        return parent, ()

    def dismiss(self, parent: Parent) -> None:
        for kind in [kind for kind, kept in self._parents.items() if kept is parent]:
            self._parents.pop(kind).close()

    def _start(self, job: Job, kind: _Kind) -> Parent:
        if len(self._parents) >= MAX_PARENTS:
            self.dismiss(next(iter(self._parents.values())))
        private = f"{self._state.own_folder}/parent-{next(self._numbers)}"
        parent = _ImportingParent(self._state, job, private, kind)
        try:
            parent.start(job, kind.restriction)
        except CannotFork as refusal:
            self._refusals[kind] = str(refusal)
            raise
        return parent

    def _kind(self, job: Job, restriction: Restriction | None) -> _Kind:
        repro, prepared = job.prepared.repro, job.prepared
        helper = self._state.helper
        place = Place(self._state.own_folder, repro.cwd or prepared.stage or helper, None, helper)
        bare = replace(job, prepared=replace(prepared, stdin=b""))
        plan = first_python_step(bare, place, self._state)
        env = {**self._state.inherited, **prepared.environment.variables, **repro.env}
        folder = _import_folder(plan)
        imports = _imports(plan, folder, frozenset(env))
        own = [name for name in repro.preload if is_local(name, folder)]
        if own and any(step.edits for step in repro.steps):
            raise CannotFork(f"`preload` names {own[0]}, and an edit may change that")
        if repro.preload:
            imports = Imports(repro.preload, imports.env)
        files = tuple((name, _content(local_file(name, folder))) for name in own)
        python = prepared.environment.python
        return _Kind(python, frozenset(env.items()), imports, restriction, files)


def _check_surroundings(job: Job) -> None:
    check_system()
    if all(step.command for step in job.prepared.repro.steps):
        raise CannotFork("a plain command has no interpreter to keep warm")
    if job.surroundings.env:
        raise CannotFork(f"{min(job.surroundings.env)} must be set before the interpreter starts")
    if job.surroundings.fixed_addresses:
        raise CannotFork("addresses must be fixed before the interpreter starts")
    if job.surroundings.private_home:
        raise CannotFork("a private home must be set before the interpreter starts")


def _import_folder(plan: Plan) -> str:
    if plan.import_from or not plan.script:
        return plan.launch.cwd
    return os.path.dirname(os.path.realpath(plan.script))


def _imports(plan: Plan, folder: str, env: frozenset[str]) -> Imports:
    if plan.script:
        return find_imports(plan.script, folder, env)
    module = plan.launch.argv[2]
    file = local_file(f"{module}.__main__", folder) or local_file(module, folder)
    if file:
        return find_imports(file, folder, env)
    # Importing the module itself would run it. Its package is imported first in any case.
    return Imports((module.rpartition(".")[0],) if "." in module else ())


def _argv(plan: Plan) -> list[str]:
    return list(plan.launch.argv[1:]) if plan.script else ["-m", *plan.launch.argv[3:]]


def _relative_entries(env: Mapping[str, str], cwd: str) -> list[str]:
    """Those of the import path that follow the current folder, as the parent has them."""
    entries = env.get("PYTHONPATH", "").split(os.pathsep)
    paths = (os.path.normpath(f"{cwd}/{entry}") for entry in entries if not os.path.isabs(entry))
    return [path for path in paths if path.startswith(cwd)]


def _content(path: str | None) -> bytes:
    if path is None:
        return b""
    with open(path, "rb") as file:
        return file.read()
