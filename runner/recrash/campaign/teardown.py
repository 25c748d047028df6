"""Chooses the forks of a measurement that tear down the libraries which their parent loaded.

That teardown can take longer than the program, so most forks skip it while nothing fails there.
"""

from dataclasses import dataclass, field

from recrash.model.attempt import Attempt

_FIRST, _THEN_ONE_IN = 32, 16  # attempts that have the whole teardown


@dataclass
class TeardownSampling:
    """Which of an arm's attempts skip the libraries' teardown, by their numbers."""

    awaits_a_failure: bool  # one is expected, and it may yet turn out to come at exit
    has_failed_at_exit: bool = False
    skipped: list[int] = field(default_factory=list)  # the numbers of those that count
    set_aside: int = 0  # how many no longer count

    def skips(self, number: int) -> bool:
        """Tell whether the attempt with this number should skip the teardown."""
        is_sampled = number <= _FIRST or not number % _THEN_ONE_IN
        return not (is_sampled or self.awaits_a_failure or self.has_failed_at_exit)

    def add(self, number: int, attempt: Attempt, has_skipped: bool) -> list[int]:
        """Take in an attempt, and return the numbers of those that must no longer count.

        Once something fails at exit, a fork that skipped the teardown may have passed wrongly.
        """
        self.skipped += [number] * (has_skipped and attempt.warm)
        if attempt.crash:
            self.awaits_a_failure = False
            self.has_failed_at_exit |= attempt.crash.may_be_at_exit and not has_skipped
        if not self.has_failed_at_exit:
            return []
        numbers, self.skipped = self.skipped, []
        self.set_aside += len(numbers)
        return numbers
