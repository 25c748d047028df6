"""Clears the cache of what has not been used for a while."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recrash.envs.cache import Build, BuildCache, environment_cache, interpreter_cache
from recrash.model.errors import CannotRun


@dataclass(frozen=True)
class Pruned:
    path: str
    description: str
    last_used: float  # since the epoch
    size: int  # bytes that removing it frees: files shared with uv's own cache do not count


def prune(older_than: float, dry_run: bool = False) -> tuple[Pruned, ...]:
    """Remove what was last used over `older_than` seconds ago, and what can never be used again.

    What a run is using or building stays, and so does the interpreter of whatever stays.
    """
    cutoff = time.time() - older_than
    environments = environment_cache()

    def is_spent(build: Build) -> bool:
        newer = environments.builds(build.key)
        is_replaced = any(b.folder > build.folder and b.intact_contents() for b in newer)
        return build.last_used() <= cutoff or is_replaced or not build.intact_contents()

    def is_spare(build: Build) -> bool:
        gone = {each.path for each in pruned}
        kept = (b.contents() for b in environments.builds() if str(b.folder) not in gone)
        if any(c and Path(c.python).resolve().is_relative_to(build.folder) for c in kept):
            return False
        return build.last_used() <= cutoff or not build.intact_contents()

    try:
        pruned = tuple(_clear(environments, is_spent, dry_run))
        return pruned + tuple(_clear(interpreter_cache(), is_spare, dry_run))
    except OSError as error:
        raise CannotRun(f"cannot prune the cache: {error}") from error


def _clear(
    cache: BuildCache, is_unwanted: Callable[[Build], bool], dry_run: bool
) -> Iterator[Pruned]:
    for build in cache.builds():
        with cache.alone(build.key, on_wait=None) as ours:
            lock = build.lock_out_users() if ours else None
            with lock or contextlib.nullcontext():
                if lock and is_unwanted(build):
                    yield _summary(build)
                    if not dry_run:
                        build.remove()


def _summary(build: Build) -> Pruned:
    contents = build.contents()
    description = contents.description if contents else "a build that was cut short"
    size = 0
    for parent, _, names in os.walk(build.folder):
        for name in names:
            with contextlib.suppress(OSError):
                found = os.lstat(os.path.join(parent, name))
                size += found.st_size if found.st_nlink == 1 else 0
    return Pruned(str(build.folder), description, build.last_used(), size)
