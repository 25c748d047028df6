"""The interface between the driver and each kind of thing that it can shrink."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from recrash.campaign import Campaign
from recrash.model.bisection import CutShort
from recrash.model.minimization import Measured, Minimization
from recrash.model.repro import Repro
from recrash.workspace.output import Outputs
from recrash.workspace.stages import Stages


@dataclass(frozen=True)
class Bench:
    """What a case works with: the campaign that makes its attempts, and other investigations."""

    campaign: Campaign
    drafts: Stages
    most_attempts: int | None
    ordered: Callable[[Repro], Repro]  # gives one test of a suite the order that makes it fail
    explain: Callable[[Repro], None]  # finds and stores the factors that its failure depends on


@dataclass(frozen=True)
class Shrunk:
    """The smallest form that a case has reached. Uncommented fields are as in `Minimization`."""

    contents: Mapping[str, bytes]  # of the files to write, by path
    path: str
    sizes: tuple[int, int]  # before and after
    before: Measured
    after: Measured | None
    confirmed: bool
    repro: str | None = None
    removed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unit: str = "lines"
    data: str | None = None


class Case(Protocol):
    """A script, a project or an input to shrink. The driver calls the methods in this order."""

    source: str | None  # the path of what is shrunk, which no output may replace

    def check(self, outputs: Outputs) -> None:
        """Raise BadInput if the result could not be written."""

    def prepare(self, bench: Bench) -> None:
        """Make the first attempts, which any result needs."""

    def shrink(self) -> CutShort | None:
        """Make cuts and confirm them. Return the limit that stopped it early, if one did."""

    def shrunk(self) -> Shrunk:
        """Return the smallest form so far, also if Ctrl-C has ended `shrink`."""

    def finish(self, result: Minimization) -> None:
        """Do whatever else the case needs once its files have been written."""
