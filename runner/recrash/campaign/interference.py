"""Checks of whether a failure needs other attempts, running beside it or leaving files behind."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from recrash.model.attempt import Attempt
from recrash.model.crash import Crash, Kind, Signature
from recrash.model.patterns import regex

_SIGNIFICANT = 0.02
_WORTH_CHECKING = 0.1
_FEWEST_ALLOWED = 30  # lone attempts, however short the run
# A failure that matches _CONTENTION is blamed on the overlap after fewer lone attempts.
_SIGNIFICANT_IF_HINTED, _FEWEST_IF_HINTED, _MOST_IF_HINTED = 0.2, 2, 10
_CONTENTION = regex(
    r"already in use|EADDRINUSE|(database|table) is locked|resource busy|devices? (is|are)\S* busy"
    r"|temporarily unavailable|(n't|not|unable to) (start new thread|allocate|lock)|out.of.memory"
    r"|ResourceExhausted|ALLOC_FAILED|MemoryError|SIGKILL|No space left|files in system",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Split:
    """Counts of an arm's attempts, split by whether they were exposed to other attempts."""

    exposed: int = 0
    unexposed: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # of the exposed, by signature
    seen_unexposed: set[str] = field(default_factory=set)

    def add(self, attempt: Attempt, is_exposed: bool) -> None:
        self.exposed += is_exposed
        self.unexposed += not is_exposed
        if attempt.signature and is_exposed:
            self.failures[attempt.signature.id] += 1
        elif attempt.signature:
            self.seen_unexposed.add(attempt.signature.id)

    @property
    def only_exposed(self) -> list[str]:
        return [signature for signature in self.failures if signature not in self.seen_unexposed]

    def chance(self, signature: str, unexposed: int | None = None) -> float:
        """Return the chance that all of a signature's failures fell among the exposed by luck.

        This is Fisher's exact test. `unexposed` stands in for the actual number of those attempts.
        """
        total = self.exposed + (self.unexposed if unexposed is None else unexposed)
        failures = self.failures[signature]
        ways = [math.lgamma(n + 1) - math.lgamma(n + 1 - failures) for n in (self.exposed, total)]
        return math.exp(ways[0] - ways[1])


class OverlapCheck:
    """A check that asks for lone attempts while a failure is seen only in overlapping ones.

    `cleared` holds the signatures that need no check. Arms of one repro share it.
    """

    def __init__(self, cleared: set[str], jobs: int) -> None:
        self.split = Split()
        self._cleared, self._jobs = cleared, jobs
        self._hinted: set[str] = set()
        self._given_up: set[str] = set()

    def add(self, attempt: Attempt) -> None:
        signature = attempt.signature.id if attempt.signature else None
        if signature and not attempt.overlapped:
            self._cleared.add(signature)
        elif (
            signature
            and signature not in self.split.failures
            and looks_like_contention(attempt.crash)
        ):
            self._hinted.add(signature)
        self.split.add(attempt, attempt.overlapped)

    def suspects(self, at_the_end: bool = False) -> list[str]:
        """Return the signatures that lone attempts could show to need the overlap."""
        return [
            signature
            for signature, count in self.split.failures.items()
            if signature not in self._cleared
            and (signature in self._hinted or self._is_checkable(signature, count, at_the_end))
        ]

    @property
    def unsettled(self) -> list[str]:
        """The suspects for which the time ran out."""
        given_up = self._given_up - self.split.seen_unexposed
        return [*self.suspects(at_the_end=True), *sorted(given_up)]

    def give_up(self) -> None:
        self._given_up.update(self.suspects(at_the_end=True))
        self._cleared.update(self._given_up)

    @property
    def blames_overlap(self) -> bool:
        return bool(self.blamed)

    @property
    def blamed(self) -> list[str]:
        """The signatures that have been shown to need the overlap."""
        return list(filter(self._needs_overlap, self.suspects(at_the_end=True)))

    @property
    def _most_alone(self) -> int:
        """The most lone attempts to make, which take about twice as long as the run so far."""
        return max(_FEWEST_ALLOWED, 2 * self.split.exposed // self._jobs)

    def _is_checkable(self, signature: str, count: int, at_the_end: bool) -> bool:
        """Tell whether the lone attempts that are allowed could settle this signature.

        While more attempts are to come, a single failure is not worth slowing the run for.
        """
        is_enough = count > 1 or at_the_end
        return is_enough and self.split.chance(signature, self._most_alone) < _WORTH_CHECKING

    def _needs_overlap(self, signature: str) -> bool:
        alone, chance = self.split.unexposed, self.split.chance(signature)
        if signature in self._hinted:
            is_unlikely = alone >= _FEWEST_IF_HINTED and chance < _SIGNIFICANT_IF_HINTED
            return is_unlikely or alone >= _MOST_IF_HINTED
        return chance < _SIGNIFICANT or alone >= self._most_alone


def clashes_among(
    made: Iterable[Attempt], jobs: int, make_alone: Callable[[], Iterable[Attempt]]
) -> list[Signature]:
    """Return the failures among these attempts that lone attempts show to need the overlap.

    `make_alone` makes one more with nothing else running, or none if there is no time for it.
    """
    check, signatures = OverlapCheck(set(), jobs), {}
    while counted := [attempt for attempt in made if not attempt.reason]:
        for attempt in counted:
            if not (attempt.crash and attempt.crash.kind is Kind.RESULT):
                check.add(attempt)
            if attempt.signature:
                signatures[attempt.signature.id] = attempt.signature
        made = make_alone() if check.suspects(at_the_end=True) and not check.blamed else ()
    return [signatures[id] for id in check.blamed]


def clash_note(clashes: Iterable[Signature]) -> str:
    titles = "; ".join(f"{each.id} {each.title}" for each in clashes)
    return (
        f"Attempts that overlapped failed in a way that lone ones did not ({titles}). They are not"
        " counted, and the others ran one at a time."
    )


def looks_like_contention(crash: Crash | None) -> bool:
    """Tell whether a crash reads like contention for a port, a lock, memory or the like."""
    if crash is None:
        return False
    words = f"{crash.type} {crash.signal} {crash.message}"
    return (
        bool(_CONTENTION.search(words))
        or looks_like_contention(crash.cause)
        or looks_like_contention(crash.context)
    )
