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

from recrash.model.job import OWN_SEED, PARENT_START_SECONDS, STARTUP_HOOKS, Job
from recrash.supervise.execution import Abandoned, WatcherState
from recrash.supervise.observe.idleness import IdleWatch
from recrash.supervise.process import launch, spawn, tree
from recrash.supervise.process.launch import Launch, Place, Plan
from recrash.workspace.folders import remove_tree
from recrash.workspace.view.restriction import Restriction

FORK_SECONDS = 30.0
IMPORT_OUTPUT_BYTES = 32 * 1024  # fits an empty pipe


class CannotFork(Exception):
    """The attempt must be made in a fresh interpreter."""


class Parent(ABC):
    """The watcher's handle on a warm parent, whose process begins with `start`.

    `name` must be unique within the job slot.
    """

    def __init__(self, state: WatcherState, job: Job, name: str) -> None:
        self._state = state
        self._kept = f"{state.own_folder}/{name}"  # a folder that outlasts the views
        self._journal = f"{self._kept}.journal"
        self._resources = contextlib.ExitStack()
        self._asking = contextlib.ExitStack()
        self._has_answered = False
        self._printed = b""
        self._drawn_from: str | None = None  # an unseeded generator that its imports used
        self._draws_depend_on_order = False
        self.private = self._kept
        self.restriction: Restriction | None = None
        self.pid = 0
        self.hash_seed = launch.hash_seed(job, state.inherited)
        self.cost = 0.0  # the seconds that it took to start
        self.forks = 0
        self.seconds_served = 0.0

    @property
    def exit_grace_seconds(self) -> float:
        """The seconds that the parent is given to exit before it is killed."""
        return 0.0

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes to add to each attempt that is forked from this parent."""
        return ()

    def check(self, job: Job) -> None:
        """Raise CannotFork if this parent cannot serve the job, though it can serve others."""
        if self._drawn_from and names_a_seed(job):
            raise CannotFork(f"its imports draw from `{self._drawn_from}`, which needs the seed")

    @abstractmethod
    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        """Begin the parent's own journal, and return the command that starts the parent.

        `handed` holds the descriptors that child/runners/forking.py describes.
        """

    def _instruct(self, plan: Plan) -> None:
        """Send the parent its instructions, once it has started."""
        return

    @abstractmethod
    def _request(self, plan: Plan) -> dict[str, Any]:
        """Begin a fork's journal, and return the request that tells the fork what to do."""

    def start(self, job: Job, restriction: Restriction | None) -> None:
        """Start the parent, and wait until it is ready to fork.

        Raises CannotFork. After any exception, the caller must call `close`.
        """
        began = time.monotonic()
        self._resources.callback(remove_tree, self._kept)
        self._resources.callback(remove_tree, self._journal)
        self.restriction, helper = restriction, self._state.helper
        self._place = launch.make_place(job, self.private, helper, self._journal, restriction)
        plan = first_python_step(job, self._place, self._state)
        with contextlib.ExitStack() as theirs:
            requests, self._requests = self._pipe(theirs, self._asking)
            self._answers, answers = self._pipe(self._resources, theirs)
            self._output, output = self._pipe(self._resources, self._resources)
            self._descriptors, receiver = socket.socketpair()
            self._resources.enter_context(self._descriptors)
            handed = (requests, answers, theirs.enter_context(receiver).fileno())
            command = self._command(plan, handed)
            try:
                with spawn.inherited_by_children(spawn.inheritance_for(job)):
                    self.pid = spawn.start(command, output, keep=handed)
            except (OSError, ValueError) as error:
                raise CannotFork(f"its parent could not be started: {error}") from None
        self._state.own_processes.add(self.pid)
        self._instruct(plan)
        timeout = job.prepared.repro.timeout or 3600
        seconds = max(timeout, PARENT_START_SECONDS)
        answer = self._receive(seconds, "made its imports", idle_limit=timeout)
        refusal, self._drawn_from, self._draws_depend_on_order = answer
        self._has_answered = True
        if refusal:
            raise CannotFork(refusal)
        if tree.descendants(of=self.pid):
            raise CannotFork("its imports left processes running, which its forks would share")
        self.cost = time.monotonic() - began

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
            with contextlib.suppress(ConnectionError):  # `_send` reports a dead parent
                socket.send_fds(self._descriptors, [b"."], [output, gate])
            hooks = [name for name in plan.surroundings.hooks if name not in STARTUP_HOOKS]
            self._send(journal=plan.journal, hooks=hooks, **request)
            pid: int = self._receive(FORK_SECONDS, "forked")
            self._receive(FORK_SECONDS, "forked")  # by this answer, the fork is our own child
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

    def _receive(self, seconds: float, doing: str, idle_limit: float | None = None) -> Any:
        """Wait for the parent's next answer, and return it.

        Only the wait for a start has an `idle_limit`, and only that wait ends, with Abandoned, when
        the caller gives up.
        """
        now = time.monotonic()
        deadline, idle = now + seconds, IdleWatch(idle_limit, now)
        watched = [self._output, self._answers, *[self._state.caller] * bool(idle_limit)]
        while (now := time.monotonic()) < deadline:
            if now >= idle.next_due and idle.has_run_out(self._processes(), now):
                break
            ready = select.select(watched, [], [], min(deadline, idle.next_due) - now)[0]
            if self._state.caller in ready:
                raise Abandoned
            if not ready:
                continue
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

    def _processes(self) -> list[int]:
        return [self.pid, *tree.descendants(of=self.pid)]

    def close(self, at_once: bool = False) -> None:
        self._asking.close()
        if self._has_answered and self.exit_grace_seconds and not at_once:
            with contextlib.suppress(CannotFork):
                self._receive(self.exit_grace_seconds, "ended")
        self._state.own_processes.discard(self.pid)
        tree.kill_descendants(spare=self._state.own_processes)
        self._resources.close()


def first_python_step(job: Job, place: Place, state: WatcherState) -> Plan:
    steps = enumerate(job.prepared.repro.steps)
    number = next((n for n, step in steps if not step.command), 0)  # or the pytest command
    return launch.plan_step(job, number, place, state.inherited)


def names_a_seed(job: Job) -> bool:
    """Tell whether a job sets a seed, so that its draws must match a fresh interpreter's."""
    return job.surroundings.hooks.get("random_seed", OWN_SEED) != OWN_SEED
