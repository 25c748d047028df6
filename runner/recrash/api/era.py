"""A Python and a day on which a report's packages can be installed as they were."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from recrash.envs import Release, releases
from recrash.envs.interpreters import OLDEST, release_of
from recrash.model.errors import BadInput, CannotRun


@dataclass(frozen=True)
class Era:
    python: str | None
    packages: tuple[str, ...]
    day: str | None  # of the newest pinned release
    notes: tuple[str, ...]


def era_of(python: str | None, packages: Sequence[str]) -> Era:
    pinned: list[Release] = []
    kept, notes = [], []
    for text in packages:
        name, _, version = text.partition("==")
        try:
            release = _nearest(releases(name), Version(version)) if version else None
        except BadInput:
            notes.append(f"Your package index has no {name}, so it is left out.")
            continue
        except CannotRun as error:
            return Era(
                python, tuple(packages), None, (f"The pins were not checked: {error.problem}",)
            )
        if release and Version(release.version) != Version(version):
            notes.append(f"There is no {name} {version}. Guessed: {release.version}.")
            text = f"{name}=={release.version}"
        kept.append(text)
        pinned += filter(None, [release])
    day = max((release.date for release in pinned if release.date), default=None)
    chosen = _python(python, pinned, day)
    if chosen != python:
        why = f"{python} has no wheels for the pins, or is too old" if python else "none is given"
        notes.append(f"Guessed: Python {chosen}, as {why}.")
    return Era(chosen, tuple(kept), day, tuple(notes))


def _nearest(known: Sequence[Release], wanted: Version) -> Release:
    """A development build is most like the release before it."""
    earlier = [each for each in known if Version(each.version) <= wanted]
    exact = [each for each in earlier if Version(each.version) == wanted]
    return (exact or [each for each in earlier if not each.prerelease] or known[:1])[-1]


def _python(stated: str | None, pinned: Sequence[Release], day: str | None) -> str | None:
    each_has = [set(release.pythons) for release in pinned if release.pythons]
    usable = sorted(set.intersection(*each_has), key=release_of) if each_has else []
    if stated and not usable:
        return stated if release_of(stated) >= OLDEST else ".".join(map(str, OLDEST))
    if not (usable and (stated or day)):
        return stated
    # With none stated, one that had been out for a year: Python 3.9 came in October 2020.
    wanted = release_of(stated)[1] if stated else int((day or "")[:4]) - 2013
    return min(usable, key=lambda each: abs(release_of(each)[1] - wanted))
