"""The executor that makes attempts on this machine, each under one supervisor."""

import contextlib
import math
import os
import select
import socket
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from recrash.executors.supervisor_pool import SupervisorPool
from recrash.model.attempt import Attempt, Outcome
from recrash.model.job import MAX_PARENTS, PARENT_START_SECONDS, Job, Prepared
from recrash.system import signal_name

# What an execution may take beyond its timeout: copying files, reading stacks, clearing up.
_OVERTIME = 60.0
_SECONDS_FOR_STACKS = 15.0
_SECONDS_TO_CANCEL = 1.0


@dataclass(slots=True)
class _Supervisor:
    number: int  # in the pool
    connection: Connection
    prepared: Prepared | None = None  # the last that it was sent
    parents: list[Hashable] = field(default_factory=list)  # the keys of its latest warm jobs


@dataclass(frozen=True)
class _Task:
    job: Job
    supervisor: _Supervisor
    started: float
    overdue_at: float


class LocalExecutor:
    """Makes attempts on this machine.

    Create it early: before any thread starts, and before the store is open.

    Attempts inherit the environment as it was then.
    """

    is_cluster = False

    def __init__(self, jobs: int) -> None:
        self.slots = self.capacity = jobs
        self._pool = SupervisorPool()
        self._idle: list[_Supervisor] = []
        self._tasks: dict[int, _Task] = {}  # by ticket

    def log_to(self, path: str) -> None:
        self._pool.log_to(path)

    def submit(self, ticket: int, job: Job) -> None:
        supervisor = self._supervisor_for(job)
        # It may have to wait for each of the others to be done with a server.
        turns = len(self._tasks) + 1 if job.prepared.server_access.takes_turns else 1
        overdue_at = time.monotonic() + _patience(job) * turns
        self._tasks[ticket] = _Task(job, supervisor, time.time(), overdue_at)
        # Most jobs differ from the last only in their seed, and records are slow to pickle.
        changed = None if job.prepared == supervisor.prepared else job.prepared
        supervisor.prepared = job.prepared
        try:
            asked = (job.seed, job.surroundings, job.warm, job.as_it_is, job.seeks_tests)
            supervisor.connection.send((changed, *asked))
        except OSError:
            return  # `collect` will find it dead

    def _supervisor_for(self, job: Job) -> _Supervisor:
        """Take an idle supervisor, if possible one with the job's warm parent, or start one."""
        dead = _readable(self._idle, 0)  # an idle one's socket is readable only once it has died
        for supervisor in [each for each in self._idle if each.connection.fileno() in dead]:
            self._idle.remove(supervisor)
            self._dismiss(supervisor)
        key = job.parent_key if job.warm else None
        if not self._idle:
            self._idle.append(_Supervisor(*self._pool.start()))
        # The latest to become idle, of those that leave the most parents free for other jobs.
        chosen = min(self._idle[::-1], key=lambda s: (key not in s.parents, len(s.parents)))
        self._idle.remove(chosen)
        if key:
            others = [each for each in chosen.parents if each != key]
            chosen.parents = [key, *others][:MAX_PARENTS]
        return chosen

    def collect(self, timeout: float) -> list[tuple[int, Attempt]]:
        ready = _readable([task.supervisor for task in self._tasks.values()], timeout)
        now = time.monotonic()
        finished = []
        for ticket, task in list(self._tasks.items()):
            if task.supervisor.connection.fileno() in ready:
                finished.append((ticket, self._receive(self._tasks.pop(ticket))))
            elif now > task.overdue_at:
                finished.append((ticket, self._lose(self._tasks.pop(ticket), has_died=False)))
        return finished

    def attempt(self, job: Job) -> Attempt:
        """Make one attempt and wait for it. The caller must have no others under way."""
        self.submit(0, job)
        while not (finished := self.collect(1)):
            continue
        return finished[0][1]

    def cancel(self, ticket: int) -> None:
        if not (task := self._tasks.pop(ticket, None)):
            return
        supervisor = task.supervisor
        with contextlib.suppress(EOFError, OSError):
            if supervisor.parents:  # ask it to stop, so as to keep its warm parents
                supervisor.connection.send(())
                if supervisor.connection.poll(_SECONDS_TO_CANCEL):
                    _, retiring = supervisor.connection.recv()
                    if not retiring:
                        self._idle.append(supervisor)
                        return
        self._dismiss(supervisor)

    def interrupt(self, ticket: int) -> Attempt | None:
        if not (task := self._tasks.get(ticket)):
            return None
        connection = task.supervisor.connection
        with contextlib.suppress(EOFError, OSError):
            with socket.socket(fileno=os.dup(connection.fileno())) as ours:
                ours.shutdown(socket.SHUT_WR)
            if connection.poll(_SECONDS_FOR_STACKS):
                attempt: Attempt = connection.recv()[0]
                return attempt
        return None

    def close(self) -> None:
        for supervisor in (*self._idle, *(task.supervisor for task in self._tasks.values())):
            supervisor.connection.close()
        self._pool.close()

    def _receive(self, task: _Task) -> Attempt:
        try:
            answer: tuple[Attempt, bool] = task.supervisor.connection.recv()
        except (EOFError, OSError):
            return self._lose(task, has_died=True)
        attempt, retiring = answer
        if retiring:
            self._dismiss(task.supervisor)
        else:
            self._idle.append(task.supervisor)
        return attempt

    def _dismiss(self, supervisor: _Supervisor) -> None:
        supervisor.connection.close()
        self._pool.end(supervisor.number)

    def _lose(self, task: _Task, has_died: bool) -> Attempt:
        """Dismiss a dead or silent supervisor, and return its attempt as an error."""
        self._dismiss(task.supervisor)
        signal = self._pool.await_end(task.supervisor.number)
        death = f"died of {signal_name(signal)}" if signal > 0 else "died"
        reason = f"the process that watched it {death if has_died else 'stopped answering'}"
        self._pool.warn(f"an attempt of {task.job.prepared.repro.label} was lost: {reason}")
        return Attempt(
            Outcome.ERROR,
            started=task.started,
            seconds=time.time() - task.started,
            reason=reason,
            host=socket.gethostname(),
            seed=task.job.seed,
        )


def _readable(supervisors: list[_Supervisor], seconds: float) -> set[int]:
    """Return the descriptors of the supervisors that are readable, waiting up to `seconds`.

    `multiprocessing`'s own `wait` would build a selector at every call.
    """
    poll = select.poll()
    for supervisor in supervisors:
        poll.register(supervisor.connection, select.POLLIN)
    return {descriptor for descriptor, _ in poll.poll(seconds * 1000)}


def _patience(job: Job) -> float:
    """Return a time that is longer than any attempt at this job can take.

    One more timeout covers the start of a warm parent.
    """
    executions = 1 + job.surroundings.rehearsals + job.warm
    each = (job.prepared.repro.timeout or math.inf) + _OVERTIME
    return each * executions + PARENT_START_SECONDS * job.warm
