"""The releases of a package, or of Python, each in an environment of its own time."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from recrash.campaign import Arm, Campaign
from recrash.envs import Release, releases
from recrash.investigate.bisect.history import Candidate, Line
from recrash.model.errors import BadInput, CannotRun
from recrash.model.repro import Repro
from recrash.model.text import one_line


class Releases:
    def __init__(self, repro: Repro, package: str, good: str, bad: str) -> None:
        self.package: str | None = package
        self._repro = repro
        self._name = canonicalize_name(package)
        self._undated: list[str] = []
        known = releases(package)
        ends = [_place_of(version, known, package) for version in (good, bad)]
        if ends[0] == ends[1]:
            raise BadInput("--good and --bad are the same release", "Name two that differ.")
        candidates = tuple(
            Candidate(release.version, release.version, release.date)
            for place, release in enumerate(known)
            if min(ends) <= place <= max(ends)
            if place in ends or repro.prerelease or not release.prerelease
        )
        forward = Line(candidates, oldest=0)
        self.line = forward if ends[0] < ends[1] else forward.backwards()

    def branches(self, merge: Candidate, parent: Candidate) -> Sequence[Line]:
        return ()

    def build(self, candidate: Candidate, campaign: Campaign) -> Arm:
        repro = replace(self._repro, variant=f"{self.package}={candidate.id}")
        if self._name == "python":
            return campaign.arm(replace(repro, python=candidate.id))
        repro = replace(repro, packages=self._pinned(candidate.id))
        day = candidate.title
        if not day:
            return campaign.arm(repro)
        try:
            return campaign.arm(replace(repro, exclude_newer=day))
        except CannotRun:
            # Something else that the repro asks for may not have existed yet.
            if repro.exclude_newer and repro.exclude_newer <= day:
                raise
        arm = campaign.arm(repro)
        self._undated.append(candidate.id)
        return arm

    def discard(self, candidate: Candidate) -> None:
        """Environments stay in the cache, for `recrash prune` to remove."""

    def check_sources(self, loaded: Collection[str]) -> None:
        name = (self.package or "").replace("-", "_").lower()
        for path in loaded:
            if name and path.lower().endswith((f"/{name}.py", f"/{name}/__init__.py")):
                raise CannotRun(
                    f"the repro imports {path}, and not the release that was installed",
                    "Run it from a folder that holds no copy of the package.",
                )

    def notes(self, arms: Sequence[Arm]) -> Sequence[str]:
        notes = []
        if self._undated:
            versions = ", ".join(dict.fromkeys(self._undated))
            when = self._repro.exclude_newer or "today"
            notes.append(
                f"Built as of {when}, since their own day's packages would not do: {versions}."
            )
        if len(arms) == 2:
            old, new = (arm.prepared.environment.packages for arm in arms)
            changes = [
                f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
                for name in sorted({*old, *new} - {self._name})
                if old.get(name) != new.get(name)
            ]
            if changes:
                notes.append(
                    f"Other packages changed with it: {one_line(', '.join(changes), 400)}."
                )
        return notes

    def _pinned(self, version: str) -> tuple[str, ...]:
        packages = self._repro.packages
        own = {text: found for text in packages if (found := _requirement_for(text, self._name))}
        extras = ",".join(sorted({extra for found in own.values() for extra in found.extras}))
        pin = f"{self.package}{f'[{extras}]' if extras else ''}=={version}"
        return (*(text for text in packages if text not in own), pin)


def _requirement_for(text: str, name: str) -> Requirement | None:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:  # a path
        return None
    return requirement if canonicalize_name(requirement.name) == name else None


def _place_of(typed: str, known: Sequence[Release], package: str) -> int:
    versions = [Version(release.version) for release in known]
    try:
        return versions.index(Version(typed))
    except InvalidVersion:
        near = versions[-8:]
    except ValueError:
        after = sum(version < Version(typed) for version in versions)
        near = versions[max(0, after - 4) : after + 4]
    problem = f"{package} has no release {one_line(typed)!r}"
    raise BadInput(problem, f"Some that it has: {', '.join(map(str, near))}.")
