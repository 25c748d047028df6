"""Follows the ranks of a PyTorch job: which process is which, and when one gives up.

A launcher hands the helper on to the interpreters that it starts, which take it out of their
environment again. A rank's peers learn of its failure when it leaves their group, which may be
long before it prints anything, so that moment is reported too.
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_FOLDER = os.path.dirname(os.path.dirname(__file__))
_VARIABLE = "RECRASH_RANKS"
_COUNT_SECONDS = 0.25
_sleep = time.sleep


def hand_on(journal: Any, numbered_by: str) -> None:
    """Make new interpreters load the helper. `numbered_by` is `environment` or `argument`."""
    if _VARIABLE not in os.environ:
        paths = filter(None, (_FOLDER, os.environ.get("PYTHONPATH")))
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ[_VARIABLE] = f"{numbered_by}:{journal.path}"


def take_back() -> None:
    """Undo `hand_on`."""
    if os.environ.pop(_VARIABLE, None):
        first, _, others = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
        if first == _FOLDER and others:
            os.environ["PYTHONPATH"] = others
        elif first == _FOLDER:
            del os.environ["PYTHONPATH"]


def join(journal: Any, numbered_by: str) -> None:
    """Restore a launched interpreter's environment, and record its rank if that names one."""
    take_back()
    alone = "0" if "ACCELERATE_MIXED_PRECISION" in os.environ else ""  # accelerate's one process
    number = os.environ.get("RANK", "") if "LOCAL_RANK" in os.environ else alone
    if numbered_by == "environment" and number.isdecimal():
        journal.become_rank(int(number))


def watch_torch(journal: Any, tools: Any) -> None:
    tools.when_imported("torch.multiprocessing.spawn", lambda each: _watch_spawn(each, journal))
    tools.when_imported("torch.distributed.distributed_c10d", lambda each: _Group(each, journal))


def _around(
    module: Any, name: str, before: Callable[..., None], after: Callable[[], None] = lambda: None
) -> None:
    """Wrap a module's function in two calls. `before` gets the positional arguments."""
    real: Any = getattr(module, name, None)

    def call(*arguments: Any, **keywords: Any) -> Any:
        before(*arguments)
        try:
            return real(*arguments, **keywords)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            after()

    if real:
        stand_in = sys.modules["functools"].wraps(real)(call)
        # In a warm parent, the package has already imported the function by name.
        for holder in (module, sys.modules.get(module.__package__)):
            if holder and vars(holder).get(name) is real:
                setattr(holder, name, stand_in)


def _watch_spawn(module: Any, journal: Any) -> None:
    def become_rank(*arguments: Any) -> None:
        take_back()  # a fork has not been through `join`
        if arguments[1:] and type(arguments[1]) is int:
            journal.become_rank(arguments[1])

    if _VARIABLE not in os.environ:
        _around(module, "start_processes", lambda *_: hand_on(journal, "argument"), take_back)
    _around(module, "_wrap", become_rank)


class _Group:
    """This process's part in torch.distributed's default group."""

    def __init__(self, module: Any, journal: Any) -> None:
        self._module, self._journal = module, journal
        self._lock = _thread.allocate_lock()  # the group must not be destroyed while it is read
        self._counting: object = None
        self._pid = 0
        _around(module, "init_process_group", lambda *_: None, self._joined)
        _around(module, "destroy_process_group", self._leaving)
        atexit.register(self._stop_counting)

    def _joined(self) -> None:
        settings = self._journal.settings
        if not (self._journal.is_rank and self._module.is_initialized()):
            return
        self._journal.become_rank(self._module.get_rank())
        if settings.get("timeout") or settings.get("idle_limit"):  # or no hang would be seen
            self._counting, self._pid = object(), os.getpid()
            _thread.start_new_thread(self._count, (self._counting,))

    def _leaving(self, group: Any = None) -> None:
        self._stop_counting()
        error = sys.exc_info()[1]
        if isinstance(error, Exception):
            self._journal.rank_failed(error)

    def _stop_counting(self) -> None:
        if self._pid == os.getpid():
            with self._lock:
                self._counting = None

    def _count(self, turn: object) -> None:
        """Report how many collectives the rank has begun, whenever that number stops changing."""
        before = told = None
        while True:
            _sleep(_COUNT_SECONDS)
            with self._lock:
                now = self._collectives() if self._counting is turn else None
            standing = now if now == before else None
            if standing != told:
                self._journal.write("collectives", self._pid, standing, None)
            before, told = now, standing
            if now is None:
                return

    def _collectives(self) -> int | None:
        try:
            return int(self._module.group.WORLD._get_sequence_number_for_group())
        except Exception:  # only some backends and releases count them
            return None
