"""The releases of a package, or of Python, each with the other packages of its day."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from recrash.campaign import Arm, Campaign, Tally
from recrash.envs import Release, releases
from recrash.envs.interpreters import active_environment
from recrash.jobs.bisect.history import Candidate, Line
from recrash.model.errors import BadInput, CannotRun
from recrash.model.repro import Repro
from recrash.model.text import minor_version, one_line
from recrash.stats.intervals import attempts_to_rule_out

LATEST = "latest"
_MOST_TO_FAIL = 60  # attempts at the bad release, to learn its rate


class Releases:
    def __init__(self, repro: Repro, package: str, good: str, bad: str) -> None:
        self.package: str | None = package
        self._repro = repro
        self._name = canonicalize_name(package)
        self._undated: list[str] = []
        known = releases(package)
        self._known = {release.version: release for release in known}
        self._active = minor_version(active_environment().version) if not repro.python else None
        ends = [_place_of(version, known, package) for version in (good, bad)]
        if ends[0] == ends[1]:
            raise BadInput("--good and --bad are the same release", "Name two that differ.")
        candidates = tuple(
            Candidate(release.version, release.version, release.date)
            for place, release in enumerate(known)
            if min(ends) <= place <= max(ends)
            if place in ends
            or not (release.yanked or (release.prerelease and not repro.prerelease))
        )
        self._yanked = [each for each in known[min(ends) + 1 : max(ends)] if each.yanked]
        forward = Line(candidates, oldest=0)
        self.line = forward if ends[0] < ends[1] else forward.backwards()

    def branches(self, merge: Candidate, parent: Candidate) -> Sequence[Line]:
        return ()

    def build(self, candidate: Candidate, campaign: Campaign) -> Arm:
        repro = replace(self._repro, variant=f"{self.package}={candidate.id}")
        if self._name == "python":
            return campaign.arm(replace(repro, python=candidate.id))
        repro = replace(repro, packages=self._pinned(candidate.id))
        if (
            self._active
            and (python := self._known[candidate.id].python_for(self._active)) != self._active
        ):
            repro = replace(repro, python=python)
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
        """Do nothing: environments stay in the cache, for `recrash prune` to remove."""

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
        if self._name != "python" and not any(each.title for each in self.line.candidates):
            notes.append("Your index gives no upload times, so other packages are as of today.")
        if len(arms) == 2:
            notes += self._between(arms)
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

    def _between(self, arms: Sequence[Arm]) -> Iterator[str]:
        """Yield notes on a change of Python, and on yanked releases, between the two releases."""
        if self._name == "python":
            return
        pythons = [minor_version(arm.prepared.environment.version) for arm in arms]
        if pythons[0] != pythons[1]:
            yield f"Python changed with it, for want of wheels: {' → '.join(pythons)}."
        low, high = sorted(Version((arm.repro.variant or "").rpartition("=")[2]) for arm in arms)
        if between := [each.version for each in self._yanked if low < Version(each.version) < high]:
            yield f"Yanked, and not tried, between the two: {', '.join(between)}."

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
    if typed == LATEST and (current := [n for n, each in enumerate(known) if each.is_current]):
        return current[-1]
    try:
        return versions.index(Version(typed))
    except InvalidVersion:
        near = versions[-8:]
    except ValueError:
        after = sum(version < Version(typed) for version in versions)
        near = versions[max(0, after - 4) : after + 4]
    problem = f"{package} has no release {one_line(typed)!r}"
    raise BadInput(problem, f"Some that it has: {', '.join(map(str, near))}.")


def earlier_releases(package: str, bad: str) -> list[str]:
    """Return the releases to try as a good end: 1, 2, 4 and so on before the bad one."""
    known = releases(package)
    before = [r for r in known[: _place_of(bad, known, package)] if r.is_current][::-1]
    installable = [each for each in before if each.pythons] or before
    places = {2**n - 1 for n in range(len(installable).bit_length())} | {len(installable) - 1}
    return [installable[place].version for place in sorted(places) if installable]


def last_good_release(
    campaign: Campaign, repro: Repro, package: str, earlier: list[str], bad: str
) -> str:
    """Return the newest earlier release that passes enough to rule out the bad one's rate."""

    def tally(good: str, end: int, most: int, failures: int) -> Tally:
        history = Releases(repro, package, good, bad)
        arm = history.build(history.line.candidates[end], campaign)
        campaign.sample({arm: lambda seen: most if seen.failures < failures else 0})
        return arm.tally

    at_bad = tally(earlier[0], -1, _MOST_TO_FAIL, 4) if earlier else Tally()
    rate = at_bad.failures / (at_bad.attempts + 1)
    for version in earlier if rate else ():
        campaign.progress.say(f"looking for a good release: {version}")
        with suppress(CannotRun):
            seen = tally(version, 0, attempts_to_rule_out(rate), 1)
            if seen.attempts and not seen.failures:
                return version
    if earlier and not rate:
        return earlier[0]  # the search itself looks longer, and says what it saw
    problem = f"no earlier release of {package} passed; tried: {', '.join(earlier) or 'none'}"
    raise CannotRun(problem, "It may always have failed. To find a fix, give --good a later one.")
