"""What an interpreter is: its real path, its version and its packages."""

import json
import os
import re
import shutil
import site
import sys
from collections.abc import Iterable, Iterator

from recrash.envs.programs import run_program
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.patterns import regex

OLDEST = (3, 7)

_MARK = "recrash-probe:"
# Valid in any Python, so that one too old is named as such. It imports nothing: the current
# folder is on its path. `sys.executable` sees through a shim, and keeps a venv's own path.
_PROBE = rf"""
import sys
facts = [sys.executable, sys.version.split()[0]] + [entry for entry in sys.path if entry]
codes = str([[ord(letter) for letter in fact] for fact in facts])
sys.stdout.write("\n{_MARK}" + codes + "\n")
"""
_METADATA = regex(r"(?P<name>[^-]+)(?:-(?P<version>[^-]+))?(?:-.*)?\.(?:dist|egg)-info")


def active_environment() -> Environment:
    """Return the active virtual or conda environment, or else python3 on PATH, or else our own."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        python = os.path.join(os.environ.get(variable, ""), "bin", "python")
        if os.environ.get(variable) and os.access(python, os.X_OK):
            return activated(python)
    return describe(shutil.which("python3") or sys.executable)


def activated(python: str) -> Environment:
    """Describe an interpreter, with the variables that make `python` and its scripts mean it."""
    found = describe(python)
    return Environment(found.python, found.version, found.packages, activation(found.python))


def activation(python: str) -> dict[str, str]:
    programs = os.path.dirname(python)
    path = os.environ.get("PATH", os.defpath)
    first = path.split(os.pathsep)[0] == programs
    variables = {} if first else {"PATH": f"{programs}{os.pathsep}{path}"}
    prefix = os.path.dirname(programs)
    if os.path.exists(os.path.join(prefix, "pyvenv.cfg")):
        variables["VIRTUAL_ENV"] = prefix
    return variables


def describe(python: str) -> Environment:
    python, version, *search_path = _own_facts() if _is_own(python) else _probe(python)
    if release_of(version) < OLDEST:
        raise CannotRun(
            f"{python} is Python {version}, and repros need 3.7 or later",
            'Name another with `python: "3.11"`.',
        )
    return Environment(python, version, installed_packages(search_path))


def search_path(python: str) -> list[str]:
    """Return the folders that an interpreter imports from, with those that .pth files add."""
    return _probe(python)[2:]


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def package_key(name: str) -> str:
    """Return a package's canonical name. Importing `packaging` would slow every run's start."""
    return re.sub(r"[-_.]+", "-", name).lower()


def installed_packages(search_path: Iterable[str]) -> dict[str, str]:
    """Return the version of each package on a search path.

    They are read from folder names: importlib.metadata would add tens of milliseconds to each run.
    """
    packages: dict[str, str] = {}
    for folder in search_path:
        for name, version in _distributions(folder):
            packages.setdefault(package_key(name), version)
    return dict(sorted(packages.items()))


def _distributions(folder: str) -> Iterator[tuple[str, str]]:
    try:
        entries = os.listdir(folder)
    except OSError:
        return
    for entry in entries:
        if entry.endswith("-info") and (found := _METADATA.fullmatch(entry)):
            version = found["version"] or _declared_version(os.path.join(folder, entry))
            if version:
                yield found["name"], version


def _declared_version(metadata: str) -> str | None:
    try:
        with open(os.path.join(metadata, "PKG-INFO"), encoding="utf-8", errors="replace") as file:
            return next((line[8:].strip() for line in file if line.startswith("Version:")), None)
    except OSError:
        return None


def _is_own(python: str) -> bool:
    same_folder = os.path.dirname(python) == os.path.dirname(sys.executable)
    return same_folder and os.path.realpath(python) == os.path.realpath(sys.executable)


def _own_facts() -> list[str]:
    # Not sys.path, which a program that hosts recrash may have added to.
    folders = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return [sys.executable, sys.version.split()[0], *folders, *site.getsitepackages()]


def _probe(python: str) -> list[str]:
    done = run_program([python, "-c", _PROBE])
    _, mark, answer = done.output.rpartition(f"\n{_MARK}")
    if not done.ok or not mark:
        raise CannotRun(f"{python} is not a working Python. It {done.ending}:{done.tail()}")
    facts = ["".join(map(chr, codes)) for codes in json.loads(answer.partition("\n")[0])]
    return [os.path.abspath(facts[0] or python), *facts[1:]]
