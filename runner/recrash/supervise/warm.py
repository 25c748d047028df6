"""Warm parents: interpreters that have made a repro's heavy imports, and fork for each attempt."""

import contextlib
import itertools
import marshal
import os
import resource
import select
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from recrash.model.job import Job, Surroundings
from recrash.supervise import launch, spawn, tree
from recrash.supervise.execution import Abandoned, WatcherState
from recrash.supervise.launch import FOR_EVERY_INTERPRETER, Place, Plan
from recrash.supervise.preload import Imports, find_imports
from recrash.system import system
from recrash.workspace.folders import remove_tree
from recrash.workspace.imports import is_local, local_file
from recrash.workspace.view.restriction import Restriction

MAX_PARENTS = 3
# Forks share their parent's hash seed and addresses. It is replaced once it has served for this
# many times as long as it took to start, which bounds the cost of that variety.
SERVICE_PER_START = 20
FORK_SECONDS = 30.0
IMPORT_OUTPUT_BYTES = 32 * 1024  # fits an empty pipe


class CannotFork(Exception):
    """The attempt must be made in a fresh interpreter."""


@dataclass(frozen=True, slots=True)
class _Kind:
    """What two jobs must have in common to share a parent."""

    python: str
    env: frozenset[tuple[str, str]]
    imports: Imports
    restriction: Restriction | None
    own_files: tuple[tuple[str, bytes], ...] = ()  # the repro's modules that `preload` names


class Parent:
    def __init__(self, state: WatcherState, job: Job, private: str) -> None:
        self._state, self._private = state, private
        self._resources = contextlib.ExitStack()
        self._printed = b""
        self._cwd = ""
        self.pid = 0
        self.hash_seed = launch.hash_seed(job, state.inherited)
        self.service_left = 0.0

    def start(self, job: Job, kind: _Kind) -> None:
        began = time.monotonic()
        self._resources.callback(remove_tree, self._private)
        journal, helper = f"{self._private}.journal", self._state.helper
        self._resources.callback(remove_tree, journal)
        place = launch.make_place(job, self._private, helper, journal, kind.restriction)
        plan = _first_python_step(job, place, self._state)
        self._cwd = place.cwd
        with contextlib.ExitStack() as theirs:
            requests, self._requests = self._pipe(theirs, self._resources)
            self._answers, answers = self._pipe(self._resources, theirs)
            self._output, output = self._pipe(self._resources, self._resources)
            self._descriptors, receiver = socket.socketpair()
            self._resources.enter_context(self._descriptors)
            handed = (requests, answers, theirs.enter_context(receiver).fileno())
            argv = (kind.python, f"{self._state.helper}/warm.py", *map(str, handed))
            command = replace(
                replace(plan, import_from=None).begin(watched=False), argv=argv, stdin=os.devnull
            )
            try:
                self.pid = spawn.start(command, output, keep=handed)
            except (OSError, ValueError) as error:
                raise CannotFork(f"its parent could not be started: {error}") from None
        self._state.own_processes.add(self.pid)
        self._send(
            modules=list(kind.imports.modules),
            env=dict(kind.imports.env),
            required=bool(job.prepared.repro.preload),
            path=[_import_folder(plan)] if kind.own_files else [],
            argv=_argv(plan),
        )
        if refusal := self._receive(job.prepared.repro.timeout or 3600, "made its imports"):
            raise CannotFork(refusal)
        if tree.descendants(of=self.pid):
            raise CannotFork("its imports left processes running, which its forks would share")
        self.service_left = (time.monotonic() - began) * SERVICE_PER_START

    @staticmethod
    def _pipe(reading: contextlib.ExitStack, writing: contextlib.ExitStack) -> tuple[int, int]:
        reader, writer = os.pipe()
        reading.callback(os.close, reader)
        writing.callback(os.close, writer)
        return reader, writer

    def spawn(self, plan: Plan, output: int, attach: spawn.Attach | None) -> int:
        if plan.is_command:
            return spawn.spawn(plan, output, attach)
        os.write(output, self._printed)
        env = plan.launch.env
        changed = {name: env.get(name) for name in ("PWD", "PYTHONPATH", FOR_EVERY_INTERPRETER)}
        plan = replace(plan, restore=(*changed.items(), *plan.restore))
        plan.begin()
        with contextlib.ExitStack() as held:
            gate, _ = self._pipe(held, held)
            with contextlib.suppress(ConnectionError):  # which `_send` reports
                socket.send_fds(self._descriptors, [b"."], [output, gate])
            self._send(
                journal=plan.journal,
                cwd=plan.launch.cwd,
                stdin=plan.launch.stdin,
                parents_cwd=self._cwd,
                moved=_relative_entries(env, self._cwd),
                argv=_argv(plan),
                module=None if plan.script else plan.launch.argv[2],
            )
            pid: int = self._receive(FORK_SECONDS, "forked")
            self._receive(FORK_SECONDS, "forked")  # now the fork is this process's child
            os.sched_setaffinity(pid, os.sched_getaffinity(0))
            resource.prlimit(pid, resource.RLIMIT_CORE, resource.getrlimit(resource.RLIMIT_CORE))
            if attach:
                spawn.attach_or_kill(pid, attach)
        return pid

    def _send(self, **message: Any) -> None:
        try:
            with open(self._requests, "wb", closefd=False) as requests:
                marshal.dump(message, requests, 2)
        except BrokenPipeError:
            raise CannotFork("its parent has died") from None

    def _receive(self, seconds: float, doing: str) -> Any:
        deadline = time.monotonic() + seconds
        watched = [self._output, self._state.caller, self._answers]
        while ready := select.select(watched, [], [], max(deadline - time.monotonic(), 0))[0]:
            if self._state.caller in ready:
                raise Abandoned
            if time.monotonic() > deadline:
                break
            if self._output in ready:
                self._printed += os.read(self._output, IMPORT_OUTPUT_BYTES)
                self._printed = self._printed[-IMPORT_OUTPUT_BYTES:]
                continue
            try:
                with open(self._answers, "rb", buffering=0, closefd=False) as answers:
                    return marshal.load(answers)
            except (EOFError, ValueError):
                raise CannotFork(f"its parent died while it {doing}") from None
        raise CannotFork(f"its parent timed out while it {doing}")

    def close(self) -> None:
        self._state.own_processes.discard(self.pid)
        tree.kill_descendants(spare=self._state.own_processes)
        self._resources.close()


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
        self._parents = {kind: kept for kind, kept in self._parents.items() if kept is not parent}
        parent.close()

    def _start(self, job: Job, kind: _Kind) -> Parent:
        if len(self._parents) >= MAX_PARENTS:
            self.dismiss(next(iter(self._parents.values())))
        parent = Parent(self._state, job, f"{self._state.own_folder}/parent-{next(self._numbers)}")
        try:
            parent.start(job, kind)
        except BaseException as error:
            parent.close()
            if isinstance(error, CannotFork):
                self._refusals[kind] = str(error)
            raise
        return parent

    def _kind(self, job: Job, restriction: Restriction | None) -> _Kind:
        repro, prepared = job.prepared.repro, job.prepared
        helper = self._state.helper
        place = Place(self._state.own_folder, repro.cwd or prepared.stage or helper, None, helper)
        bare = replace(job, prepared=replace(prepared, stdin=b""))
        plan = _first_python_step(bare, place, self._state)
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
    if system() != "linux":
        raise CannotFork("only on Linux is it safe to fork an interpreter")
    if all(step.command for step in job.prepared.repro.steps):
        raise CannotFork("a plain command has no interpreter to keep warm")
    if job.surroundings.env:
        raise CannotFork(f"{min(job.surroundings.env)} must be set before the interpreter starts")
    if job.surroundings.fixed_addresses:
        raise CannotFork("addresses must be fixed before the interpreter starts")
    if job.surroundings.private_home:
        raise CannotFork("a private home must be set before the interpreter starts")


def _first_python_step(job: Job, place: Place, state: WatcherState) -> Plan:
    number = next(n for n, step in enumerate(job.prepared.repro.steps) if not step.command)
    return launch.plan_step(job, number, place, state.inherited)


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
