"""Finds the fewest parts of an input with which a failure still comes."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from recrash.jobs.minimize.substituting import Substituting
from recrash.model.attempt import Attempt, Outcome
from recrash.model.job import Substitutes
from recrash.stats.shift import Sample
from recrash.stats.subsets import Rates, needed_subset
from recrash.workspace.data_parts import Kept, Parts


class Narrowing:
    """Searches an input's parts for the fewest that fail, and makes that search's attempts.

    `beside` holds the substitutes for other files, and `shows` tells whether an attempt had the
    failure.
    """

    def __init__(
        self,
        maker: Substituting,
        parts: Parts,
        beside: Substitutes,
        shows: Callable[[Attempt], bool],
    ) -> None:
        self.parts = parts
        self.smallest = frozenset(range(len(parts)))  # the smallest subset seen to fail
        self._maker, self._beside, self._shows = maker, beside, shows
        self._outcomes: dict[Kept, list[bool | None]] = defaultdict(list)

    def narrow(self, groups: Sequence[Sequence[int]], rate: float, most: int) -> Kept | None:
        """Drop `groups` in turn, and return the parts left, or None if over `most` seem needed."""
        everything = frozenset(index for group in groups for index in group)
        return needed_subset(everything, groups, self, Rates(min(rate, 0.97), 0, 0.05), most)

    def substitutes(self, kept: Kept) -> Substitutes:
        return {**self._beside, **self.parts.substitutes(kept)}

    def make(self, choices: Sequence[Kept], fresh: bool = False) -> list[tuple[Kept, Attempt]]:
        made = self._maker.attempt(choices, self.substitutes, fresh)
        for kept, attempt in made:
            failed = self._shows(attempt)
            self._outcomes[kept].append(
                failed or (False if attempt.outcome is Outcome.PASSED else None)
            )
            if failed and len(kept) < len(self.smallest):
                self.smallest = kept
        return made

    def tally(self, subset: Kept) -> Sample:
        return Sample(self._outcomes[subset].count(True), len(self._outcomes[subset]))

    def width(self, subset: Kept) -> int:
        """Return how many attempts to make at once.

        One failure settles a subset, so with only two jobs the second attempt would be wasted.
        """
        return self._maker.jobs if self._maker.jobs > 2 else 1

    def attempt(self, subsets: Sequence[Kept]) -> None:
        self.make(subsets)
