"""The cache of environments and fetched interpreters.

    <cache>/<key>.lock               held alone by whoever builds or removes anything of that key
    <cache>/<key>.<serial>/          one build, never changed once it is complete
        in-use.lock                  shared by every run that uses it; its time is the last use
        recrash.json                 written last: a build without it was cut short

A refresh makes a new build beside the old one, which is removed only when no run holds it.
"""

import contextlib
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from recrash.envs.interpreters import installed_packages
from recrash.model.codec import from_plain, to_json
from recrash.model.errors import OutOfTime
from recrash.model.patterns import regex
from recrash.workspace.folders import cache_folder, remove_tree
from recrash.workspace.locks import Lock, acquire

_IN_USE = "in-use.lock"
_CONTENTS = "recrash.json"
_BUILD = regex(r"(?P<key>[0-9a-f]{16})\.(?P<serial>[0-9a-f]{12})")


@dataclass(frozen=True)
class Contents:
    """The description of a complete build, as stored in its recrash.json."""

    description: str
    python: str
    version: str
    binary: str  # see `binary_identity`
    site: str | None = None  # the folder of packages
    packages: Mapping[str, str] = field(default_factory=dict)
    state: str = ""  # of the local packages in it


def binary_identity(python: str) -> str:
    """Return a value that changes when the interpreter behind the links is upgraded in place."""
    found = os.stat(python)
    return f"{found.st_size} {found.st_mtime:.0f}"


@dataclass(frozen=True)
class Build:
    key: str
    folder: Path

    def contents(self) -> Contents | None:
        try:
            return from_plain(Contents, json.loads((self.folder / _CONTENTS).read_bytes()))
        except (OSError, ValueError, TypeError, AttributeError):
            return None

    def intact_contents(self) -> Contents | None:
        """Return the contents, or None if they are missing or no longer match what is there."""
        contents = self.contents()
        with contextlib.suppress(OSError):
            if (
                contents
                and Path(contents.python).is_relative_to(self.folder)
                and binary_identity(contents.python) == contents.binary
                and (not contents.site or installed_packages([contents.site]) == contents.packages)
            ):
                return contents
        return None

    def last_used(self) -> float:
        try:
            return (self.folder / _IN_USE).stat().st_mtime
        except OSError:
            return 0.0

    def lock_out_users(self) -> Lock | None:
        """Lock the build against runs, or return None if a run is using it."""
        return acquire(self.folder / _IN_USE, create=True)

    def remove(self) -> None:
        """Delete the build. The caller must have locked its users out."""
        (self.folder / _CONTENTS).unlink(missing_ok=True)
        remove_tree(self.folder)


@dataclass(frozen=True)
class Held:
    """A complete build, safe from removal until its lock is released."""

    build: Build
    contents: Contents
    lock: Lock


class BuildCache:
    def __init__(self, name: str) -> None:
        self.folder = cache_folder().resolve() / name

    def builds(self, key: str | None = None) -> list[Build]:
        """Return the builds, newest first within a key. Folders with other names are not ours."""
        try:
            names = sorted(os.listdir(self.folder), reverse=True)
        except OSError:
            return []
        named = (found for name in names if (found := _BUILD.fullmatch(name)))
        return [Build(m["key"], self.folder / m[0]) for m in named if key in (None, m["key"])]

    def find(self, key: str, state: str = "") -> Held | None:
        for build in self.builds(key):
            # Waits only while a prune has a look at it, or removes it.
            lock = acquire(build.folder / _IN_USE, shared=True, wait=True)
            if lock and (contents := build.intact_contents()) and contents.state == state:
                with contextlib.suppress(OSError):  # A read-only cache can still be used.
                    os.utime(build.folder / _IN_USE)
                return Held(build, contents, lock)
            if lock:
                lock.release()
        return None

    @contextlib.contextmanager
    def alone(
        self, key: str, on_wait: Callable[[], None] | None, deadline: float = math.inf
    ) -> Iterator[bool]:
        """Lock a key, and yield whether that worked. With no `on_wait`, do not wait for it."""
        path = self.folder / f"{key}.lock"
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = acquire(path, create=True)
        if not lock and on_wait:
            on_wait()
            while not lock:
                if time.monotonic() >= deadline:
                    raise OutOfTime("the budget ended while another run built its environment")
                time.sleep(0.05)
                self.folder.mkdir(parents=True, exist_ok=True)
                lock = acquire(path, create=True)
        try:
            yield lock is not None
        finally:
            if lock:
                path.unlink(missing_ok=True)
                lock.release()

    def add(self, key: str, fill: Callable[[Path, Lock], Contents]) -> Held:
        """Make a new build with `fill`, and remove the key's older builds that no run holds.

        Call this only within `alone`.
        """
        older = self.builds(key)
        latest = int(older[0].folder.suffix[1:], 16) if older else 0
        serial = max(time.time_ns() // 1_000_000, latest + 1)
        build = Build(key, self.folder / f"{key}.{serial:012x}")
        _remove_unused([other for other in older if not other.contents()])
        build.folder.mkdir()
        lock = acquire(build.folder / _IN_USE, shared=True, wait=True, create=True)
        if not lock:
            raise FileNotFoundError(f"{build.folder} was removed")
        try:
            contents = fill(build.folder, lock)
            unnamed = build.folder / f"{_CONTENTS}.part"
            unnamed.write_text(to_json(contents), encoding="utf-8")
            unnamed.rename(build.folder / _CONTENTS)
        except BaseException:
            build.remove()
            lock.release()
            raise
        _remove_unused(older)
        return Held(build, contents, lock)


def _remove_unused(builds: list[Build]) -> None:
    for build in builds:
        with contextlib.suppress(OSError):
            if lock := build.lock_out_users():
                with lock:
                    build.remove()


def environment_cache() -> BuildCache:
    return BuildCache("environments")


def interpreter_cache() -> BuildCache:
    return BuildCache("interpreters")
