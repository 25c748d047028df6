"""The errors that a user is shown, and the exit codes."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    UNEXPECTED = 1
    BAD_INPUT = 2
    CANNOT_RUN = 3
    INTERRUPTED = 130


class RecrashError(Exception):
    """A problem, where it is, and its cure. The command line prints it with no traceback."""

    exit_code = ExitCode.CANNOT_RUN

    def __init__(self, problem: str, cure: str | None = None, place: str | None = None) -> None:
        super().__init__(problem, cure, place)
        self.problem = problem
        self.cure = cure
        self.place = place

    def __str__(self) -> str:
        first = f"{self.place}: {self.problem}" if self.place else self.problem
        return f"{first}\n  {self.cure}" if self.cure else first


class BadInput(RecrashError):
    """Raised for bad usage, or a bad file."""

    exit_code = ExitCode.BAD_INPUT


class CannotRun(RecrashError):
    """Raised when the input is good, but this machine cannot do what it asks."""


class OutOfTime(CannotRun):
    """Raised when the budget has ended, which says nothing about the repro."""

    def __init__(self, problem: str = "the budget ended") -> None:
        super().__init__(problem, "Give a longer --budget.")


def cannot_write(error: OSError, place: object, cure: str | None = None) -> CannotRun:
    cure = cure or "Check the folder, its permissions and its free space."
    return CannotRun(f"cannot be written: {error.strerror}", cure, str(place))
