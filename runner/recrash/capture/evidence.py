"""The records of what was read out of a process."""

from dataclasses import dataclass

from recrash.model.attempt import Thread, Variables
from recrash.model.crash import Block, Crash, NativeFrame, PythonFrame
from recrash.parse.python.wrapped import is_loaders_worker


@dataclass(frozen=True)
class Stacks:
    """Every thread, and the stacks of the one that is to blame."""

    source: str  # ptrace, core or report
    threads: tuple[Thread, ...] = ()
    python: tuple[PythonFrame, ...] = ()
    native: tuple[NativeFrame, ...] = ()
    notes: tuple[str, ...] = ()
    variables: tuple[Variables, ...] = ()
    block: Block | None = None


@dataclass(frozen=True)
class Death:
    """A process that a signal ended, or that exited from a runtime's fatal error."""

    pid: int
    name: str | None
    signal: int | None
    fault_address: int | None
    stacks: Stacks
    reported: Crash | None = None  # Apple's frameworks give their reason to the report alone
    writing: tuple[str, ...] = ()  # the files that it had open for writing, if it was killed

    @property
    def is_of_a_worker(self) -> bool:
        """Whether it was a worker of a pool or a data loader, which never kill their own."""
        return self.leaves_a_pool_waiting or is_loaders_worker(self.stacks.python)

    @property
    def leaves_a_pool_waiting(self) -> bool:
        """Whether it was a worker of `multiprocessing.Pool`.

        The pool never kills a worker this way, and never notices its death.
        """
        return any(
            frame.function == "worker" and (frame.file or "").endswith("multiprocessing/pool.py")
            for frame in self.stacks.python
        )
