"""Releases that were the newest on a day, and that resolvers skip because of a later yank."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from packaging.version import Version

from recrash.envs.releases import releases
from recrash.model.errors import RecrashError


def yanked_pins(installed: Mapping[str, str], day: str, python: str) -> list[str]:
    def pin(name: str) -> str | None:
        with contextlib.suppress(RecrashError, ValueError):
            out = [r for r in releases(name) if r.date and r.date <= day and not r.prerelease]
            for newest in [each for each in out if python in each.pythons][-1:]:
                if newest.yanked and Version(newest.version) > Version(installed[name]):
                    return f"{name}=={newest.version}"
        return None

    with ThreadPoolExecutor(8) as pool:
        return list(filter(None, pool.map(pin, installed)))
