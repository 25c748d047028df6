"""The packages that changed between two runs, upgraded one after another."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from recrash.campaign import Arm, Campaign
from recrash.jobs.bisect.history import Candidate, Line
from recrash.model.errors import BadInput
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.text import minor_version
from recrash.store import Reader


class Upgrades:
    """A history in which each candidate upgrades one more package to the bad run's version."""

    package: str | None = None

    def __init__(self, repro: Repro, good: Environment, bad: Environment) -> None:
        self._repro = replace(repro, python=minor_version(bad.version) or None)
        old, new = good.packages, bad.packages
        # What was added comes first and what was dropped stays, so that nothing needed is missing.
        changed = [name for name in sorted(new) if name in old and old[name] != new[name]]
        if not changed:
            raise BadInput(
                "no package has another version in the two runs",
                "`recrash history` says what changed.",
            )
        self._pins: dict[str, Mapping[str, str]] = {"none": {**new, **old}}
        candidates = [Candidate("none", "the good run's packages")]
        for name in changed:
            step = f"{name}=={new[name]}"
            self._pins[step] = {**self._pins[candidates[-1].id], name: new[name]}
            candidates.append(Candidate(step, step, f"from {old[name]}"))
        self.line = Line(tuple(candidates), oldest=0)

    def branches(self, merge: Candidate, parent: Candidate) -> Sequence[Line]:
        return ()

    def build(self, candidate: Candidate, campaign: Campaign) -> Arm:
        pins = tuple(f"{name}=={version}" for name, version in self._pins[candidate.id].items())
        exact = replace(self._repro, packages=pins, requirements=None, exclude_newer=None)
        return campaign.arm(replace(exact, variant=f"up to {candidate.id}"))

    def discard(self, candidate: Candidate) -> None:
        """Do nothing: environments stay in the cache, for `recrash prune` to remove."""

    def check_sources(self, loaded: Collection[str]) -> None:
        """Do nothing: the repro's own code is the same throughout."""

    def notes(self, arms: Sequence[Arm]) -> Sequence[str]:
        return ["Packages were upgraded in the order of their names, with today's code."]


def environment_in(reader: Reader, run: str, repro: Repro) -> Environment:
    """Return the environment that the repro had in the run with this number."""
    for series in reader.series_of_run(int(run[:18])) if run.isdecimal() else ():
        environment = reader.context(series.id).environment
        if environment and (series.name, series.variant) == (repro.name, repro.variant):
            return environment
    cure = "With --package all, give --good and --bad the numbers that `recrash history` lists."
    raise BadInput(f"run {run} did not run {repro.label}", cure)
