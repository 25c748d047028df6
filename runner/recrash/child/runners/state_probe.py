"""Watches what some tests leave behind: lists it, puts part of it back, or finds who wrote it."""

from __future__ import annotations

import contextlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_CHANGES = 2000
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_RUNNERS = ("/_pytest/", "/unittest/suite.py")
_UNTRACED = (
    "/_pytest/",
    "/pluggy/",
    "/mock/",
    "/pytest_mock/",
    __file__.rsplit("/", 2)[0],
)


class Probe:
    """A watch on the shared state that changes between `begin` and `end`.

    The state named in `restored` is put back, and the writers of that in `traced` are found. Both
    hold names that an earlier probe listed.
    """

    def __init__(
        self, journal: Any, tools: Any, files: list[str], restored: list[str], traced: list[str]
    ) -> None:
        self._journal, self._tools = journal, tools
        self._files, self._restored, self._traced = files, restored, traced
        self._state = tools.load("runners/state_snapshot")
        self._snapshot: Any = None
        self._is_open = False
        self._watched: dict[str, tuple[Any, Any]] = {}  # each one's slot, and its latest value
        self._writers: dict[str, list[tuple[str, str, int]]] = {}
        self._latest: list[tuple[str, str, int]] = []

    def begin(self) -> None:
        self._snapshot = self._snapshot or self._state.Snapshot(self._files, self._tools.is_own)
        self._is_open = True
        self._add(None)
        sys.settrace(self._on_call)

    def add_fixtures(self, values: dict[str, Any]) -> None:
        if self._is_open:
            self._add([(f"fixture {name}", value) for name, value in values.items()])

    def _add(self, roots: Any) -> None:
        tracer = sys.gettrace()
        sys.settrace(None)
        self._snapshot.add_modules() if roots is None else self._snapshot.add(roots)
        for name in set(self._traced).difference(self._watched):
            slot = self._snapshot.slot_named(name)
            if slot:
                self._watched[name] = slot, slot.read()
        sys.settrace(tracer)

    def end(self) -> None:
        if not self._is_open:
            return
        sys.settrace(None)
        self._is_open = False
        changed = self._snapshot.changed()
        for slot in changed:
            if slot.name in self._restored:
                with contextlib.suppress(Exception):
                    slot.restore()
        names = list(dict.fromkeys(slot.name for slot in changed))[:_MOST_CHANGES]
        self._journal.write("state", names, self._writers, None)

    def _on_call(self, frame: Any, event: str, argument: Any) -> Any:
        path = frame.f_code.co_filename
        is_own_module = frame.f_code.co_name == "<module>" and self._tools.is_own(path)
        if (self._traced and _is_traced(path)) or is_own_module:
            return self._on_event(frame, event, argument)
        return None

    def _on_event(self, frame: Any, event: str, argument: Any) -> Any:
        for name, (slot, value) in self._watched.items():
            if slot.differs_from(value):
                self._watched[name] = slot, slot.read()
                self._writers[name] = self._latest
        if event == "return" and frame.f_code.co_name == "<module>" and frame.f_back:
            self._add_imported(frame)
        if self._traced:
            self._latest = _stack(frame.f_back if event == "return" else frame) or self._latest
        return self._on_event

    def _add_imported(self, frame: Any) -> None:
        """Add a module to the snapshot as it is at the end of its import."""
        name = frame.f_globals.get("__name__")
        if name in sys.modules:
            self._add([(name, sys.modules[name])])


def _is_traced(path: str) -> bool:
    if path.startswith("<") or any(part in path for part in _UNTRACED):
        return False
    return "-packages" in path or not path.startswith(_STANDARD_LIBRARY)


def _stack(frame: Any) -> list[tuple[str, str, int]]:
    frames = []
    while frame and not any(part in frame.f_code.co_filename for part in _RUNNERS):
        if _is_traced(frame.f_code.co_filename):
            frames.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return frames
