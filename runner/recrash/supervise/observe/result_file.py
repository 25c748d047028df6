"""The file or folder that a repro declares as its result."""

import hashlib
import os
import subprocess
from collections.abc import Mapping

from recrash.model.errors import CannotRun
from recrash.model.outputs import Result
from recrash.model.text import one_line, size_text
from recrash.parse.numbers import result_of_text

LARGEST_TEXT = 32 * 2**20
LARGEST = 512 * 2**20
_READ_SECONDS = 120.0
_latest: dict[object, Result] = {}  # most attempts write the same bytes as the one before


class ResultFile:
    """A repro's result file. Create it before the attempt, so that it can spot a stale file."""

    def __init__(self, cwd: str, name: str) -> None:
        self._name, self._path = name, os.path.join(cwd, name)
        self._before = self._versions()

    def read(self, reader: tuple[str, ...], env: Mapping[str, str]) -> Result:
        """Return the result in the file. `reader` is the command that reads a binary one."""
        versions = self._versions()
        if not versions or versions == self._before:
            problem = f"it passed, but did not write its result, {self._name}"
            raise CannotRun(problem, "Give the path from the folder that it runs in.")
        size = sum(size for _, _, size in versions.values())
        if size > LARGEST:
            problem = f"its result, {self._name}, is over {size_text(LARGEST)}"
            raise CannotRun(problem, "Have it write a part, or print a checksum.")
        key = (self._name, *map(_digest, sorted(versions)))
        if key not in _latest:
            _latest.clear()
            _latest[key] = self._as_text(size) or self._as_arrays(reader, env)
        return _latest[key]

    def _versions(self) -> dict[str, tuple[int, int, int]]:
        inner = (f"{top}/{name}" for top, _, names in os.walk(self._path) for name in names)
        files = ((path, os.stat(path)) for path in filter(os.path.isfile, (self._path, *inner)))
        return {path: (each.st_ino, each.st_ctime_ns, each.st_size) for path, each in files}

    def _as_text(self, size: int) -> Result | None:
        if size > LARGEST_TEXT or os.path.isdir(self._path):
            return None
        with open(self._path, encoding="utf-8", errors="backslashreplace") as file:
            text = file.read()
        if "\0" in text or text.startswith("\\x80"):  # a pickle may have no NUL byte
            return None
        result = result_of_text(text.strip())
        return result if len(text) <= 60 else self._named(result)

    def _as_arrays(self, reader: tuple[str, ...], env: Mapping[str, str]) -> Result:
        try:
            done = subprocess.run(
                (*reader, self._path), env=env, capture_output=True, timeout=_READ_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise CannotRun(f"its result, {self._name}, took too long to read") from None
        if done.returncode:
            why = one_line(done.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2], 200)
            problem = f"its result, {self._name}, could not be read: {why}"
            raise CannotRun(problem, "Have it save its numbers with numpy.save, or as text.")
        layout = done.stdout[-16:].decode()
        whole = hashlib.sha256(done.stdout).hexdigest()[:16]
        return self._named(Result("", whole, layout, done.stdout[:-32]))

    def _named(self, result: Result) -> Result:
        text = f"{os.path.basename(self._name.rstrip('/'))} {result.digest[:8]}"
        return Result(text, result.digest, result.layout, result.numbers)


def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
