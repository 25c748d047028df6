"""Turns a repro into something that can be attempted."""

import contextlib
import math
import os
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self

from recrash.envs import interpreters
from recrash.envs.cache import environment_cache
from recrash.envs.request import EnvironmentRequest
from recrash.envs.setup import run_setup
from recrash.model.errors import CannotRun
from recrash.model.job import Environment, Prepared
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.text import one_line
from recrash.workspace.folders import cache_folder, remove_tree
from recrash.workspace.stages import Stages

_VERSION = regex(r"\d+(\.\d+){0,2}((a|b|rc)\d+)?t?")


class Preparer:
    """Builds environments and stages. It starts no thread.

    Until it is left, its environments are safe from `prune` and from another run's refresh.
    Leaving it removes the stages.
    """

    def __init__(self, progress: Callable[[str], None], refresh: bool = False) -> None:
        self._progress = progress
        self._refresh = refresh
        self._existing: dict[str | None, Environment] = {}
        self._built: dict[str, Environment | CannotRun] = {}
        self._stages: Stages | None = None
        self._holds = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stages = None
        self._built.clear()
        self._holds.close()

    def prepare(self, repro: Repro, deadline: float = math.inf, again: bool = False) -> Prepared:
        """Build a repro's environment and stage, and run its `setup`.

        With `again`, a setup that runs in place is left out, as what it made is still there. Raises
        CannotRun if the build or `setup` fails, and OutOfTime at the deadline.
        """
        environment = self._environment(repro, deadline)
        prepared = Prepared(repro, environment, None if repro.cwd else self._stage(repro.files))
        folder = prepared.stage or repro.cwd
        if not (repro.setup and folder) or (again and repro.cwd):
            return prepared
        try:
            self._progress(f"{one_line(repro.label)}: running setup")
            run_setup(repro, environment, folder, deadline)
            # Setup may have installed something.
            packages = interpreters.describe(environment.python).packages
        except BaseException:
            self.release(prepared)
            raise
        return replace(prepared, environment=replace(environment, packages=packages))

    def release(self, prepared: Prepared) -> None:
        """Remove one stage early. No attempt of it may be running, or start later."""
        if prepared.stage:
            remove_tree(prepared.stage)

    def new_folder(self) -> str:
        """Make an empty folder that lasts as long as the stages do."""
        return self._stage({})

    def _stage(self, files: Mapping[str, str]) -> str:
        try:
            if not self._stages:
                self._stages = Stages()
                self._holds.callback(self._stages.close)
            return self._stages.add(files)
        except OSError as error:
            raise CannotRun(
                f"cannot make a temporary folder: {error}", "Set TMPDIR to a folder with room."
            ) from error

    def _environment(self, repro: Repro, deadline: float) -> Environment:
        if repro.python and _VERSION.fullmatch(repro.python):
            return self._cached(repro, repro.python, deadline)
        if repro.python not in self._existing:
            self._existing[repro.python] = _existing(repro.python)
        existing = self._existing[repro.python]
        has_packages = repro.packages or repro.requirements
        return self._cached(repro, existing.python, deadline) if has_packages else existing

    def _cached(self, repro: Repro, python: str, deadline: float) -> Environment:
        request = EnvironmentRequest.of(repro, python)
        key = request.key + request.state
        if key not in self._built:
            try:
                self._built[key] = self._find_or_build(repro, request, deadline)
            except CannotRun as error:
                self._built[key] = error
            except OSError as error:
                self._built[key] = CannotRun(
                    f"cannot build an environment in {cache_folder()}: {error}",
                    "Set RECRASH_CACHE to a folder that you can write to, with room.",
                )
        built = self._built[key]
        if isinstance(built, CannotRun):
            raise built.with_traceback(None)
        return built

    def _find_or_build(
        self, repro: Repro, request: EnvironmentRequest, deadline: float
    ) -> Environment:
        cache = environment_cache()
        held = cache.find(request.key, request.state)
        refresh = self._refresh and _can_change(repro)
        if not held or refresh:
            from recrash.envs.builder import build  # Only a run that builds pays to import it.

            if held:
                held.lock.release()
            name = one_line(repro.label)
            held = build(
                request, cache, refresh, held, lambda s: self._progress(f"{name}: {s}"), deadline
            )
        self._holds.enter_context(held.lock)
        found = held.contents
        variables = interpreters.activation(found.python)
        return Environment(found.python, found.version, found.packages, variables)


def _existing(python: str | None) -> Environment:
    if python is None:
        return interpreters.active_environment()
    inside = os.path.join(python, "bin", "python")
    found = shutil.which(inside if os.path.isdir(python) else python)
    if not found:
        raise CannotRun(
            f"there is no interpreter at {one_line(python, 300)}",
            'Give `python` the path of one, or a version such as "3.11".',
        )
    return interpreters.activated(found)


def _can_change(repro: Repro) -> bool:
    today = time.strftime("%Y-%m-%d", time.gmtime())
    return bool(repro.packages or repro.requirements) and (repro.exclude_newer or today) >= today
