"""Carries the supervisors' log records into the run's one log, with multiprocessing-logging."""

import contextlib
import logging
import multiprocessing
import pickle
import queue
import select
import socket

from multiprocessing_logging import MultiProcessingHandler

_LARGEST = 2**16


class _RecordQueue:
    """The part of multiprocessing.Queue that the handler uses, built on datagrams.

    The real one has a lock, which a supervisor that is killed takes with it and so blocks all the
    others, and it starts a thread in each supervisor, which must stay safe to fork.
    """

    def __init__(self) -> None:
        self._reader, self.writer = socket.socketpair(type=socket.SOCK_DGRAM)
        self.writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * _LARGEST)
        self.writer.setblocking(False)

    def put_nowait(self, record: logging.LogRecord | None) -> None:
        data = pickle.dumps(record)
        with contextlib.suppress(OSError):  # a lost record is better than a hung run
            if len(data) <= _LARGEST:
                self.writer.send(data)

    def get(self, timeout: float) -> logging.LogRecord:
        record: logging.LogRecord | None = None
        if select.select([self._reader], [], [], timeout)[0]:
            record = pickle.loads(self._reader.recv(_LARGEST))
        if record is None:
            raise queue.Empty
        return record

    def qsize(self) -> int:
        return len(select.select([self._reader], [], [], 0)[0])

    def close(self) -> None:
        self._reader.close()

    def join_thread(self) -> None:
        """Do nothing, since there is no thread to join."""


class _Handler(MultiProcessingHandler):  # type: ignore[misc]
    def __init__(self, target: logging.Handler) -> None:
        self._records = _RecordQueue()
        super().__init__("recrash-pool", target)

    @property
    def queue(self) -> _RecordQueue:
        return self._records

    @queue.setter
    def queue(self, _: object) -> None:
        """Ignore the queue that the base class makes."""

    def close(self) -> None:
        """Wake the receiving thread, which would otherwise wait out its polling, and close."""
        self._is_closed = True
        self._records.put_nowait(None)
        self._receive_thread.join(2)
        self.sub_handler.close()


class PoolLog:
    """The run's log, kept by the process that forks the supervisors."""

    def __init__(self) -> None:
        self._handler: _Handler | None = None
        self._logger = logging.getLogger("recrash")
        self._logger.handlers = [logging.NullHandler()]
        self._logger.propagate = False
        self._logger.setLevel(logging.INFO)

    def open(self, path: str) -> None:
        # Under any other start method, even the declined queue would start a tracker process.
        multiprocessing.set_start_method("fork", force=True)
        with contextlib.suppress(OSError):
            file = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
            file.setFormatter(
                logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s")
            )
            self._handler = _Handler(file)
            self._logger.addHandler(self._handler)

    @property
    def descriptors(self) -> tuple[int, ...]:
        """The descriptors that a fork must keep open in order to log."""
        return (self._handler.queue.writer.fileno(),) if self._handler else ()

    def close(self) -> None:
        if self._handler:
            self._handler.close()
