"""The executor that makes attempts on the workers of a Dask cluster."""

import contextlib
import itertools
import math
import queue
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from recrash.envs import Preparer
from recrash.executors.cluster_link import Answer, Link
from recrash.executors.cluster_messages import Assignment, Batch, Refusal, Reply
from recrash.executors.cluster_shipments import Shipment, Shipments, differing_versions, refusal_of
from recrash.model.attempt import Attempt, Outcome
from recrash.model.commands import to_resume
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.job import Environment, Job, Prepared
from recrash.model.repro import Repro
from recrash.model.text import counted, duration_text, one_line, size_text

# Dask spends milliseconds on a task, so batches grow until no more than this many end in a second.
_BATCHES_PER_SECOND = 100
_SHORTEST_BATCH = 0.25  # seconds
_LARGEST_BATCH = 200
_MOST_LOSSES = 3  # of one attempt, after which it is taken to be what kills its workers
_TICK = 0.2
_NO_ENVIRONMENT = Environment("")


@dataclass(frozen=True)
class _Sent:
    """A batch that has been sent out and not yet answered."""

    shipment: Shipment
    assignments: dict[int, Assignment]  # by ticket, less the cancelled
    worker: str | None
    is_alone: bool = False  # on its machine
    is_pinned: bool = False  # Dask may not move it to another worker


class ClusterExecutor:
    """Makes attempts on a Dask cluster.

    `jobs` limits how many attempts run at once, which is otherwise one for each thread.
    """

    is_cluster = True

    def __init__(
        self,
        address: str,
        *,
        jobs: int | None = None,
        refresh: bool = False,
        store: str | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._link = Link(address)
        self._jobs = jobs
        self._refresh = refresh
        self._say = say
        self._log: str | None = None
        self._shipments = Shipments(store, self._note)
        self._pins_batches = False  # once a job has asked for a machine to itself
        self._latest: Shipment | None = None
        self._numbers = itertools.count()
        self._sent: dict[int, _Sent] = {}
        self._where: dict[int, int | None] = {}  # live ticket -> its batch, or None while it waits
        self._load: Counter[str | None] = Counter()  # batches, by worker
        self._losses: Counter[int] = Counter()
        self._finished: dict[int, Attempt] = {}
        self._workers: dict[str, int] = {}
        self._slots = 0
        self._no_workers_since: float | None = None
        self._count_workers()

    @property
    def slots(self) -> int:
        return self._slots

    @property
    def capacity(self) -> int:
        size = self._batch_size(self._latest) if self._latest else 1
        # With short batches, queue a second one so that a worker is not idle between them.
        depth = 2 if size > 1 and not self._jobs and self._batch_seconds < 1 else 1
        return max(1, self._slots) * size * depth

    def log_to(self, path: str) -> None:
        self._log = path
        self._write(f"connected to {self._link.address}: {counted(len(self._workers), 'worker')}")

    def prepare(self, repro: Repro, deadline: float) -> Prepared:
        """Ask every worker to prepare the repro, and wait for the first to be ready."""
        shipment = self._shipments.for_repro(repro)
        if not shipment.environment:
            files = f"{size_text(len(shipment.parcel))} from {repro.cwd or 'its files'}"
            self._note(one_line(f"{repro.label}: preparing on the workers, with {files}", 300))
        while not shipment.environment:
            if time.monotonic() >= deadline:
                raise OutOfTime("the budget ended before a worker had prepared it")
            # A batch with no worker to go to is what makes an adaptive cluster start one.
            for worker in set(self._workers or [None]) - shipment.asked:
                shipment.asked.add(worker)
                self._send(shipment, [], worker)
            if not any(sent.shipment is shipment for sent in self._sent.values()):
                raise refusal_of(shipment)
            self._listen(_TICK)
        return self._shipments.prepared(repro, shipment, shipment.environment)

    def release(self, prepared: Prepared) -> None:
        for name in self._shipments.release(prepared):
            self._link.forget(name)

    def submit(self, ticket: int, job: Job) -> None:
        self._latest = self._shipments.of(job.prepared)
        self._pins_batches |= job.surroundings.alone
        # A worker has an environment of its own.
        job = replace(job, prepared=replace(job.prepared, environment=_NO_ENVIRONMENT))
        self._latest.waiting.append(Assignment(ticket, job))
        self._where[ticket] = None

    def collect(self, timeout: float) -> list[tuple[int, Attempt]]:
        for shipment in self._shipments:
            if shipment.waiting:
                self._dispatch(shipment)
        self._listen(0 if self._finished else timeout)
        # A few at a time: the campaign submits no more until it has stored all that it was given.
        tickets = list(itertools.islice(self._finished, _LARGEST_BATCH))
        return [(ticket, self._finished.pop(ticket)) for ticket in tickets]

    def interrupt(self, ticket: int) -> Attempt | None:
        return None  # a task cannot be told anything once it has begun

    def cancel(self, ticket: int) -> None:
        self._finished.pop(ticket, None)
        number = self._where.pop(ticket, None)
        if number is None:
            return
        sent = self._sent[number]
        del sent.assignments[ticket]
        sent.shipment.sent -= 1
        if not sent.assignments:
            self._link.cancel(number)
            self._load[self._sent.pop(number).worker] -= 1

    def close(self) -> None:
        self._link.close()

    @property
    def _batch_seconds(self) -> float:
        return max(_SHORTEST_BATCH, self._slots / _BATCHES_PER_SECOND)

    def _batch_size(self, shipment: Shipment) -> int:
        return max(1, min(_LARGEST_BATCH, round(self._batch_seconds / shipment.seconds)))

    def _dispatch(self, shipment: Shipment) -> None:
        waiting = shipment.waiting
        fit = [worker for worker in self._workers if worker not in shipment.refusals]
        if self._workers and not fit:
            error = _error(str(refusal_of(shipment)))
            while waiting:
                self._finish(waiting.popleft().ticket, error)
        # The last attempts of a run are spread over all threads, however quick they are.
        under_way = len(waiting) + shipment.sent + len(self._finished)
        share = math.ceil(under_way / max(1, self._slots))
        size = min(self._batch_size(shipment), share)
        held: list[Assignment] = []
        # Machines that take no more work: one is emptied for each job that must be alone.
        closed = {_machine(sent.worker) for sent in self._sent.values() if sent.is_alone}
        while waiting and len(self._sent) < (self._jobs or math.inf):
            usable = [worker for worker in fit if _machine(worker) not in closed]
            if fit and not usable:
                break
            assignments = [
                assignment
                for assignment in self._next_batch(waiting, size)
                if assignment.ticket in self._where
            ]
            if not assignments:
                continue
            worker = min(usable, key=self._busyness, default=None)
            if _is_alone(assignments[0]):
                worker = min(usable, key=self._load_of_machine, default=None)
                closed.add(_machine(worker))
                if not self._is_idle(worker):
                    held += assignments
                    continue
            self._send(shipment, assignments, worker)
        waiting.extendleft(reversed(held))

    def _next_batch(self, waiting: deque[Assignment], size: int) -> list[Assignment]:
        def goes_by_itself(assignment: Assignment) -> bool:
            return _is_alone(assignment) or assignment.ticket in self._losses  # may kill its worker

        batch = [waiting.popleft()]
        while (
            waiting and len(batch) < size and not any(map(goes_by_itself, (batch[0], waiting[0])))
        ):
            batch.append(waiting.popleft())
        return batch

    def _load_of_machine(self, worker: str) -> int:
        return sum(n for other, n in self._load.items() if _machine(other) == _machine(worker))

    def _is_idle(self, worker: str | None) -> bool:
        """Tell whether nothing runs on a worker's machine, and Dask can move nothing there."""
        may_move = any(not sent.is_pinned for sent in self._sent.values())
        return not (may_move or (worker and self._load_of_machine(worker)))

    def _busyness(self, worker: str) -> float:
        return (self._load[worker] + 1) / self._workers[worker]

    def _send(self, shipment: Shipment, assignments: list[Assignment], worker: str | None) -> None:
        number = next(self._numbers)
        # A batch that only prepares is pinned, since it tests that particular worker.
        is_pinned = bool(worker) and (self._pins_batches or not assignments)
        by_ticket = {assignment.ticket: assignment for assignment in assignments}
        self._sent[number] = _Sent(
            shipment, by_ticket, worker, any(map(_is_alone, assignments)), is_pinned
        )
        self._where.update((assignment.ticket, number) for assignment in assignments)
        self._load[worker] += 1
        shipment.sent += len(assignments)
        seconds, forgotten = 2 * self._batch_seconds, tuple(self._shipments.forgotten)
        batch = Batch(shipment.name, tuple(assignments), seconds, self._refresh, forgotten)
        parcel = None if worker in shipment.has_parcel else shipment.parcel
        self._link.send(number, batch, parcel, worker, is_pinned)

    def _listen(self, timeout: float) -> None:
        answers: list[Answer] = []
        with contextlib.suppress(queue.Empty):
            while True:
                answers.append(self._link.answers.get(timeout=0 if answers else timeout))
        if self._link.is_lost:
            raise CannotRun(
                f"the scheduler at {self._link.address} was lost",
                f"The finished attempts are kept. `{to_resume()}` makes the rest.",
            )
        for answer in answers:
            if sent := self._sent.pop(answer.number, None):
                self._take(answer, sent)
        self._count_workers()

    def _take(self, answer: Answer, sent: _Sent) -> None:
        """Finish the attempts that a batch made, and queue its other assignments again."""
        shipment, reply = sent.shipment, answer.reply or Reply()
        self._load[sent.worker] -= 1
        shipment.sent -= len(sent.assignments)
        self._learn(shipment, answer, reply)
        if reply.needs_parcel:
            shipment.asked.discard(sent.worker)
        for ticket, attempt in reply.attempts:
            if sent.assignments.pop(ticket, None):
                self._finish(ticket, attempt)
        was_lost = not (reply.attempts or reply.refusal or reply.needs_parcel)
        for ticket, assignment in reversed(sent.assignments.items()):
            self._where[ticket] = None
            if was_lost:
                self._losses[ticket] += 1
            if self._losses[ticket] < _MOST_LOSSES:
                shipment.waiting.appendleft(assignment)
            else:
                self._finish(ticket, _error("whichever worker was given it died"))

    def _learn(self, shipment: Shipment, answer: Answer, reply: Reply) -> None:
        """Update a shipment from a reply: who has or refuses it, its speed and its environment."""
        label, where = one_line(shipment.repro.label), one_line(answer.host or "a worker")
        if reply.needs_parcel:
            shipment.has_parcel.discard(answer.worker)
        elif refusal := reply.refusal:
            refusal = Refusal(f"on {where}: {refusal.problem}", refusal.cure, refusal.unsuited)
            if not refusal.unsuited and refusal not in shipment.refusals.values():
                self._note(f"{label}: cannot be run {one_line(refusal.problem, 200)}")
            shipment.refusals[answer.worker] = refusal
        elif reply.attempts or reply.environment:
            shipment.has_parcel.add(answer.worker)
        if reply.attempts:
            mean = sum(attempt.seconds for _, attempt in reply.attempts) / len(reply.attempts)
            usual = mean if shipment.seconds == math.inf else shipment.seconds
            shipment.seconds = max(0.001, 0.8 * usual + 0.2 * mean)
        if reply.environment:
            shipment.environment = shipment.environment or reply.environment
            difference = differing_versions(shipment.environment, reply.environment)
            if difference and answer.host not in shipment.differing:
                shipment.differing.add(answer.host)
                self._note(f"{label}: {where} has other versions than those recorded: {difference}")

    def _finish(self, ticket: int, attempt: Attempt) -> None:
        self._losses.pop(ticket, None)
        if ticket in self._where:
            del self._where[ticket]
            self._finished[ticket] = attempt

    def _count_workers(self) -> None:
        workers = dict(self._link.workers)
        for worker in self._workers.keys() - workers.keys():
            self._note(f"the worker at {one_line(worker)} is gone; its attempts are made again")
        if self._workers.keys() - workers.keys():
            self._resend_lost(present=workers)
        self._workers = workers
        self._slots = min(sum(workers.values()), self._jobs or sum(workers.values()))
        if workers:
            self._no_workers_since = None
        elif self._no_workers_since is None:
            self._no_workers_since = time.monotonic()
            self._note(f"waiting for a worker to join the scheduler at {self._link.address}")
        elif time.monotonic() - self._no_workers_since > (patience := self._link.patience):
            raise CannotRun(
                f"the scheduler has had no worker for {duration_text(patience)}",
                f"Start one with `dask worker {self._link.address}`.",
            )

    def _resend_lost(self, present: dict[str, int]) -> None:
        """Take back the batches of lost workers that Dask would not move, and queue them again.

        Dask moves unpinned batches to the workers that remain, but not to one that joins later.
        """
        some_remain = not present.keys().isdisjoint(self._workers)
        for number, sent in list(self._sent.items()):
            if sent.worker and sent.worker not in present and (sent.is_pinned or not some_remain):
                self._link.cancel(number)
                self._take(Answer(number, None), self._sent.pop(number))

    def _note(self, text: str) -> None:
        self._say(text)
        self._write(text)

    def _write(self, text: str) -> None:
        if self._log:
            with contextlib.suppress(OSError), open(self._log, "a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")


class ClusterPreparer(Preparer):
    """Has the workers prepare a repro. Nothing is built on this machine."""

    def __init__(self, executor: ClusterExecutor) -> None:
        super().__init__(lambda _: None)
        self._executor = executor

    def prepare(self, repro: Repro, deadline: float = math.inf, again: bool = False) -> Prepared:
        """Prepare a repro on the workers, unless an earlier one needed the same parcel."""
        return self._executor.prepare(repro, deadline)

    def release(self, prepared: Prepared) -> None:
        self._executor.release(prepared)


def _is_alone(assignment: Assignment) -> bool:
    return assignment.job.surroundings.alone


def _machine(worker: str | None) -> str:
    """Return a worker's address without its port."""
    return (worker or "").rpartition(":")[0]


def _error(reason: str) -> Attempt:
    return Attempt(Outcome.ERROR, started=time.time(), reason=reason)
