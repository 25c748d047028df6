"""Runs another test over and over in a second process, as another worker of pytest-xdist might.

Both processes nap between the lines of their tests, so that those meet wherever they can.
"""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_NAP, _WORKERS_NAP = 0.03, 0.004  # seconds; the other test fits between two lines of this one
_MOST_NAPS = 30  # in one run of a test
_KILL = 9
_sleep, _getppid = time.sleep, os.getppid


def install(other: str) -> None:
    tools.when_imported("_pytest.runner", lambda runner: _follow_tests(runner, other))


def _follow_tests(runner: Any, other: str) -> None:
    run_test, napper = runner.runtestprotocol, _Napper()

    def run_beside_the_other(item: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        runner.runtestprotocol = run_test
        tools.tracer().trace_main_thread(napper)
        worker = None if other == "idle" else _start_worker(item, other, run_test, napper)
        try:
            return run_test(item, *arguments, **keywords)
        finally:
            if worker:
                os.kill(worker, _KILL)
                os.waitpid(worker, 0)

    runner.runtestprotocol = run_beside_the_other


def _start_worker(item: Any, other: str, run_test: Any, napper: _Napper) -> int:
    """Fork a worker that keeps running the other test and reports nothing. Return its pid."""
    parent = os.getpid()
    worker = os.fork()
    if worker:
        _sleep(_NAP)
        return worker
    try:
        quiet = os.open(os.devnull, os.O_RDWR)
        for descriptor in (1, 2):
            os.dup2(quiet, descriptor)
        ours = item.config.pluginmanager.get_plugin("recrash-results")
        item.config.pluginmanager.unregister(ours)
        path = os.path.join(str(item.config.rootdir), other)
        while _getppid() == parent:
            for each in item.session.perform_collect([path]):
                napper.naps, napper.seconds = 0, _WORKERS_NAP
                run_test(each, log=False, nextitem=None)
    finally:
        os._exit(0)


class _Napper:
    is_done = False

    def __init__(self) -> None:
        self.naps, self.seconds = 0, _NAP

    def wants(self, code: Any) -> bool:
        return bool(tools.is_own(code.co_filename))

    def before_line(self, frame: Any) -> None:
        self.naps += 1
        if self.naps <= _MOST_NAPS:
            _sleep(self.seconds)
