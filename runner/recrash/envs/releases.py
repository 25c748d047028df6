"""The releases of a package, or of Python, in order."""

import datetime
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from recrash.envs.interpreters import OLDEST


@dataclass(frozen=True, slots=True)
class Release:
    version: str
    # YYYY-MM-DD: the day of its last file, so that `exclude_newer` on that day admits them all.
    # None where the index gives no dates, and for Python.
    date: str | None
    prerelease: bool = False


def releases(package: str) -> tuple[Release, ...]:
    """Pre-releases and yanked releases are among them. Raises BadInput or CannotRun."""
    if canonicalize_name(package) == "python":
        return _python_releases(datetime.date.today())
    from recrash.envs.index import upload_days

    days = upload_days(package)
    return tuple(Release(str(v), days[v], v.is_prerelease) for v in sorted(days))


def _python_releases(today: datetime.date) -> tuple[Release, ...]:
    # PEP 602: there is one each October, and that of 2020 was 3.9.
    newest = 9 + today.year - 2020 - (today.month <= 10)
    return tuple(Release(f"3.{minor}", None) for minor in range(OLDEST[1], newest + 1))
