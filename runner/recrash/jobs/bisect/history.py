"""What a bisection searches: commits or releases, laid out in lines."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from recrash.campaign import Arm, Campaign


@dataclass(frozen=True)
class Candidate:
    id: str
    name: str  # short enough for a sentence
    title: str | None = None
    is_merge: bool = False


@dataclass(frozen=True)
class Line:
    """A path from a good candidate to a bad one: back in time as far as `oldest`, then forward."""

    candidates: tuple[Candidate, ...]
    oldest: int

    def goes_forward(self, step: int) -> bool:
        return step >= self.oldest

    def newer(self, step: int) -> int:
        """Return the index of a step's newer candidate, which is the one that made its change."""
        return step + 1 if self.goes_forward(step) else step

    def older(self, step: int) -> int:
        return step if self.goes_forward(step) else step + 1

    def backwards(self) -> "Line":
        return Line(self.candidates[::-1], len(self.candidates) - 1 - self.oldest)


class History(Protocol):
    line: Line
    package: str | None

    def branches(self, merge: Candidate, parent: Candidate) -> Sequence[Line]:
        """Return a line for each other parent of a merge, from its fork up to the merge."""

    def build(self, candidate: Candidate, campaign: Campaign) -> Arm:
        """Prepare the repro at this candidate, or raise CannotRun."""

    def discard(self, candidate: Candidate) -> None:
        """Free what `build` made."""

    def check_sources(self, loaded: Collection[str]) -> None:
        """Raise CannotRun if attempts loaded these files in place of a candidate's own."""

    def notes(self, arms: Sequence[Arm]) -> Sequence[str]:
        """Return notes on the answer. `arms` are those built beside the change, older first."""
