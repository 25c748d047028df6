"""What every kind of view offers."""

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
    """The real files, with nothing kept private. The other kinds extend it."""

    kind = ViewKind.REAL
    sandbox: Sandbox | None = None
    policy: "WritePolicy | None" = None  # for the interceptor, where there is one

    def reset(self, prepared: Prepared) -> None:
        """Discards all writes but bytecode, and fits the view to this repro."""

    def let_install(self, job: Job) -> None:
        """Readies it for a job that may be a wrapper, and so may install into an environment."""

    def entered(self) -> AbstractContextManager[object]:
        """Inside, this process and those that it starts see the view."""
        return contextlib.nullcontext()

    def inward(self, prepared: Prepared) -> Prepared:
        """The repro with its paths as they are in the view."""
        return prepared

    def outward(self, record: T) -> T:
        """Text or a record with the view's paths as the user knows them."""
        return record

    def writes(self) -> Iterator[Write]:
        """How it differs from the real files. A new folder stands for all that is in it."""
        return iter(())

    def private_path(self, path: str) -> str | None:
        """Where the view keeps what was written to a real path."""
        return None

    def inner_path(self, path: str) -> str:
        """The path by which an attempt knows a real one that it has written to."""
        return path

    def real_path(self, path: str) -> str:
        """The path that the user knows for one that an attempt uses."""
        return self.outward(path)

    def is_private(self, path: str) -> bool:
        """Whether what an attempt finds at this path, which has no links in it, is the view's."""
        return False

    def make_reachable(self, socket: str) -> None:
        """Lets attempts connect to a real Unix socket. Called by the interceptor's thread."""

    def refuses(self, path: str, error: int) -> bool:
        """Whether a write to this path, as an attempt named it, has this errno only in the view."""
        return False

    def allow(self, path: str, error: int) -> bool:
        """From the next reset, spares the path that error. False if it cannot."""
        return False

    def close(self) -> None:
        """Lets go of its folder."""


def existing(paths: Iterable[str]) -> frozenset[tuple[str, int]]:
    """Those that exist, each with its inode."""
    return frozenset((path, os.stat(path).st_ino) for path in paths if os.path.exists(path))


def write_substitute(real: str, copy: str, content: Substitute | Copy) -> None:
    """Writes what stands in for a file, with a time that no cached bytecode has."""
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
