"""Pins the exact packages that a failure was seen with."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from recrash.envs.interpreters import search_path
from recrash.model.crash import Crash
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.workspace.gather import Gathered
from recrash.workspace.paths import is_in_package, short_path


@dataclass(frozen=True)
class Lock:
    requirements: tuple[str, ...]
    local: Mapping[str, Path]  # name in the bundle -> the wheel or project that is on no index
    caveats: tuple[str, ...]


def lock_packages(gathered: Gathered, environment: Environment, crash: Crash) -> Lock:
    """Pin every package of an environment built for the repro, or the used ones of any other."""
    installed = _installed(environment.python)
    names, caveats = set(environment.packages), []
    is_its_own = bool(gathered.repro.packages or gathered.repro.requirements)
    if installed is not None and not is_its_own:
        files = filter(is_in_package, (frame.file or "" for frame in crash.python_stack))
        on_stack = (short_path(file).partition("/")[0].partition(".")[0] for file in files)
        used = {*gathered.modules, *gathered.programs, *on_stack}
        wanted = [name for name, each in installed.items() if used & {name, *_provided(each)}]
        names &= _with_requirements(wanted, installed)
    requirements, local = [], {}
    for name in sorted(names):
        origin = _origin(installed[name]) if installed and name in installed else None
        if not origin:
            requirements.append(f"{name}=={environment.packages[name]}")
        elif not origin.startswith("file:"):
            requirements.append(f"{name} @ {origin}")
        elif is_its_own and (path := Path(unquote(urlsplit(origin).path))).exists():
            copy = f"packages/{path.name if path.is_file() else name}"
            local[copy] = path
            requirements.append(f"./{copy}")
        else:
            version = environment.packages[name]
            caveats.append(f"{name} {version} was installed from a local path, and is not locked.")
    return Lock(tuple(requirements), local, tuple(caveats))


def _installed(python: str) -> dict[str, Distribution] | None:
    """Return an interpreter's distributions by name, or None if it is not on this machine."""
    try:
        folders = search_path(python)
    except CannotRun:
        return None
    found = [each for each in Distribution.discover(path=folders) if each.metadata["Name"]]
    return {canonicalize_name(each.metadata["Name"]): each for each in reversed(found)}


def _provided(distribution: Distribution) -> set[str]:
    """Return the names of a distribution's top-level modules and programs."""
    paths = [
        line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines()
    ]
    names = {os.path.basename(p) if p.startswith("..") else re.split(r"[/.]", p)[0] for p in paths}
    name = canonicalize_name(distribution.metadata["Name"]).replace("-", "_")
    return {name, *names, *(distribution.read_text("top_level.txt") or "").split()}


def _with_requirements(wanted: list[str], installed: Mapping[str, Distribution]) -> set[str]:
    found: set[tuple[str, str]] = set()
    pending = [(name, "") for name in wanted]
    while pending:
        name, extra = each = pending.pop()
        if each not in found and name in installed:
            found.add(each)
            pending += _requirements(installed[name], extra)
    return {name for name, _ in found}


def _requirements(distribution: Distribution, extra: str) -> Iterator[tuple[str, str]]:
    for line in distribution.requires or ():
        with contextlib.suppress(InvalidRequirement):
            asked = Requirement(line)
            # Only extras are evaluated: the installer has applied the other markers.
            marker = asked.marker
            if not marker or "extra" not in str(marker) or marker.evaluate({"extra": extra}):
                yield from ((canonicalize_name(asked.name), each) for each in ("", *asked.extras))


def _origin(distribution: Distribution) -> str | None:
    """Return the address of a distribution that came from no index (PEP 610), or None.

    Conda records its build folders in the same way, so its packages give None.
    """
    text = distribution.read_text("direct_url.json")
    if not text or (distribution.read_text("INSTALLER") or "").strip() == "conda":
        return None
    try:
        record = json.loads(text)
        url, system = str(record["url"]), record.get("vcs_info")
        address = f"{system['vcs']}+{url}@{system['commit_id']}" if system else url
    except (ValueError, LookupError, TypeError):
        return None
    return address + (f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else "")
