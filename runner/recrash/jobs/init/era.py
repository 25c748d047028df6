"""Chooses the releases, Python and date with which to install a report's packages as they were."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from recrash.envs import Release, releases
from recrash.envs.interpreters import OLDEST, release_of
from recrash.model.errors import BadInput, CannotRun
from recrash.parse.issue.versions import Versions


@dataclass(frozen=True)
class Era:
    python: str | None
    packages: tuple[str, ...]
    day: str | None  # of the newest pinned release
    notes: tuple[str, ...]
    working: Mapping[str, str]  # for a pinned package, a release that is said to work


@dataclass(frozen=True)
class _Choice:
    """One reading of a package's version."""

    name: str
    release: Release | None = None
    note: str | None = None


def eras_of(python: str | None, packages: Mapping[str, Versions]) -> tuple[Era, ...]:
    """Return the likeliest era, and then those that read one package's version in another way."""
    choices, notes, working = [], [], {}
    for name, versions in packages.items():
        try:
            known = releases(name) if versions.failing or versions.working else ()
        except BadInput:
            notes.append(f"Your package index has no {name}, so it is left out.")
            continue
        except CannotRun as error:
            pins = ("==".join((name, *said.failing[:1])) for name, said in packages.items())
            return (
                Era(python, (*pins,), None, (f"The pins were not checked: {error.problem}",), {}),
            )
        choices.append(list(_choices(name, versions, known, python)))
        if good := [each for version in versions.working if (each := _exact(known, version))]:
            working[name] = good[0].version
    likeliest = [each[0] for each in choices]
    others = (
        [*likeliest[:index], other, *likeliest[index + 1 :]]
        for index, each in enumerate(choices)
        for other in each[1:]
    )
    return tuple(_era(python, chosen, notes, working) for chosen in (likeliest, *others))


def _era(
    python: str | None, choices: Sequence[_Choice], notes: Sequence[str], working: Mapping[str, str]
) -> Era:
    pinned = {each.name: each.release for each in choices if each.release}
    notes = [*notes, *(each.note for each in choices if each.note)]
    day = max((release.date for release in pinned.values() if release.date), default=None)
    chosen = _python(python, [*pinned.values()], day)
    if chosen != python:
        why = f"{python} has no wheels for the pins, or is too old" if python else "none is given"
        notes.append(f"Guessed: Python {chosen}, as {why}.")
    packages = (f"{c.name}=={c.release.version}" if c.release else c.name for c in choices)
    good = {name: v for name, v in working.items() if name in pinned and pinned[name].version != v}
    return Era(chosen, tuple(packages), day, tuple(notes), good)


def _choices(
    name: str, versions: Versions, known: Sequence[Release], python: str | None
) -> Iterator[_Choice]:
    """Yield the releases that a report may mean for one package, the likeliest first.

    A mistyped version shows itself by being no release, or one that the report's Python cannot
    install.
    """
    real = [each for version in versions.failing if (each := _exact(known, version))]
    real.sort(key=lambda each: bool(python) and python not in each.pythons)
    stated = next(iter(versions.failing), None)
    for release in dict.fromkeys(real):
        is_another = stated and Version(release.version) != Version(stated)
        note = f"The report names {name} {stated} too. Guessed: {release.version}."
        yield _Choice(name, release, note if is_another else None)
    if real:
        return
    if stated:
        for release in _nearest_releases(known, Version(stated)):
            yield _Choice(
                name, release, f"There is no {name} {stated}. Guessed: {release.version}."
            )
        yield _Choice(name, None, f"There is no {name} {stated}, so it is not pinned.")
        return
    for good in map(Version, versions.working[:1]):
        later = (
            r for r in known if r.is_current and Version(r.version).release[:2] > good.release[:2]
        )
        if following := next(later, None):
            note = f"The report says only that {name} {good} works. Guessed: {following.version}."
            yield _Choice(name, following, note)
    yield _Choice(name)


def _exact(known: Sequence[Release], version: str) -> Release | None:
    return next((each for each in known if Version(each.version) == Version(version)), None)


def _nearest_releases(known: Sequence[Release], wanted: Version) -> list[Release]:
    """Return the releases that may be meant by a version that was never released.

    A development build is most like the release before it.
    """
    finals = [each for each in known if not each.prerelease]
    before = [each for each in finals if Version(each.version) < wanted][-1:]
    after = [each for each in finals if Version(each.version) > wanted][:1]
    if wanted.is_prerelease:
        return before + after
    digits = str(wanted).replace(".", "")
    if retyped := [each for each in finals if each.version.replace(".", "") == digits]:
        return retyped  # 1.82 for 1.8.2
    near = [
        each for each in before + after if Version(each.version).release[:2] == wanted.release[:2]
    ]
    return near or ([] if after else before)


def _python(stated: str | None, pinned: Sequence[Release], day: str | None) -> str | None:
    """Return the Python nearest to the stated one for which every pinned release has wheels."""
    each_has = [set(release.pythons) for release in pinned if release.pythons]
    usable = sorted(set.intersection(*each_has), key=release_of) if each_has else []
    if not (stated or day):
        return None
    # If none is stated, aim at one that was about a year old: 2022 gives 3.9, of October 2020.
    wanted = release_of(stated) if stated else (3, int((day or "")[:4]) - 2013)
    if not usable:
        return ".".join(map(str, max(wanted[:2], OLDEST)))
    return min(usable, key=lambda each: abs(release_of(each)[1] - max(wanted, OLDEST)[1]))
