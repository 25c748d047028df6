"""Builds the command for a next step from what the present command was asked."""

import math
from dataclasses import dataclass, field

from recrash.model.commands import Invocation, to_attempt
from recrash.model.config import Options


@dataclass(frozen=True)
class Asked:
    """A command's target and flags. By default, a placeholder stands for the target."""

    target: tuple[str, ...] = ("TARGET",)
    own_flags: tuple[tuple[str, str], ...] = ()  # names and values, beside the shared flags
    invocation: Invocation = field(default_factory=lambda: Invocation(Options()))
    budget: float | None = None  # from the flag or the config

    def command(self, *words: str) -> str:
        """Return another command for the same target, with the shared flags."""
        test = dict(self.own_flags).get("test")
        flags = ["--test", test] if test and words[0] != "run" else []  # `run` has no such flag
        return to_attempt([*words, *flags], self.target, self.invocation)

    def again(self, command: str, *changed: tuple[str, str]) -> str:
        """Return the same command again, with these flags added or replaced."""
        kept = (flag for flag in self.own_flags if flag[0] not in dict(changed))
        words = [word for name, value in (*kept, *changed) for word in (f"--{name}", value)]
        return to_attempt([command, *words], self.target, self.invocation)


def doubled_budget(seconds: float) -> tuple[str, str]:
    """Return the flag for a budget of twice this time, in whole minutes."""
    return "budget", f"{max(1, math.ceil(2 * seconds / 60))}m"
