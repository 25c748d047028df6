"""What a campaign tells the terminal while it works."""

from collections.abc import Mapping, Sequence

from recrash.campaign.arm import Arm


class Progress:
    """A listener for a run's progress. This base class shows nothing."""

    def say(self, text: str) -> None:
        """Show what is being done."""

    def update(self, arms: Sequence[Arm], wanted: Mapping[Arm, int]) -> None:
        """Show the arms' counts. This is called often while attempts are made."""
