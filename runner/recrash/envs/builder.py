"""Builds a request that is not in the cache, once, however many runs want it at the same time."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping

from recrash.envs import pythons
from recrash.envs.cache import BuildCache, Held
from recrash.envs.installer import install
from recrash.envs.interpreters import describe
from recrash.envs.request import EnvironmentRequest
from recrash.envs.settings import user_settings
from recrash.envs.uv import Uv
from recrash.model.job import Environment
from recrash.model.text import counted, duration_text, one_line


def build(
    request: EnvironmentRequest,
    cache: BuildCache,
    refresh: bool,
    stale: Held | None,
    progress: Callable[[str], None],
    deadline: float,
) -> Held:
    """Build an environment, or take the one that another run has built meanwhile.

    `refresh` asks the index again, past uv's own cache. `stale` is the build to replace.
    """
    waiting = f"waiting for another run to build {request.description(request.python)}"
    with (
        cache.alone(request.key, lambda: progress(waiting), deadline),
        contextlib.ExitStack() as holds,
    ):
        if meanwhile := cache.find(request.key, request.state):
            if not stale or meanwhile.build != stale.build:
                return meanwhile
            meanwhile.lock.release()
        started = time.monotonic()
        uv = Uv(user_settings(), progress, deadline)
        base = _interpreter(request.python, uv, holds, progress)
        verb = "refreshing" if stale else "building"
        progress(f"{verb} {request.description(base.version or request.python)}")
        held = cache.add(
            request.key, lambda folder, lock: install(request, base, folder, lock, uv, refresh)
        )
    packages = held.contents.packages
    progress(f"built, with {counted(len(packages), 'package')}, in {_since(started)}")
    if stale:
        progress(_changes(stale.contents.packages, packages))
    return held


def _interpreter(
    python: str, uv: Uv, holds: contextlib.ExitStack, progress: Callable[[str], None]
) -> Environment:
    if os.sep in python:
        return describe(python)
    if installed := pythons.find_installed(python, uv):
        return installed
    held = pythons.fetched(python, uv, progress)
    holds.enter_context(held.lock)
    return Environment(held.contents.python, held.contents.version)


def _since(started: float) -> str:
    return duration_text(time.monotonic() - started)


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    changes = [
        f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
    return one_line(", ".join(changes), 400) or "no version changed"
