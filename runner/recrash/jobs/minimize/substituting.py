"""Makes attempts that see substitutes in place of the real files."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from recrash.campaign import Arm, Campaign, Order
from recrash.campaign.rules import unless_refused
from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.job import Substitutes, Surroundings
from recrash.model.repro import Repro
from recrash.model.stored import Role
from recrash.workspace.files import with_substitutes

Choice = TypeVar("Choice", bound=Hashable)


class Substituting:
    def __init__(
        self, campaign: Campaign, base: Arm, repro: Repro, warm: bool, alone: bool = False
    ) -> None:
        self.jobs, self._alone = 1 if alone else campaign.jobs_for(repro), alone
        self._campaign, self._base, self._repro, self._warm = campaign, base, repro, warm

    def attempt(
        self, choices: Sequence[Choice], files: Callable[[Choice], Substitutes], fresh: bool = False
    ) -> list[tuple[Choice, Attempt]]:
        """Make one attempt for each choice, in random order. Raises OutOfTime or CannotRun."""
        campaign, counts, arms = self._campaign, Counter(choices), {}
        for choice in counts:
            warm = self._warm and not fresh
            arm = campaign.vary(self._base, self._repro, warm=warm, role=Role.CONTROL)
            arm.prepared = with_substitutes(arm.prepared, files(choice))
            arm.asks = Surroundings(alone=self._alone)
            arms[arm] = choice
        made: list[tuple[Choice, Attempt]] = []
        if not campaign.sample(
            {arm: unless_refused(counts[choice]) for arm, choice in arms.items()},
            order=Order.SHUFFLED,
            on_attempt=lambda arm, attempt: made.append((arms[arm], attempt)),
        ):
            raise OutOfTime
        # Where a result is declared, too little data may well give none, and that is no error.
        for _, attempt in made if not self._repro.result else ():
            if attempt.reason and not attempt.seconds:
                raise CannotRun(attempt.reason, None, self._repro.label)
        return made
