"""The process on a worker's machine that makes the attempts of one of the worker's threads.

A Dask worker has threads, so it can neither fork a supervisor nor be one. This process has none.
"""

import contextlib
import hashlib
import os
import pickle
import signal
import time
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from recrash.envs import Preparer, skip_reason
from recrash.executors import cluster_parcel
from recrash.executors.cluster_messages import Batch, Refusal, Reply
from recrash.executors.local import LocalExecutor
from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun
from recrash.model.job import Prepared
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.workspace.folders import remove_tree
from recrash.workspace.temporary import TemporaryFolder

IDLE_SECONDS = 300.0  # after which the client is taken to be dead
_TICK = 0.1


def serve(descriptor: int, run: str) -> None:
    """Answer each (batch, parcel or None) on a socket with a Reply.

    A None that arrives during a batch stops that batch.
    """
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ended = contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt)
    with ended, contextlib.ExitStack() as stack:
        # The worker learns of this process's death from the socket, so no fork may hold it.
        os.register_at_fork(after_in_child=connection.close)
        executor = LocalExecutor(1)
        stack.callback(executor.close)
        preparer = stack.enter_context(Preparer(_say_nothing))
        shared = stack.enter_context(contextlib.closing(TemporaryFolder(run)))
        stack.callback(executor.close)  # first, before the folders that its attempt is using go
        slot = _Slot(connection, executor, preparer, shared)
        while connection.poll(IDLE_SECONDS):
            if request := connection.recv():
                connection.send(slot.answer(*request))


class _Slot:
    def __init__(
        self,
        connection: Connection,
        executor: LocalExecutor,
        preparer: Preparer,
        shared: TemporaryFolder,
    ) -> None:
        self._connection = connection
        self._executor = executor
        self._preparer = preparer
        self._shared = shared
        self._prepared: dict[str, tuple[Prepared, Path]] = {}  # by parcel, with its folder
        self._redactor = Redactor()  # of this machine's secrets, which the client cannot know

    def answer(self, batch: Batch, parcel: bytes | None) -> Reply:
        is_first = batch.parcel not in self._prepared
        try:
            for name in self._prepared.keys() & batch.forgotten:
                remove_tree(self._prepared.pop(name)[1])
            if is_first and (refused := self._prepare(batch, parcel)):
                return self._hidden(refused)
            prepared, folder = self._prepared[batch.parcel]
            attempts = tuple(self._attempts(prepared, folder, batch))
        except CannotRun as error:
            return self._hidden(Reply(refusal=Refusal(error.problem, error.cure)))
        except OSError as error:
            return self._hidden(Reply(refusal=Refusal(f"cannot unpack the repro: {error}")))
        tell = is_first or not batch.assignments
        return self._hidden(Reply(attempts, prepared.environment if tell else None))

    def _hidden(self, reply: Reply) -> Reply:
        hide = self._redactor.hide_printed
        # The paths of its modules are this machine's, and the client would look for edits there.
        attempts = tuple(
            (n, replace(a, output=hide(a.output), modules=())) for n, a in reply.attempts
        )
        refusal = reply.refusal and replace(reply.refusal, problem=hide(reply.refusal.problem))
        return self._redactor.hide_values(replace(reply, attempts=attempts, refusal=refusal))

    def _prepare(self, batch: Batch, parcel: bytes | None) -> Reply | None:
        """Prepare a batch's parcel for this process. Return a Reply only if that cannot be done.

        The first process on this machine to ask unpacks the files and runs `setup`.
        """
        with self._shared.turn(hashlib.sha256(batch.parcel.encode()).hexdigest()[:16]) as folder:
            record = folder.with_suffix(".done")
            if record.exists():
                repro, refusal = pickle.loads(record.read_bytes())
            elif parcel:
                repro, refusal = cluster_parcel.repro_in(parcel), None
            else:
                return Reply(needs_parcel=True)
            self._redactor.learn(repro)
            if reason := skip_reason(repro):
                return Reply(refusal=Refusal(reason, unsuited=True))
            if parcel and not record.exists():
                refusal = _set_up(parcel, repro, folder, batch.refresh)
                folder.with_suffix(".part").write_bytes(pickle.dumps((repro, refusal)))
                folder.with_suffix(".part").rename(record)
        if refusal:
            return Reply(refusal=refusal)
        here = cluster_parcel.arrived(repro, folder)
        environment = self._preparer.prepare(replace(_in_stage(here, folder), setup=())).environment
        stage = None if here.cwd else str(cluster_parcel.stage_in(folder))
        self._prepared[batch.parcel] = Prepared(here, environment, stage), folder
        return None

    def _attempts(
        self, prepared: Prepared, folder: Path, batch: Batch
    ) -> Iterator[tuple[int, Attempt]]:
        # The batch was sized for quick attempts. If they are slow, leave the rest to other workers.
        deadline = time.monotonic() + batch.seconds
        theirs = None
        for assignment in batch.assignments:
            if assignment.job.prepared != theirs:
                theirs = assignment.job.prepared
                self._redactor.learn(theirs.repro)
                here = cluster_parcel.prepared_here(theirs, prepared, folder)
            self._executor.submit(assignment.ticket, replace(assignment.job, prepared=here))
            while not (finished := self._executor.collect(_TICK)):
                if self._connection.poll():
                    self._executor.cancel(assignment.ticket)
                    return
            yield from finished
            if time.monotonic() > deadline or self._connection.poll():
                return


def _set_up(parcel: bytes, repro: Repro, folder: Path, refresh: bool) -> Refusal | None:
    cluster_parcel.unpack(parcel, folder)
    try:
        with Preparer(_say_nothing, refresh) as preparer:
            preparer.prepare(_in_stage(cluster_parcel.arrived(repro, folder), folder))
    except CannotRun as error:
        return Refusal(error.problem, error.cure)
    return None


def _in_stage(repro: Repro, folder: Path) -> Repro:
    """Return the repro with the unpacked stage as its `cwd`, unless it has a `cwd` already.

    With a `cwd`, the Preparer makes no stage of its own, and runs `setup` there.
    """
    return replace(repro, cwd=repro.cwd or str(cluster_parcel.stage_in(folder)))


def _say_nothing(_: str) -> None:
    """Discard a progress message, since nobody is watching a worker."""
