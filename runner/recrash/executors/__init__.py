"""The executors, which make attempts on this machine or on a cluster."""

from typing import Protocol

from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.system import system


class Executor(Protocol):
    """Makes attempts. The campaign calls it from one thread."""

    # A cluster finds a machine for a job that must be alone, while the others work on.
    is_cluster: bool

    @property
    def slots(self) -> int:
        """How many attempts can run at once."""

    @property
    def capacity(self) -> int:
        """How many jobs should be under way at once. It may change during a run."""

    def log_to(self, path: str) -> None:
        """Set the path of the run's log. Call this before the first job."""

    def submit(self, ticket: int, job: Job) -> None:
        """Start the job, or queue it for the next `collect`."""

    def collect(self, timeout: float) -> list[tuple[int, Attempt]]:
        """Return the attempts that have finished, waiting up to `timeout` for the first.

        Each ticket comes back once, unless it was cancelled.
        """

    def cancel(self, ticket: int) -> None: ...

    def interrupt(self, ticket: int) -> Attempt | None:
        """End an attempt that is under way, and return it with its stacks if possible."""

    def close(self) -> None:
        """End whatever is still under way. This may be called twice."""


def check_platform() -> None:
    """Raise CannotRun on a system where repros cannot be run."""
    if system() == "windows":
        raise CannotRun(
            "repros cannot be run on Windows itself",
            "Run recrash inside WSL (`wsl --install`). `recrash classify` works here as it is.",
        )
