"""What every warm parent does: checks that it may be forked, and forks for each request.

It has the descriptors of its requests and of its answers, each marshalled, and of a socket that
brings each fork its output and its gate.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These register handlers that make a fork sound, although they stay alive in the parent.
FORK_SAFE_THREADS = ("jemalloc_bg_thd",)


def refusal_for_threads() -> str | None:
    threads = ", ".join(_threads_that_outlast_a_fork())
    if threads:
        return f"its imports left threads running ({threads}), which a fork would lack"
    return None


def _threads_that_outlast_a_fork() -> list[str]:
    """OpenBLAS, for one, stops its threads before a fork and starts them again on demand."""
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


def _receive_descriptors(descriptor: int) -> list[int]:
    was_loaded = "_socket" in sys.modules
    low_level = __import__("_socket")
    if not was_loaded:
        del sys.modules["_socket"]
    channel = low_level.socket(fileno=descriptor)
    rights = channel.recvmsg(1, low_level.CMSG_SPACE(8))[1][0][2]
    channel.detach()
    return list(memoryview(rights).cast("i"))


def serve(requests: Any, answers: Any, descriptors: int) -> dict[str, Any]:
    """Returns only in a fork, with its request. Raises EOFError once there will be no more.

    Forking twice makes the fork the watcher's child.
    """
    while True:
        request: dict[str, Any] = marshal.load(requests)
        output, gate = _receive_descriptors(descriptors)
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


def reseed() -> None:
    """`random` reseeds itself at a fork, and TensorFlow draws its seed at its first operation."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch.random" in sys.modules:
        sys.modules["torch.random"].default_generator.seed()
