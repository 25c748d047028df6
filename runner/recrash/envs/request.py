"""What a repro asks its environment to be, and the key that it is cached under."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

from recrash.model.encoding import decoded
from recrash.model.errors import CannotRun
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.text import one_line
from recrash.system import system
from recrash.workspace.paths import is_environment

_INCLUDE = regex(r"(?:-[rc]|--requirements?|--constraints?)[\s=]*(?P<file>.+)")
_OPTION = regex(r"(?P<option>-[ef]|--editable|--find-links)[\s=]*(?P<value>.+)")
_PATH = regex(
    r"(?P<name>[\w.-]+(?:\[[^\]]*\])?\s*@\s*)?"
    r"(?P<path>file:.+?|[.~/].*?|[^:@;<>=]+(?:/[^:@;]*?|\.whl|\.tar\.gz|\.zip))"
    r"(?P<rest>(?:\[[^\]/]*\])?\s*(?:;.*)?)"
)
# Written by a build or a run, so no part of what a local package is.
_BY_PRODUCTS = regex(r"\..*|__pycache__|build|dist|target|results|node_modules|.*\.egg-info")


@dataclass(frozen=True)
class LocalInput:
    """A file or folder on this machine that goes into an environment."""

    path: str
    digest: str
    is_list: bool = False  # of requirements


@dataclass(frozen=True)
class EnvironmentRequest:
    python: str  # a version, or an interpreter's path
    packages: tuple[str, ...]
    requirements: str | None
    exclude_newer: str | None
    prerelease: bool
    local_inputs: tuple[LocalInput, ...]

    @classmethod
    def of(cls, repro: Repro, python: str) -> "EnvironmentRequest":
        beside = os.path.dirname(repro.path) if repro.path else os.getcwd()
        packages = tuple(_anchored(package.strip(), beside) for package in repro.packages)
        local = [found for package in packages for found in _inputs_of_line(package, beside)]
        if repro.requirements:
            root = os.path.dirname(repro.requirements)
            local += _inputs_of_file(repro.requirements, root, seen=frozenset())
        return cls(
            python,
            packages,
            repro.requirements,
            repro.exclude_newer,
            repro.prerelease,
            tuple(local),
        )

    @property
    def key(self) -> str:
        # A venv's bin/python stands for the interpreter that it links to.
        python = os.path.realpath(self.python) if os.sep in self.python else self.python
        asked = (python, sorted(self.packages), self.exclude_newer, self.prerelease)
        # A list is known by its text alone, so that a copy of it shares the environment.
        local = [each.digest if each.is_list else each.path for each in self.local_inputs]
        return key_of(asked, local)

    @property
    def state(self) -> str:
        """The digests of its local packages.

        They are not part of the key, so that each edit replaces the last build.
        """
        return " ".join(each.digest for each in self.local_inputs if not each.is_list)

    @property
    def names_local_paths(self) -> bool:
        return any(not each.is_list for each in self.local_inputs)

    def description(self, version: str) -> str:
        wanted = [*self.packages, *filter(None, [os.path.basename(self.requirements or "")])]
        packages = f" with {one_line(', '.join(wanted), 120)}" if wanted else ""
        day = f" as of {self.exclude_newer}" if self.exclude_newer else ""
        return f"Python {version}{packages}{day}"


def files_of_environment(repro: Repro) -> tuple[str, ...]:
    """Return the local paths that another machine would need to build the repro's environment."""
    return tuple(each.path for each in EnvironmentRequest.of(repro, "").local_inputs)


def with_files_under(repro: Repro, root: str) -> Repro:
    """Return the repro for a machine that has its environment's files under `root`, and not /."""
    beside = os.path.dirname(repro.path or "/")
    packages = (_anchored(package.strip(), beside, root) for package in repro.packages)
    requirements = repro.requirements and root + repro.requirements
    return replace(repro, packages=tuple(packages), requirements=requirements)


def key_of(*parts: object) -> str:
    # One cache may be in a home folder that machines of several kinds share.
    return _digest(system(), os.uname().machine, parts)[:16]


def _local_path(package: str) -> str | None:
    """Return the file or folder that a requirement names, or None for an index or a URL."""
    found = _PATH.fullmatch(package)
    if not found:
        return None
    path = found["path"]
    if path.startswith("file:"):
        return unquote(re.sub(r"^file:(//(localhost)?)?", "", path))
    return os.path.expanduser(path)


def _anchored(package: str, folder: str, root: str = "") -> str:
    found, path = _PATH.fullmatch(package), _local_path(package)
    if not found or not path:
        return package
    absolute = root + os.path.abspath(os.path.join(folder, path))
    return f"{found['name'] or ''}{absolute}{found['rest']}"


def _inputs_of_file(file: str, root: str, seen: frozenset[str]) -> Iterator[LocalInput]:
    if os.path.realpath(file) in seen:
        return
    try:
        with open(file, "rb") as opened:
            raw = opened.read()
    except OSError as error:
        raise CannotRun(f"cannot read the requirements in {file}: {error.strerror}") from error
    yield LocalInput(os.path.abspath(file), hashlib.sha256(raw).hexdigest(), is_list=True)
    for text in decoded(raw, file).splitlines():
        line = re.sub(r"(^|\s)#.*", "", text).strip()
        included = _INCLUDE.fullmatch(line)
        if not included:
            yield from _inputs_of_line(line, root)
        elif "://" not in included["file"]:
            other = os.path.join(os.path.dirname(file), included["file"])
            yield from _inputs_of_file(other, root, seen | {os.path.realpath(file)})


def _inputs_of_line(line: str, folder: str) -> Iterator[LocalInput]:
    option = _OPTION.fullmatch(line)
    value = option["value"] if option else line
    path = _local_path(value) or (value if option and "://" not in value else None)
    if path and not path.startswith("-"):
        path = os.path.abspath(os.path.join(folder, path))
        is_editable = option is not None and option["option"] in ("-e", "--editable")
        yield LocalInput(path, "" if is_editable else _digest(sorted(_file_states(path))))


def _file_states(path: str) -> Iterator[tuple[str, int, int]]:
    files = [path] if os.path.isfile(path) else []
    for parent, folders, names in os.walk(path):
        is_venv = is_environment(parent)
        folders[:] = [name for name in folders if not is_venv and not _BY_PRODUCTS.fullmatch(name)]
        files += (os.path.join(parent, name) for name in names)
    for file in filter(os.path.exists, files):
        found = os.stat(file)
        yield file, found.st_size, found.st_mtime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
