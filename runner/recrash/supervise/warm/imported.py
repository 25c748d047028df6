"""The warm parent of a script: an interpreter that has made its heavy imports."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from recrash.model.job import Job
from recrash.supervise.execution import WatcherState
from recrash.supervise.process import spawn
from recrash.supervise.process.launch import Launch, Place, Plan
from recrash.supervise.warm.parent import CannotFork, Parent, first_python_step, names_a_seed
from recrash.supervise.warm.preload import Imports, find_imports, imports_precede_own_code
from recrash.workspace.imports import is_local, local_file
from recrash.workspace.view.restriction import Restriction


@dataclass(frozen=True)
class Kind:
    """What two jobs must have in common to share a parent."""

    python: str
    env: frozenset[tuple[str, str]]
    startup: str  # its hooks and its CPUs
    imports: Imports
    restriction: Restriction | None
    own_files: tuple[tuple[str, bytes], ...] = ()  # the repro's modules that `preload` names


class ImportingParent(Parent):
    """An interpreter that has imported a script's heavy modules, and forks to run the script."""

    def __init__(self, state: WatcherState, job: Job, name: str, kind: Kind) -> None:
        super().__init__(state, job, name)
        self._kind, self._requires_imports = kind, bool(job.prepared.repro.preload)

    @property
    def notes(self) -> tuple[str, ...]:
        if self._kind.imports.cut_short and not self._kind.imports.modules:
            return (
                "nothing was preloaded, as the script changes its environment or import path "
                "first; name the modules under `preload`",
            )
        return ()

    def check(self, job: Job) -> None:
        # Only libraries ran before the fork, and what they drew seldom matters to the program.
        if job.surroundings.is_guess:
            job = replace(job, surroundings=replace(job.surroundings, hooks={}))
        super().check(job)
        if self._draws_depend_on_order and names_a_seed(job):
            plan = _plan_in_the_stage(job, self._state)
            modules = self._kind.imports.modules
            if not (
                plan.script and imports_precede_own_code(plan.script, _import_folder(plan), modules)
            ):
                raise CannotFork("its imports seed generators, and its own lines may come first")

    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        argv = (self._kind.python, f"{self._state.helper}/runners/warm.py", *map(str, handed))
        begun = replace(plan, import_from=None, runner=None).begin(watched=False)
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
        plan.begin()
        return {
            "cwd": plan.launch.cwd,
            "env": {"PWD": env["PWD"]} if "PWD" in env else {},
            "stdin": plan.launch.stdin,
            "parents_cwd": self._place.cwd,
            "moved": _relative_entries(env, self._place.cwd),
            "argv": _argv(plan),
            "module": None if plan.script else plan.launch.argv[2],
        }


def kind_of(job: Job, state: WatcherState, restriction: Restriction | None) -> Kind:
    """Return the kind of parent that this job needs. Raises CannotFork."""
    repro, prepared, asked = job.prepared.repro, job.prepared, job.surroundings
    if all(step.command for step in repro.steps):
        raise CannotFork("a plain command has no interpreter to keep warm")
    plan = _plan_in_the_stage(job, state)
    env = {**state.inherited, **prepared.environment.variables, **repro.env, **asked.env}
    folder = _import_folder(plan)
    imports = _imports(plan, folder, frozenset(env))
    own = [name for name in repro.preload if is_local(name, folder)]
    if own and any(step.edits for step in repro.steps):
        raise CannotFork(f"`preload` names {own[0]}, and an edit may change that")
    if repro.preload:
        imports = Imports(repro.preload, imports.env)
    files = tuple((name, _content(local_file(name, folder))) for name in own)
    python, startup = prepared.environment.python, repr((asked.hooks, asked.cpus))
    return Kind(python, frozenset(env.items()), startup, imports, restriction, files)


def _plan_in_the_stage(job: Job, state: WatcherState) -> Plan:
    """Plan the job's first Python step in its source folder, before any attempt has a folder."""
    folder = job.prepared.repro.cwd or job.prepared.stage or state.helper
    bare = replace(job, prepared=replace(job.prepared, stdin=b""))
    return first_python_step(bare, Place(state.own_folder, folder, None, state.helper), state)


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
    """Return PYTHONPATH's relative entries that lie under `cwd`, as absolute paths."""
    entries = env.get("PYTHONPATH", "").split(os.pathsep)
    paths = (os.path.normpath(f"{cwd}/{entry}") for entry in entries if not os.path.isabs(entry))
    return [path for path in paths if path.startswith(cwd)]


def _content(path: str | None) -> bytes:
    if path is None:
        return b""
    with open(path, "rb") as file:
        return file.read()
