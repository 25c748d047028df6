"""The notifications that have yet to arrive, kept in the store's folder from run to run."""

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

_MOST_KEPT = 10  # for each address


class Outbox:
    def __init__(self, results: str) -> None:
        self._path = Path(results, "undelivered.json")
        self._messages: dict[str, list[list[str]]] = {}
        self._changed = False
        with contextlib.suppress(OSError, ValueError):
            self._messages = json.loads(self._path.read_bytes())

    def add(self, url: str, message: Sequence[str]) -> None:
        if list(message) not in (due := self._due(url)):
            due[:] = [*due, list(message)][-_MOST_KEPT:]
            self._changed = True

    def oldest(self, url: str) -> list[str] | None:
        return next(iter(self._due(url)), None)

    def remove_oldest(self, url: str) -> None:
        del self._due(url)[0]
        self._changed = True

    def save(self) -> None:
        left = {address: due for address, due in self._messages.items() if due}
        with contextlib.suppress(OSError):  # there is no store, or it is read-only
            if not left:
                self._path.unlink()
            elif self._changed:
                unfinished = self._path.with_suffix(f".{os.getpid()}")
                unfinished.touch(0o660)
                unfinished.write_text(json.dumps(left), encoding="ascii")
                unfinished.replace(self._path)

    def _due(self, url: str) -> list[list[str]]:
        address = hashlib.sha256(os.fsencode(url)).hexdigest()[:16]  # a URL holds its password
        return self._messages.setdefault(address, [])
