"""Writes the files that a user asks for: whole or not at all, and never over the user's own."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from recrash.model.errors import BadInput, cannot_write
from recrash.model.patterns import regex
from recrash.workspace.folders import cache_folder
from recrash.workspace.paths import is_within, nearest_existing

LEDGER = "outputs.txt"  # a digest for each file that recrash has written
_STORES_OWN = ("logs", ".bundles", ".reserve", ".network", LEDGER)
_DATABASE_FILE = regex(r"/recrash\.db(-\w+)?(/|$)")  # of any store
_ANOTHER_NAME = "Give it another name."


@contextlib.contextmanager
def replace_file(path: str) -> Iterator[BinaryIO]:
    """Yield a file to write, which takes the place and the mode of `path` once it is complete."""
    folder, name = os.path.split(path)
    unfinished = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with open(unfinished, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)


class Outputs:
    """Writes the files that -o names.

    `inputs` are files or folders that not even `force` lets an output replace.
    """

    def __init__(self, store: str, force: bool, inputs: Iterable[str | None] = ()) -> None:
        self._store = os.path.realpath(store)
        self._force = force
        self.makes_folders = False
        self._inputs = [os.path.realpath(path) for path in inputs if path]
        # Keep a ledger in both the store and the cache, since either may be cleared.
        self._ledgers = (Path(store, LEDGER), cache_folder() / LEDGER)

    def check(self, *paths: str) -> None:
        """Raise BadInput if one of these paths cannot or may not be written.

        Call this before the work, so that no result is lost to a typing slip.
        """
        for typed in filter(_is_not_a_stream, paths):
            path = os.path.realpath(typed)
            folder = os.path.dirname(path)
            folder = nearest_existing(folder) if self.makes_folders else folder
            if self._is_in_a_store(path):
                raise BadInput("is part of the store", _ANOTHER_NAME, typed)
            if os.path.isdir(path) or not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
                cure = "Name a file in a folder that you can write to."
                raise BadInput("cannot be written", cure, typed)
            if not os.path.exists(path):
                continue
            if any(is_within(path, source) for source in self._inputs):
                raise BadInput("is an input, which is never replaced", _ANOTHER_NAME, typed)
            if not (self._force or self._is_ours(path)):
                problem = "was left alone: recrash did not write it, or it has been edited since"
                raise BadInput(problem, "Give it another name, or --force to replace it.", typed)

    def check_folder(self, folder: str) -> None:
        """Raise BadInput unless a folder for a result of many files is new or empty.

        Later writes then create any folders that they need.
        """
        self.makes_folders = True
        if os.path.isdir(folder) and os.listdir(folder):
            cure = "Remove it, or give -o another folder."
            raise BadInput("holds files, which the result would be mixed with", cure, folder)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write each content to its path. If one of them cannot be written, none is replaced."""
        self.check(*contents)
        typed = ""
        try:
            with contextlib.ExitStack() as stack:
                for typed, content in contents.items():
                    if _is_not_a_stream(typed):
                        os.makedirs(os.path.dirname(path := os.path.realpath(typed)), exist_ok=True)
                        file = stack.enter_context(replace_file(path))
                    else:
                        file = stack.enter_context(open(typed, "ab"))
                    file.write(content)
                    file.flush()
        except OSError as error:
            raise cannot_write(error, typed) from None
        self._record(hashlib.sha256(content).hexdigest() for content in contents.values())

    def _is_in_a_store(self, path: str) -> bool:
        is_own = any(is_within(path, os.path.join(self._store, name)) for name in _STORES_OWN)
        return is_own or bool(_DATABASE_FILE.search(path))

    def _is_ours(self, path: str) -> bool:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if not os.path.getsize(path):
                return True  # as mktemp leaves it
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return any(each.exists() and digest in each.read_text() for each in self._ledgers)
        return False

    def _record(self, digests: Iterable[str]) -> None:
        lines = "".join(f"{digest}\n" for digest in digests)
        with contextlib.suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
        for ledger in self._ledgers:
            with contextlib.suppress(OSError), ledger.open("a") as file:
                file.write(lines)


def _is_not_a_stream(path: str) -> bool:
    """Tell whether a path is a file, a folder or new, and not a pipe or /dev/stdout."""
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return False
    return not os.path.exists(path) or os.path.isfile(path) or os.path.isdir(path)
