"""uv's configuration files, found as uv finds them."""

import contextlib
import json
import os
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from platformdirs.unix import Unix

Table = Mapping[str, Any]

# They say what one project installs, and where. uv would apply them to a repro too, even against
# its pins, and the cache would then hand the result to every other project.
_PROJECTS_OWN = frozenset(
    {
        *("override-dependencies", "exclude-dependencies", "constraint-dependencies"),
        *(
            "exclude-newer-package",
            "dependency-metadata",
            "resolution",
            "prerelease",
            "prerelease-package",
        ),
        *("no-build-isolation", "no-build-isolation-package", "required-version"),
        *("target", "prefix", "python-version", "python-platform", "no-deps", "require-hashes"),
        *("extra", "all-extras", "group"),
    }
)
_MAY_BE_PATHS = ("url", "index-url", "extra-index-url", "find-links", "cache-dir")


def tables() -> Iterator[Table]:
    """Yield uv's tables of settings. An earlier one wins over a later one."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield _read(Path(chosen).absolute()) or {}
    elif not is_yes(os.environ.get("UV_NO_CONFIG")):
        yield _project_table()
        yield _read(user_config_folder() / "uv" / "uv.toml") or {}
        yield _first(each / "uv" / "uv.toml" for each in (*system_config_folders(), Path("/etc")))


@contextlib.contextmanager
def project_for_repros() -> Iterator[str]:
    """Yield the folder to give uv as `--project`.

    It is the current folder, or a stand-in without the settings that only that project wants.
    """
    table = _project_table()
    general = _without_projects_own(table)
    if general == table:
        yield os.getcwd()
        return
    with tempfile.TemporaryDirectory(prefix="recrash-uv-") as folder:
        # As a workspace of its own, it ends uv's search for one.
        alone = _as_toml(general | {"workspace": {}, "sources": {}})
        Path(folder, "pyproject.toml").write_text(f"tool.uv = {alone}\n", encoding="utf-8")
        yield folder


def is_yes(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "yes", "on", "y", "t")


def user_config_folder() -> Path:
    return Unix().user_config_path  # uv follows XDG on macOS too


def system_config_folders() -> list[Path]:
    return list(map(Path, Unix(multipath=True).site_config_dir.split(os.pathsep)))


def _project_table() -> Table:
    root = _workspace_root(Path.cwd())
    names = ("uv.toml", "pyproject.toml")
    return _first(folder / name for folder in (root, *root.parents) for name in names)


def _workspace_root(start: Path) -> Path:
    """Return the folder in which uv begins its search for settings.

    For a member of a workspace that is the workspace's root, so the member's are not read.
    """
    folders = (each for each in (start, *start.parents) if os.path.isfile(each / "pyproject.toml"))
    project, above = next(folders, start), next(folders, None)
    if "workspace" in (_read(project / "pyproject.toml") or {}):
        return project
    if "project" not in (_toml(project / "pyproject.toml") or {}):
        return start
    return above if above and _is_member(project, above) else project


def _is_member(project: Path, root: Path) -> bool:
    try:
        workspace = (_read(root / "pyproject.toml") or {})["workspace"]
        listed, excluded = (
            any(fnmatchcase(str(project), os.path.normpath(root / each)) for each in patterns)
            for patterns in (workspace.get("members", ()), workspace.get("exclude", ()))
        )
    except (LookupError, TypeError, AttributeError):
        return False
    return listed and not excluded


def _first(files: Iterator[Path]) -> Table:
    return next((table for table in map(_read, files) if table is not None), {})


def _read(file: Path) -> Table | None:
    """Return uv's settings in a file, or None if it has none."""
    table: Any = _toml(file)
    try:
        table = table["tool"]["uv"] if file.name == "pyproject.toml" else table
        return {key: _anchored(key, value, file.parent) for key, value in table.items()}
    except (LookupError, TypeError, AttributeError):
        return None


def _toml(file: Path) -> Table | None:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None  # uv will say what is wrong with it


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Return a setting with its paths made absolute, from the folder of the file that gives it."""
    if isinstance(value, list):
        return [_anchored(key, item, folder) for item in value]
    if isinstance(value, dict):
        return {name: _anchored(name, item, folder) for name, item in value.items()}
    is_path = key in _MAY_BE_PATHS and isinstance(value, str) and ":" not in value
    return str(folder / value) if is_path else value


def _without_projects_own(table: Table) -> dict[str, Any]:
    return {
        key: _without_projects_own(value) if key == "pip" and isinstance(value, dict) else value
        for key, value in table.items()
        if key not in _PROJECTS_OWN
    }


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_toml(key)} = {_as_toml(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=lambda date: date.isoformat())
