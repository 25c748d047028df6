"""Where each rank of a hung job waits."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from recrash.model.attempt import Call, Thread
from recrash.model.crash import PythonFrame, Rank
from recrash.model.patterns import regex
from recrash.supervise.process import tree
from recrash.supervise.process.ranks import rank_of
from recrash.workspace.paths import is_installed

_COLLECTIVES_FILE = regex(
    r"/torch/distributed/(distributed_c10d|c10d_logger|_functional_collectives)\.py$"
    r"|/tensorflow/python/ops/(gen_)?collective_ops\.py$|/horovod/\w+/mpi_ops\.py$"
)
_WRAPPER = regex(r"_|(wrapper|inner)$")
_MPI_CALL = regex(r"P?(MPI_[A-Z]\w+)$")
_WAITS_FOR_PEERS = regex(r"c10d::(\w*Work\w*|Reducer|\w*Store|ProcessGroup\w*)::|^nccl")
_WAITS_FOR_A_GPU = regex(r"cu(da)?(Stream|Device|Ctx|Event)Synchronize|cu(da)?Memcpy")
_SPAWNED = ("_wrap", "/torch/multiprocessing/spawn.py")


def waiting_ranks(
    threads: Sequence[Thread], numbers: Mapping[int, int], counts: Mapping[int, int]
) -> list[Rank]:
    """Return the state of each rank among these threads' processes, which must still exist.

    `numbers` and `counts` hold, by pid, the rank and the count of collectives that each reported.
    """
    mains = {thread.pid: thread for thread in threads if thread.pid and thread.id == thread.pid}
    found = {pid: numbers.get(pid, rank_of(pid)) for pid in mains}
    ranks = {pid: number for pid, number in found.items() if number is not None} or _spawned(mains)
    return [
        _rank(number, _working_thread(pid, mains), counts.get(pid))
        for pid, number in ranks.items()
        # A launcher may itself have been started as a rank, one on each machine.
        if ranks.keys().isdisjoint(tree.descendants(of=pid))
    ]


def _spawned(mains: Mapping[int, Thread]) -> dict[int, int]:
    """Return the ranks of `torch.multiprocessing.spawn` by pid, numbered in order of starting."""
    inside = [
        pid
        for pid, thread in mains.items()
        if any(
            frame.function == _SPAWNED[0] and (frame.file or "").endswith(_SPAWNED[1])
            for frame in _python(thread)
        )
    ]
    forks = {child for pid in inside for child in tree.descendants(of=pid)}
    return {pid: number for number, pid in enumerate(pid for pid in inside if pid not in forks)}


def _working_thread(pid: int, mains: Mapping[int, Thread]) -> Thread:
    """Return the main thread of a rank, or of its interpreter if the rank is a shell."""
    family = (mains[each] for each in (pid, *tree.descendants(of=pid)) if each in mains)
    return next(filter(_python, family), mains[pid])


def _python(thread: Thread) -> list[PythonFrame]:
    return [call.python for call in thread.calls if call.python]


def _rank(number: int, thread: Thread, count: int | None) -> Rank:
    inside = list(itertools.takewhile(_is_not_own, thread.calls))
    place = next((call.python for call in thread.calls[len(inside) :]), None)
    rank = Rank(
        number, thread.pid or 0, "in its own code" if place else "running", place, None, count
    )
    frames = [call.python for call in inside if call.python]
    native = [call.native.function or "" for call in inside if call.native]
    called = next(_public(reversed(frames)), None)
    collectives = (f for f in reversed(frames) if _COLLECTIVES_FILE.search(f.file or ""))
    mpi = (found[1] for found in map(_MPI_CALL.match, reversed(native)) if found)
    collective = next(_public(collectives), None) or next(mpi, None)
    if not collective and any(map(_WAITS_FOR_PEERS.search, native)):
        collective = f"a collective, under {called}" if called else "a collective"
    if collective:
        return replace(rank, state=f"waiting in {collective}", collective=collective)
    if any(map(_WAITS_FOR_A_GPU.match, native)):
        return replace(rank, state="waiting for its GPU")
    return replace(rank, state=f"in {called}") if called else rank


def _is_not_own(call: Call) -> bool:
    return not call.python or is_installed(call.python.file or "")


def _public(frames: Iterator[PythonFrame]) -> Iterator[str]:
    names = (frame.function or "_" for frame in frames)
    return (name for name in names if not _WRAPPER.match(name))
