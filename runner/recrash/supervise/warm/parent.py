"""A warm parent: a process that has done the slow part of starting, and forks for each attempt."""

import contextlib
import marshal
import os
import resource
import select
import socket
import time
from abc import ABC, abstractmethod
from typing import Any

from recrash.model.job import Job
from recrash.supervise.execution import Abandoned, WatcherState
from recrash.supervise.process import launch, spawn, tree
from recrash.supervise.process.launch import Launch, Place, Plan
from recrash.system import system
from recrash.workspace.folders import remove_tree
from recrash.workspace.view.restriction import Restriction

# Forks share their parent's hash seed and addresses. It is replaced once it has served for this
# many times as long as it took to start, which bounds the cost of that variety.
SERVICE_PER_START = 20
FORK_SECONDS = 30.0
IMPORT_OUTPUT_BYTES = 32 * 1024  # fits an empty pipe


class CannotFork(Exception):
    """The attempt must be made in a fresh interpreter."""


class Parent(ABC):
    PARTING_SECONDS = 0.0  # that it gets to end by itself

    def __init__(self, state: WatcherState, job: Job, private: str) -> None:
        self._state, self._private = state, private
        self._resources = contextlib.ExitStack()
        self._asking = contextlib.ExitStack()
        self._has_answered = False
        self._printed = b""
        self._cwd = ""
        self.pid = 0
        self.hash_seed = launch.hash_seed(job, state.inherited)
        self.service_left = 0.0

    @abstractmethod
    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        """Begins the parent's own journal. `handed` is as child/forking.py describes."""

    def _instruct(self, plan: Plan) -> None:
        """Sends what it needs to know once it has started."""
        return

    @abstractmethod
    def _request(self, plan: Plan) -> dict[str, Any]:
        """Begins a fork's journal, and says what the fork is to do."""

    def start(self, job: Job, restriction: Restriction | None) -> None:
        """Raises CannotFork."""
        try:
            self._start(job, restriction)
        except BaseException as error:
            self.close(at_once=not isinstance(error, CannotFork))
            raise

    def _start(self, job: Job, restriction: Restriction | None) -> None:
        began = time.monotonic()
        self._resources.callback(remove_tree, self._private)
        journal, helper = f"{self._private}.journal", self._state.helper
        self._resources.callback(remove_tree, journal)
        place = launch.make_place(job, self._private, helper, journal, restriction)
        plan = first_python_step(job, place, self._state)
        self._cwd = place.cwd
        with contextlib.ExitStack() as theirs:
            requests, self._requests = self._pipe(theirs, self._asking)
            self._answers, answers = self._pipe(self._resources, theirs)
            self._output, output = self._pipe(self._resources, self._resources)
            self._descriptors, receiver = socket.socketpair()
            self._resources.enter_context(self._descriptors)
            handed = (requests, answers, theirs.enter_context(receiver).fileno())
            command = self._command(plan, handed)
            try:
                self.pid = spawn.start(command, output, keep=handed)
            except (OSError, ValueError) as error:
                raise CannotFork(f"its parent could not be started: {error}") from None
        self._state.own_processes.add(self.pid)
        self._instruct(plan)
        refusal = self._receive(job.prepared.repro.timeout or 3600, "made its imports")
        self._has_answered = True
        if refusal:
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
        os.write(output, self._printed)
        request = self._request(plan)
        with contextlib.ExitStack() as held:
            gate, _ = self._pipe(held, held)
            with contextlib.suppress(ConnectionError):  # which `_send` reports
                socket.send_fds(self._descriptors, [b"."], [output, gate])
            self._send(journal=plan.journal, **request)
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

    def _receive(self, seconds: float, doing: str, heeds_caller: bool = True) -> Any:
        deadline = time.monotonic() + seconds
        watched = [self._output, self._answers, *[self._state.caller] * heeds_caller]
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

    def close(self, at_once: bool = False) -> None:
        self._asking.close()
        if self._has_answered and self.PARTING_SECONDS and not at_once:
            with contextlib.suppress(CannotFork):
                self._receive(self.PARTING_SECONDS, "ended", heeds_caller=False)
        self._state.own_processes.discard(self.pid)
        tree.kill_descendants(spare=self._state.own_processes)
        self._resources.close()


def first_python_step(job: Job, place: Place, state: WatcherState) -> Plan:
    steps = enumerate(job.prepared.repro.steps)
    number = next((n for n, step in steps if not step.command), 0)  # or the pytest command
    return launch.plan_step(job, number, place, state.inherited)


def check_system() -> None:
    if system() != "linux":
        raise CannotFork("only on Linux is it safe to fork an interpreter")
