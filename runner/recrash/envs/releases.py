"""The releases of a package, or of Python, in order."""

import datetime
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from recrash.envs.interpreters import OLDEST, release_of

if TYPE_CHECKING:
    from packaging.version import Version

    from recrash.envs.index import IndexFile

_UPLOAD_SPAN = datetime.timedelta(days=7)


@dataclass(frozen=True)
class Release:
    version: str
    # YYYY-MM-DD: the day of the last file that came with it, and not of a wheel that was added
    # later. None where the index gives no dates, and for Python.
    date: str | None
    prerelease: bool = False
    yanked: bool = False
    # The versions of Python on which it can be installed here without a build.
    pythons: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_current(self) -> bool:
        return not (self.yanked or self.prerelease)

    def python_for(self, wanted: str) -> str:
        """Return the wanted version of Python, or the nearest that this release has a wheel for."""
        if not self.pythons or wanted in self.pythons:
            return wanted
        return min(self.pythons, key=lambda each: abs(release_of(each)[1] - release_of(wanted)[1]))


def releases(package: str) -> tuple[Release, ...]:
    """Return a package's releases, oldest first, including pre-releases and yanked ones.

    Raises BadInput or CannotRun.
    """
    if package.lower() == "python":
        return _python_releases(datetime.date.today())
    from recrash.envs.index import files_by_version

    return tuple(_release(*pair) for pair in sorted(files_by_version(package).items()))


def _release(version: "Version", files: "list[IndexFile]") -> Release:
    days = sorted(datetime.date.fromisoformat(f.uploaded[:10]) for f in files if f.uploaded)
    day = max((each for each in days if each - days[0] <= _UPLOAD_SPAN), default=None)
    wheels = [file for file in files if file.name.endswith(".whl")]
    every = (each.version for each in _python_releases(datetime.date.today()))
    return Release(
        str(version),
        day.isoformat() if day else None,
        version.is_prerelease,
        all(file.is_yanked for file in files),
        tuple(python for python in every if any(fits(wheel, python) for wheel in wheels)),
    )


def fits(wheel: "IndexFile", python: str) -> bool:
    """Tell whether a wheel can be installed here, on that version of Python."""
    return _allows(wheel.requires_python or "", python) and not _tags(python).isdisjoint(
        _tags_in("-".join(wheel.name.removesuffix(".whl").split("-")[-3:]))
    )


@cache
def _tags_in(text: str) -> frozenset[object]:
    from packaging.tags import parse_tag

    return parse_tag(text)


@cache
def _tags(python: str) -> frozenset[object]:
    from packaging.tags import compatible_tags, cpython_tags

    version = release_of(python)[:2]
    abi = f"cp3{version[1]}" + "m" * (version < (3, 8))
    return frozenset((*cpython_tags(version, [abi]), *compatible_tags(version)))


@cache
def _allows(requirement: str, python: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return f"{python}.99" in SpecifierSet(requirement)
    except InvalidSpecifier:
        return True


def _python_releases(today: datetime.date) -> tuple[Release, ...]:
    # PEP 602: there is one each October, and that of 2020 was 3.9.
    newest = 9 + today.year - 2020 - (today.month <= 10)
    return tuple(Release(f"3.{minor}", None) for minor in range(OLDEST[1], newest + 1))
