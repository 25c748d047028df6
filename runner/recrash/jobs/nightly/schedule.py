"""`recrash schedule`: the nightly command, with all that it needs from the present shell."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from recrash.envs.settings import network_variables
from recrash.model.config import Config, Options, Targets
from recrash.model.errors import BadInput
from recrash.model.notification_urls import variables_in
from recrash.model.redactor import Redactor
from recrash.model.schedule import UNKNOWN_SOURCE, Schedule
from recrash.model.servers import is_server
from recrash.spec.targets import load_repros

# They choose the interpreter, its libraries and the cache. Anything else belongs in a config.
_CARRIED = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "PYTHONPATH", "LD_LIBRARY_PATH"),
    *("LANG", "LC_ALL", "RECRASH_CACHE", "XDG_CACHE_HOME"),
)


def with_default(targets: Targets) -> Targets:
    """Return the targets, or the folder `repros` if none is named."""
    is_unnamed = not targets.paths and not targets.command and os.path.isdir("repros")
    return replace(targets, paths=("repros",)) if is_unnamed else targets


def plan(
    targets: Targets,
    options: Options,
    config: Config,
    redactor: Redactor,
    at: tuple[int, int],
    hosted: bool,
) -> Schedule:
    """Plan the nightly command. `hosted` is for a runner that starts from a checkout."""
    repros = load_repros(targets, config)  # a mistake is better found now than at night
    # A config's `env` reaches only the repros. Without these, uv would ask another index at night.
    connects = config.notify or any(r.python or r.packages or r.requirements for r in repros)
    network = network_variables() if connects and not hosted else {}
    private = [name for name, value in network.items() if _is_private(value, redactor)]
    public = {name: value for name, value in network.items() if name not in private}
    here = Path.cwd()
    root = _repository(here) if hosted else here
    place: Callable[[str], str] = (lambda p: _within(root, p)) if hosted else os.path.abspath
    # -P: a module in the project's folder must not stand in for one that recrash imports.
    program = ("recrash",) if hosted else (sys.executable, "-P", "-m", "recrash")
    command = (*program, *_arguments(targets, options, config, place))
    if redactor.hide_in_command(targets.command) != targets.command:
        cure = "Let the repro read it from the environment."
        raise BadInput("the command holds the value of a secret variable", cure)
    return Schedule(
        name="recrash-" + (re.sub(r"[^a-z0-9]+", "-", here.name.lower()).strip("-") or "nightly"),
        hour=at[0],
        minute=at[1],
        folder=os.path.relpath(here, root) if hosted else str(here),
        command=command,
        results=place(options.results or config.results),
        variables={} if hosted else _variables() | public,
        secrets=tuple(dict.fromkeys([*variables_in(config.notify), *private])),
        requirements=_requirements(root, config) if hosted else (),
    )


def _arguments(
    targets: Targets, options: Options, config: Config, place: Callable[[str], str]
) -> Iterator[str]:
    yield from ("run", *map(place, targets.paths), "--quiet", "--fail-on", "change")
    flags = [
        ("--config", config.path and place(config.path)),
        ("--results", options.results and place(options.results)),
        ("--jobs", options.jobs),
        ("--attempts", options.attempts),
        ("--timeout", options.timeout and _seconds(options.timeout)),
        ("--budget", options.budget and _seconds(options.budget)),
        *(("--share", each if is_server(each) else place(each)) for each in options.share),
        *(("--name", name) for name in targets.names),
        *(("--tag", tag) for tag in targets.tags),
        *(("--skip-tag", tag) for tag in targets.skip_tags),
    ]
    yield from (word for flag, value in flags if value for word in (flag, str(value)))
    yield from ["--real-files"] * options.real_files
    yield from ("--", *targets.command) if targets.command else ()


def _seconds(seconds: float) -> str:
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"


def _variables() -> dict[str, str]:
    folders = map(os.path.abspath, filter(None, os.get_exec_path()))
    path = os.pathsep.join(dict.fromkeys(filter(os.path.isdir, folders)))
    return {"PATH": path} | {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}


def _is_private(value: str, redactor: Redactor) -> bool:
    """Return whether a value may hold a secret. In an index's address, the user name may be one."""
    return redactor.hide(value) != value or bool(re.search(r"://[^/\s]+@", value))


def _repository(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _within(root: Path, path: str) -> str:
    if not Path(os.path.abspath(path)).is_relative_to(root):
        cure = f"A workflow has only the repository. Move it into {root}."
        raise BadInput("is outside the repository", cure, path)
    relative = os.path.relpath(path)
    return f"./{relative}" if relative.startswith("-") else relative


def _requirements(root: Path, config: Config) -> tuple[str, ...]:
    own = _own_requirement(root, "[notify]" if config.notify else "")
    listed = root / "requirements.txt"
    return (own, "-r", os.path.relpath(listed)) if listed.is_file() else (own,)


def _own_requirement(root: Path, extras: str) -> str:
    """Return the requirement that installs this recrash, from the repository or its commit."""
    if Path(__file__).is_relative_to(root / "runner"):
        return os.path.relpath(root) + extras
    try:
        origin = json.loads(metadata.distribution("recrash").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    source = origin.get("vcs_info")
    if source and urlsplit(origin["url"]).scheme != "file":
        return f"recrash{extras} @ {source['vcs']}+{origin['url']}@{source['commit_id']}"
    # By name alone, an index could answer with a stranger's package.
    return f"recrash{extras} @ {UNKNOWN_SOURCE}"
