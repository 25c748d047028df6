"""Where attempts run."""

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
        """Names the run's log, before the first job."""

    def submit(self, ticket: int, job: Job) -> None:
        """Starts the job, or queues it for the next `collect`."""

    def collect(self, timeout: float) -> list[tuple[int, Attempt]]:
        """The attempts that have finished, waiting up to `timeout` for the first.

        Each ticket comes back once, unless it was cancelled.
        """

    def cancel(self, ticket: int) -> None: ...

    def interrupt(self, ticket: int) -> Attempt | None:
        """Ends an attempt that is under way, and returns it with its stacks if it can."""

    def close(self) -> None:
        """Ends whatever is still under way. It may be called twice."""


def check_platform() -> None:
    if system() == "windows":
        raise CannotRun(
            "repros cannot be run on Windows itself",
            "Run recrash inside WSL (`wsl --install`). `recrash classify` works here as it is.",
        )
