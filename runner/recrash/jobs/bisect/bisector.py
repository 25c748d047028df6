"""Chooses the history that a bisection searches, runs the search, and stores its answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.campaign import Campaign
from recrash.jobs.bisect.commits import Commits
from recrash.jobs.bisect.history import History
from recrash.jobs.bisect.releases import Releases, earlier_releases, last_good_release
from recrash.jobs.bisect.search import Search
from recrash.jobs.bisect.upgrades import Upgrades
from recrash.model.bisection import Bisection
from recrash.model.errors import BadInput
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.workspace.stages import Stages

ALL = "all"  # for --package: those that changed between two runs


@dataclass(frozen=True)
class Span:
    """The two ends of a bisection: commits, releases of `package`, or runs if that is `all`."""

    good: str | None
    bad: str
    package: str | None
    build: str | None

    def __post_init__(self) -> None:
        if self.package and self.build:
            problem = "--build is for commits, and not for --package"
            raise BadInput(problem, "Use the repro's `setup`.")
        if not self.good and self.package in (None, ALL):
            cure = "Only the releases of one --package can do without it."
            raise BadInput("--good is missing", cure)


class Bisector:
    """One bisection. It checks the ends when it is made, and so before any attempt.

    `environment_of` gives the repro's environment in a stored run.
    """

    def __init__(
        self,
        repro: Repro,
        span: Span,
        checkouts: Stages,
        environment_of: Callable[[str], Environment],
    ) -> None:
        self._repro, self._span = repro, span
        self._checkouts, self._environment_of = checkouts, environment_of
        self._earlier = [] if span.good else earlier_releases(span.package or "", span.bad)
        self._history = self._history_of(repro, span.good) if span.good else None

    def run(
        self, campaign: Campaign, most_attempts: int | None, ordered: Callable[[Repro], Repro]
    ) -> Bisection:
        """Search, and store the answer. `ordered` gives one test the order that makes it fail."""
        span = self._span
        good = span.good or last_good_release(
            campaign, self._repro, span.package or "", self._earlier, span.bad
        )
        repro = ordered(self._repro)
        history = (repro is self._repro and self._history) or self._history_of(repro, good)
        found = campaign.retry_without_overlap(
            lambda: Search(campaign, history, repro, most_attempts).run()
        )
        found = campaign.redactor.hide(replace(found, notes=(*found.notes, *campaign.notes)))
        if found.signature and found.range:
            campaign.recorder.add_finding(repro, found.signature.id, found)
        return found

    def _history_of(self, repro: Repro, good: str) -> History:
        span = self._span
        if span.package == ALL:
            return Upgrades(repro, self._environment_of(good), self._environment_of(span.bad))
        if span.package:
            return Releases(repro, span.package, good, span.bad)
        return Commits(repro, good, span.bad, span.build, Path(self._checkouts.add({})).resolve())
