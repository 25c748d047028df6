"""What every warm parent does: checks that it may be forked, and forks for each request."""

from __future__ import annotations

import gc
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# These threads stay alive in the parent, but register handlers that make a fork safe.
FORK_SAFE_THREADS = ("jemalloc_bg_thd",)


class Parent:
    """The part of a warm parent that serves requests to fork.

    Create it before the imports. `descriptors` are the pipe of marshalled requests, the pipe of
    marshalled answers, and a socket that brings each fork its output and its gate.
    """

    def __init__(self, tools: Any, descriptors: tuple[int, ...]) -> None:
        self._tools, self._own = tools, descriptors
        self._output = os.fstat(1)
        self._generators = tools.load("runners/generators").Generators(tools)
        self._drawn_from: str | None = None
        self.descriptors: Any = None

    def settle(self) -> None:
        """Record the generators and the open descriptors, once the imports are over."""
        self._drawn_from = self._generators.settle()
        self.descriptors = self._tools.load("runners/descriptors").Descriptors(
            self._own, self._output
        )

    def serve(self, refusal: str | None) -> dict[str, Any] | None:
        """Fork for each request, and return that request in the fork.

        In the parent, return None once there are no more requests.
        """
        requests_at, answers_at, channel = self._own
        refusal = refusal or _refusal_for_threads()
        if not refusal:
            self._tools.prepare_for_forks()
            self._tools.shared("ending").prepare_for_forks(_import_unlisted("_ctypes"))
            self._freeze()
        # The answers stay open until the process ends, which is how the watcher learns of that.
        with open(requests_at, "rb") as requests, open(answers_at, "wb", 0, closefd=False) as out:
            marshal.dump((refusal, self._drawn_from, self._generators.depend_on_order), out)
            try:
                request = _fork_for_each(requests, out, channel)
            except EOFError:
                return None
        os.close(answers_at)
        self.descriptors.renew(request["output"])
        self._generators.vary()
        return request

    def begin(self, request: dict[str, Any], journal: Any, **changes: Any) -> None:
        """Set a fork up as the helper sets up a fresh interpreter."""
        tools, journal.path = self._tools, request["journal"]
        settings = tools.read_settings(journal.path)
        if settings["hooks"]:  # its subprocesses get the hooks too
            os.environ["RECRASH_HOOKS"] = journal.path
            entries = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
            first = [] if tools.HELPER in entries else [tools.HELPER]
            os.environ["PYTHONPATH"] = os.pathsep.join(first + entries)
        changes.update(gate=request["gate"], restore={})
        tools.begin({**settings, **changes}, journal)
        tools.install_hooks({name: settings["hooks"][name] for name in request["hooks"]})
        self._generators.replay()

    def _freeze(self) -> None:
        """Hide the parent's objects from the collector, or a fork would copy every page."""

        def thaw_before(name: str) -> None:
            original = getattr(gc, name)

            def call(*arguments: Any, **keywords: Any) -> Any:
                __tracebackhide__ = True
                caller = sys._getframe().f_back
                asker = str(caller and caller.f_globals.get("__name__"))
                if not asker.startswith(("_pytest.", "recrash_")):  # the program must see them all
                    gc.unfreeze()
                return original(*arguments, **keywords)

            self._tools.replace(gc, name, call)

        gc.collect()
        with self._tools.RebindingAliases():
            for name in ("collect", "get_objects", "get_referrers"):
                thaw_before(name)
        gc.freeze()


def _refusal_for_threads() -> str | None:
    threads = ", ".join(_threads_that_outlast_a_fork())
    if threads:
        return f"its imports left threads running ({threads}), which a fork would lack"
    return None


def _threads_that_outlast_a_fork() -> list[str]:
    """Return the names of the threads that still run after a trial fork.

    The trial is needed because some libraries, such as OpenBLAS, stop their threads before a fork
    and start them again on demand.
    """
    import time

    pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    for _ in range(20):  # a thread is listed for a moment after it has been joined
        names = {_thread_name(tid) for tid in os.listdir("/proc/self/task")} - {None}
        others = sorted(name for name in names if name and name not in FORK_SAFE_THREADS)
        if not others:
            break
        time.sleep(0.01)
    return others


def _thread_name(tid: str) -> str | None:
    try:
        with open(f"/proc/self/task/{tid}/comm", errors="replace") as file:
            return None if int(tid) == os.getpid() else file.read().strip()
    except OSError:
        return None


def _import_unlisted(name: str) -> Any:
    """Import a module without adding it to `sys.modules`. Return None if this Python lacks it."""
    was_listed = name in sys.modules
    try:
        return __import__(name)
    except ImportError:
        return None
    finally:
        if not was_listed:
            sys.modules.pop(name, None)


def _receiver(descriptor: int) -> Callable[[], list[int]]:
    """Return a function that receives the next descriptors from this socket."""
    low_level = _import_unlisted("_socket")

    def receive() -> list[int]:
        channel = low_level.socket(fileno=descriptor)
        channel.setblocking(True)  # whatever default timeout the program has set
        rights = channel.recvmsg(1, low_level.CMSG_SPACE(8))[1][0][2]
        channel.detach()
        return list(memoryview(rights).cast("i"))

    return receive


def _fork_for_each(requests: Any, answers: Any, descriptors: int) -> dict[str, Any]:
    """Fork for each request, and return the request in the fork.

    Raises EOFError in the parent once there are no more. Forking twice makes the fork the watcher's
    child.
    """
    receive = _receiver(descriptors)
    while True:
        request: dict[str, Any] = marshal.load(requests)
        output, gate = receive()
        middle = os.fork()
        if middle == 0:
            pid = os.fork()
            if pid == 0:
                os.close(descriptors)
                os.setpgid(0, 0)
                return dict(request, output=output, gate=(gate, os.fstat(gate).st_ino))
            marshal.dump(pid, answers)
            os._exit(0)
        os.close(output)
        os.close(gate)
        marshal.dump(os.waitpid(middle, 0)[1], answers)
