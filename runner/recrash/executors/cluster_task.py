"""The tasks that run inside a Dask worker, which only pass batches to processes of their own."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from recrash.executors.cluster_messages import Batch, Refusal, Reply
from recrash.executors.exact_version import exact_version

_TICK = 0.2
_GRACE = 1.0  # for a slot to answer that it has stopped

_idle: defaultdict[str, list["_Slot"]] = defaultdict(list)  # by run
_ending: list[subprocess.Popen[bytes]] = []
_lock = threading.Lock()


def make(
    version: str, run: str, batch: bytes, parcel: bytes | None
) -> tuple[str, str, bytes | str]:
    """Run a batch, and return (worker, host, pickled Reply).

    If the versions of recrash differ, a message takes the place of the Reply.

    Only plain values go in and out, so that two versions of recrash can tell that they differ.
    """
    from distributed import get_worker

    worker: Any = get_worker()
    here = (worker.address, os.uname().nodename)
    if version != exact_version():
        return *here, f"it has recrash {exact_version()}, and this machine has {version}"
    task = worker.state.tasks.get(worker.get_current_task())

    def is_wanted() -> bool:
        # Dask cannot stop a running task. It only marks it, also when the client has died.
        return bool(task.state != "cancelled" and not worker.status.name.startswith("clos"))

    variables = _variables_before_dask(bool(worker.nanny))
    return *here, pickle.dumps(pass_on(run, pickle.loads(batch), parcel, variables, is_wanted))


def keep(parcel: bytes) -> bytes:
    """Return the parcel unchanged, so that Dask holds it as the result of a task.

    Dask makes a result again if its worker dies, whereas scattered data would be lost.
    """
    return parcel


def end_run(run: str) -> None:
    with _lock:
        for slot in _idle.pop(run, []):
            slot.end()


def pass_on(
    run: str,
    batch: Batch,
    parcel: bytes | None,
    variables: dict[str, str],
    is_wanted: Callable[[], bool],
) -> Reply:
    """Hand a batch to an idle slot process of the run, or to a new one, and return the reply."""
    slot = _take_idle_slot(run) or _Slot(run, variables)
    reply = slot.ask(batch, parcel, is_wanted)
    with _lock:
        if reply and is_wanted():
            _idle[run].append(slot)
        else:
            slot.end()
    if reply or slot.has_answered or not is_wanted():
        return reply or Reply()
    return Reply(refusal=Refusal("the process that makes its attempts died: see the worker's log"))


def _take_idle_slot(run: str) -> "_Slot | None":
    with _lock:
        for other, slots in list(_idle.items()):
            for slot in [slot for slot in slots if slot.process.poll() is not None]:
                slots.remove(slot)
                slot.end()
            if not slots:
                del _idle[other]
        _ending[:] = [process for process in _ending if process.poll() is None]
        return _idle[run].pop() if _idle.get(run) else None


def _variables_before_dask(has_nanny: bool) -> dict[str, str]:
    """Return the worker's environment variables without those that Dask set.

    A nanny pins the hash seed, thread counts and the allocator, and each can hide a flake.
    """
    import dask.config

    pinned = {"PYTHONHASHSEED": "6640"} | dask.config.get("distributed.nanny.pre-spawn-environ", {})
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DASK_") and not (has_nanny and value == str(pinned.get(name)))
    }


class _Slot:
    def __init__(self, run: str, variables: dict[str, str]) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            code = (
                f"import sys; sys.path[:] = {sys.path!r}; "
                "from recrash.executors.cluster_slot import serve; "
                f"serve({theirs.fileno()}, {run!r})"
            )
            self.process = subprocess.Popen(
                [sys.executable, "-c", code],
                env=variables,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            self._connection = Connection(ours.detach())
        self.has_answered = False

    def ask(
        self, batch: Batch, parcel: bytes | None, is_wanted: Callable[[], bool]
    ) -> Reply | None:
        """Send a batch and return the reply, or None if the process died or would not stop."""
        stop_by = None
        try:
            self._connection.send((batch, parcel))
            while not self._connection.poll(_TICK):
                if stop_by is None and not is_wanted():
                    stop_by = time.monotonic() + _GRACE
                    self._connection.send(None)
                elif stop_by and time.monotonic() > stop_by:
                    self.process.terminate()
                    return None
            reply: Reply = self._connection.recv()
        except (EOFError, OSError):
            return None
        self.has_answered = True
        return reply

    def end(self) -> None:
        """Close the socket, which tells the process to clean up and exit."""
        with contextlib.suppress(OSError):
            self._connection.close()
        _ending.append(self.process)
