"""The interface that every kind of view offers."""

import contextlib
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeVar

from recrash.model.attempt import ViewKind, Write
from recrash.model.job import Copy, Job, Prepared, Substitute
from recrash.workspace.folders import copy_file, remove_tree
from recrash.workspace.paths import is_in_package
from recrash.workspace.view.sandbox import Sandbox

if TYPE_CHECKING:
    from recrash.workspace.view.write_policies import WritePolicy

T = TypeVar("T")

_LARGEST_COPIED = 8 * 2**20  # of the files in a `Copy`, which is made for every fresh view


class View:
    """The view of the real files, with nothing kept private. The other kinds extend it."""

    kind = ViewKind.REAL
    sandbox: Sandbox | None = None
    policy: "WritePolicy | None" = None  # for the interceptor, where there is one

    def reset(self, prepared: Prepared) -> None:
        """Discard all writes but bytecode, and fit the view to this repro."""

    def let_install(self, job: Job) -> None:
        """Ready the view for a job that may be a wrapper, and so may install packages."""

    def entered(self) -> AbstractContextManager[object]:
        """Return a context in which this process and those that it starts see the view."""
        return contextlib.nullcontext()

    def inward(self, prepared: Prepared) -> Prepared:
        """Return the preparation with its paths as they are in the view."""
        return prepared

    def outward(self, record: T) -> T:
        """Return text or a record with the view's paths changed to those that the user knows."""
        return record

    def writes(self) -> Iterator[Write]:
        """Yield the differences from the real files. A new folder stands for all that is in it."""
        return iter(())

    def private_path(self, path: str) -> str | None:
        """Return where the view keeps what was written to a real path."""
        return None

    def inner_path(self, path: str) -> str:
        """Return the path by which an attempt knows a real one that it has written to."""
        return path

    def real_path(self, path: str) -> str:
        """Return the path that the user knows for one that an attempt uses."""
        return self.outward(path)

    def is_private(self, path: str) -> bool:
        """Tell whether the view has its own file at this path, which must have no links in it."""
        return False

    def make_reachable(self, socket: str) -> None:
        """Let attempts connect to a real Unix socket. The interceptor's thread calls this."""

    def refuses(self, path: str, error: int) -> bool:
        """Tell whether the view is why a write to a path that an attempt named got this errno."""
        return False

    def allow(self, path: str, error: int) -> bool:
        """Try to spare a path this errno from the next reset on, and return whether that worked."""
        return False

    def close(self) -> None:
        """Release what the view holds."""


def existing(paths: Iterable[str]) -> frozenset[tuple[str, int]]:
    """Return the paths that exist, each with its inode."""
    return frozenset((path, os.stat(path).st_ino) for path in paths if os.path.exists(path))


def write_substitute(real: str, copy: str, content: Substitute | Copy) -> None:
    """Write what stands in for a file, with a time that no cached bytecode has."""
    if isinstance(content, Copy):
        remove_tree(copy)
        _write_copy(content.source, copy)
        return
    mode = stat.S_IMODE(os.stat(real).st_mode) if isinstance(content, bytes) else 0
    with contextlib.suppress(FileNotFoundError):
        os.unlink(copy)  # it may be a link to the real one
    if not isinstance(content, bytes):
        if content:
            os.symlink(content, copy)
        return
    with open(copy, "xb") as file:
        file.write(content)
    os.chmod(copy, mode)
    # Python trusts bytecode whose source has the same size and the same second.
    second = zlib.crc32(content) % 2**30
    os.utime(copy, (second, second))


def _write_copy(source: str, copy: str) -> None:
    if os.path.islink(source):
        os.symlink(os.readlink(source), copy)
    elif is_in_package(f"{source}/") or os.path.getsize(source) > _LARGEST_COPIED:
        os.symlink(source, copy)
    elif os.path.isdir(source):
        os.mkdir(copy)
        for name in os.listdir(source):
            _write_copy(f"{source}/{name}", f"{copy}/{name}")
    else:
        copy_file(source, copy)
