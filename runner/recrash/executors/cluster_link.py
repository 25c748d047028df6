"""The connection to a Dask scheduler. All of Dask runs in one thread here, so nothing blocks."""

import asyncio
import concurrent.futures
import contextlib
import logging
import pickle
import queue
import re
import threading
import uuid
import warnings
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from recrash.executors import cluster_task
from recrash.executors.cluster_messages import Batch, Refusal, Reply
from recrash.executors.exact_version import exact_version
from recrash.model.errors import BadInput, CannotRun
from recrash.model.patterns import regex
from recrash.model.text import one_line

T = TypeVar("T")

_CONNECT_SECONDS = 4.0
_POLL_SECONDS = 0.5
_SILENCE_SECONDS = 60.0
_SAME_RECRASH = "Install the same version of recrash[cluster] for the scheduler and every worker."
_ADDRESS = regex(r"((tcp|tls|ws|wss)://)?[^/\s@]+:\d{1,5}")


@dataclass(frozen=True)
class Answer:
    number: int  # that the batch was sent under
    reply: Reply | None  # None: Dask gave up on it, because its workers kept dying
    worker: str | None = None
    host: str | None = None


class Link:
    def __init__(self, address: str) -> None:
        self.address = one_line(address, 200)
        if not _ADDRESS.fullmatch(address) or int(address.rpartition(":")[2]) > 65535:
            raise BadInput(
                f"{self.address!r} is not a scheduler's address", "Write it like tcp://HOST:8786."
            )
        self._distributed = _import_dask()
        self.answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self.workers: Mapping[str, int] = {}  # address -> threads
        self.is_lost = False
        self._run = uuid.uuid4().hex
        self._client: Any = None
        self._parcels: dict[str, Any] = {}
        self._sent: dict[int, Future[None]] = {}
        # Dask's loggers share handlers, and log tracebacks for what is handled here.
        self._silenced = list(logging.getLogger("distributed").handlers)
        for handler in self._silenced:
            handler.addFilter(_drop_record)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._soon(self._connect(address)).result()
        except BaseException:
            self.close()
            raise
        self._soon(self._poll_workers())

    @property
    def patience(self) -> float:
        """The number of seconds to wait while there is no worker."""
        import dask.config
        from dask.utils import parse_timedelta

        chosen = dask.config.get("distributed.scheduler.no-workers-timeout", None)
        return float(parse_timedelta(chosen)) if chosen else 60.0

    def send(
        self, number: int, batch: Batch, parcel: bytes | None, worker: str | None, is_pinned: bool
    ) -> None:
        """Send a batch to a worker. Its answer arrives in `answers`.

        Unless the batch is pinned, Dask may give it to another worker if that one is busy or lost.
        """
        exchange = self._exchange(number, batch, parcel, worker, is_pinned)
        sent = self._sent[number] = self._soon(exchange)
        sent.add_done_callback(lambda _: self._sent.pop(number, None))

    def forget(self, parcel: str) -> None:
        """Let Dask free a parcel."""
        self._loop.call_soon_threadsafe(self._parcels.pop, parcel, None)

    def cancel(self, number: int) -> None:
        if sent := self._sent.get(number):
            sent.cancel()

    def close(self) -> None:
        if self._loop.is_closed():
            return
        with contextlib.suppress(Exception):
            self._soon(self._disconnect()).result(3 * _CONNECT_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for handler in self._silenced:
            handler.removeFilter(_drop_record)

    def _soon(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _connect(self, address: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._client = self._distributed.Client(
                    address,
                    asynchronous=True,
                    set_as_default=False,
                    timeout=_CONNECT_SECONDS,
                    name="recrash",
                )
                await asyncio.wait_for(self._client, 2 * _CONNECT_SECONDS)
            self.workers = await self._client.nthreads()
        except Exception as error:
            self.is_lost = True
            cause = error.__cause__ or error
            raise CannotRun(
                f"cannot reach a Dask scheduler at {self.address}: "
                + one_line(re.sub(r"^in <.*?>: ", "", str(cause)) or "it did not answer", 300),
                "Check the address, that `dask scheduler` runs there, and any TLS settings.",
            ) from error

    async def _poll_workers(self) -> None:
        with contextlib.suppress(Exception):
            while self._client.status == "running":
                await asyncio.sleep(_POLL_SECONDS)
                self.workers = await asyncio.wait_for(self._client.nthreads(), _SILENCE_SECONDS)
        self.is_lost = True

    async def _exchange(
        self, number: int, batch: Batch, parcel: bytes | None, worker: str | None, is_pinned: bool
    ) -> None:
        task = None
        try:
            task = self._client.submit(
                cluster_task.make,
                *(
                    exact_version(),
                    self._run,
                    pickle.dumps(batch),
                    self._parcel_future(batch.parcel, parcel),
                ),
                key=f"recrash-{self._run}-{number}",  # its own, so that Dask merges no two batches
                workers=[worker] if worker else None,
                allow_other_workers=bool(worker) and not is_pinned,
            )
            worker, host, said = await task
            refused = Reply(refusal=Refusal(said, _SAME_RECRASH)) if isinstance(said, str) else None
            self.answers.put(Answer(number, refused or pickle.loads(said), worker, host))
        except self._distributed.KilledWorker:
            self.answers.put(Answer(number, None))
        except concurrent.futures.CancelledError:
            # Another client restarted the cluster, which forgot every task. It is sent again.
            self.is_lost |= self._client.status != "running"
            await asyncio.sleep(_POLL_SECONDS)
            self.answers.put(Answer(number, Reply(needs_parcel=True), worker))
        except Exception as error:
            if self._client.status != "running":
                self.is_lost = True
            cause = error.__cause__ or error
            problem = one_line(f"{type(cause).__name__}: {cause}", 400)
            self.answers.put(Answer(number, Reply(refusal=Refusal(problem, _SAME_RECRASH)), worker))
        finally:
            if task:
                task.release()

    def _parcel_future(self, name: str, parcel: bytes | None) -> Any:
        if parcel and (name not in self._parcels or self._parcels[name].cancelled()):
            key = f"recrash-parcel-{uuid.uuid4().hex}"
            with warnings.catch_warnings(action="ignore"):  # that it is large
                self._parcels[name] = self._client.submit(cluster_task.keep, parcel, key=key)
        return self._parcels[name] if parcel else None

    async def _disconnect(self) -> None:
        for sent in list(self._sent.values()):
            sent.cancel()
        with contextlib.suppress(Exception):
            if not self.is_lost:
                ending = self._client.run(cluster_task.end_run, self._run, on_error="ignore")
                await asyncio.wait_for(ending, _CONNECT_SECONDS)
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._client.close(), 1 if self.is_lost else _CONNECT_SECONDS)
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)


def _drop_record(_: logging.LogRecord) -> bool:
    return False


def _import_dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise CannotRun(
            "--scheduler needs Dask, which is not installed",
            "Install recrash with its `cluster` extra: pip install '.[cluster]' in its checkout.",
        ) from error
    return distributed
