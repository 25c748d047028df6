"""Keeps track of the processes that a program starts, and sees that none outlives it.

It reads no stack and judges nothing, so it serves any way of observing them.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from recrash.model.text import one_line
from recrash.supervise.process import tree

AFTER_LAST_STEP = 0.5  # seconds for a process that ends by itself just after its parent
FOR_A_TRACKER = 10.0  # multiprocessing's tracker removes semaphores and shared memory as it ends


class Containment:
    """The descendants of this process, other than `spare`.

    Where orphans cannot be adopted, their groups are recorded in `root` for the guardian.
    """

    def __init__(self, root: str, spare: Collection[int]) -> None:
        self._root = root
        self._spare = spare
        self._groups: list[int] = []
        self._seen: set[int] = set()
        self.all_gone = False

    def add(self, leader: int) -> None:
        """Add a process that was started as the leader of a new group."""
        self._groups.append(leader)
        tree.record_groups(self._root, self._groups)

    def processes(self) -> list[int]:
        found = tree.descendants(spare=self._spare)
        return tree.with_unadopted(found, self._groups, self._seen)

    def await_stragglers(self, run_on: Callable[[float], None]) -> list[str]:
        """Give the remaining processes a moment to end, and return a note on any that do not."""
        began, pause = time.monotonic(), 0.001
        while (left := self.processes()) and _worth_waiting(left, time.monotonic() - began):
            run_on(pause)
            pause = min(pause * 2, 0.05)
        self.all_gone = not left
        names = Counter(filter(None, map(tree.name_if_running, left)))
        if not names:
            return []
        count = "1 process" if names.total() == 1 else f"{names.total()} processes"
        return [f"leaked {count}, which recrash killed: {one_line(', '.join(names))}"]

    def kill(self, running_leaders: Sequence[int], release: Callable[[], None]) -> None:
        """Kill every process. `release` lets go of those that an observer holds stopped."""
        if not self.all_gone and (left := self.processes()):
            tree.kill([*left, *(-leader for leader in running_leaders)])
            release()
            tree.kill_descendants(spare=self._spare)
        tree.record_groups(self._root, ())


def _worth_waiting(left: Sequence[int], waited: float) -> bool:
    if waited < AFTER_LAST_STEP:
        return True
    return waited < FOR_A_TRACKER and all(map(tree.ends_with_its_parent, left))
