"""Wald's sequential test of whether a failure rate has been kept, or has decayed."""

import math
from dataclasses import dataclass

_MOST_IN_EXPECTED_FAILURES = 100  # a rate halfway between the two could take for ever


@dataclass(frozen=True)
class DecayTest:
    decayed: float  # the share of the reference rate that must be told from the whole of it
    odds_to_keep: float
    odds_to_drop: float

    def verdict(self, reference: float, failures: int, attempts: int) -> bool | None:
        """Tell whether the rate has been kept. Return None while it is too early to say."""
        evidence = self._evidence(reference, failures, attempts)
        if evidence >= math.log(self.odds_to_keep):
            return True
        if evidence <= -math.log(self.odds_to_drop):
            return False
        return evidence > 0 if attempts * reference >= _MOST_IN_EXPECTED_FAILURES else None

    def fewest_more(self, reference: float, failures: int, attempts: int) -> int:
        """Return how many more attempts are needed whatever they show, and so can run at once."""
        more = 0
        while all(
            self.verdict(reference, failures + extra, attempts + more) is None
            for extra in (0, more)
        ):
            more += 1
        return more

    def _evidence(self, reference: float, failures: int, attempts: int) -> float:
        lower = reference * self.decayed
        per_pass = math.log((1 - reference) / (1 - lower))
        return failures * -math.log(self.decayed) + (attempts - failures) * per_pass
