"""Finds an interpreter of a given version on this machine, or fetches one."""

import contextlib
import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from recrash.envs.cache import Contents, Held, binary_identity, interpreter_cache
from recrash.envs.interpreters import OLDEST, describe, release_of
from recrash.envs.programs import Finished, run_program
from recrash.envs.request import key_of
from recrash.envs.settings import may_download_python
from recrash.envs.uv import Uv
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.redactor import Redactor
from recrash.workspace.locks import Lock

_CONDA_HOMES = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda")


def find_installed(version: str, uv: Uv) -> Environment | None:
    if release_of(version)[:2] < OLDEST and version != "3":
        raise CannotRun(f"Python {version} is too old: repros need 3.7 or later")
    tried: set[str] = set()
    for python in _candidates(version, uv):
        real = os.path.realpath(python)
        if real not in tried and os.access(real, os.X_OK):
            tried.add(real)
            # It may be the shim of a version that is not active.
            with contextlib.suppress(CannotRun):
                if _is_version(found := describe(python), version):
                    return found
    return None


def fetched(version: str, uv: Uv, progress: Callable[[str], None]) -> Held:
    cache, key = interpreter_cache(), key_of(version)
    waiting = f"waiting for another run to fetch Python {version}"
    with cache.alone(key, lambda: progress(waiting), uv.deadline):
        return cache.find(key) or cache.add(
            key, lambda folder, lock: _fetch(version, folder, lock, uv, progress)
        )


def _is_version(found: Environment, version: str) -> bool:
    # A build without the GIL says so in the name of its library folder.
    prefix = Path(found.python).resolve().parent.parent
    minor = ".".join(map(str, release_of(found.version or "")[:2]))
    is_free_threaded = os.path.realpath(found.python).endswith("t") or (
        (prefix / "lib" / f"python{minor}t").is_dir()
        and not (prefix / "lib" / f"python{minor}" / "os.py").exists()
    )
    number = re.escape(version.removesuffix("t"))
    is_same = re.match(rf"{number}(?!\d)", found.version or "") is not None
    return is_same and is_free_threaded == version.endswith("t")


def _candidates(version: str, uv: Uv) -> Iterator[str]:
    minor = ".".join(map(str, release_of(version)[:2]))
    name = f"python{minor}" + ("t" if version.endswith("t") else "")
    on_path = os.get_exec_path()
    yield from (os.path.join(folder, name) for folder in on_path)
    yield sys.executable
    for prefix in (*_managed_prefixes(), *_conda_prefixes()):
        yield os.path.join(prefix, "bin", name)
    yield from (os.path.join(folder, "python3") for folder in on_path)
    done = uv("python", "dir")
    if done.ok and done.output.strip():
        yield from _newest_first(done.output.strip().splitlines()[-1], f"cpython-*/bin/{name}")


def _managed_prefixes() -> Iterator[str]:
    for variable, default, versions in (
        ("PYENV_ROOT", "~/.pyenv", "versions/3*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/python/3*"),
        ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python/3*"),
    ):
        yield from _newest_first(os.environ.get(variable) or os.path.expanduser(default), versions)


def _conda_prefixes() -> Iterator[str]:
    homes = [os.environ.get("MAMBA_ROOT_PREFIX"), os.environ.get("CONDA_PREFIX")]
    if conda := os.environ.get("CONDA_EXE"):
        homes.append(os.path.dirname(os.path.dirname(conda)))
    homes += [str(Path.home() / name) for name in _CONDA_HOMES]
    for home in filter(None, homes):
        yield home
        yield from _newest_first(home, "envs/*")
    with contextlib.suppress(OSError, UnicodeError):
        listed = (Path.home() / ".conda" / "environments.txt").read_text(encoding="utf-8")
        # Ours are listed too, but may be used only under their locks.
        ours = interpreter_cache().folder
        yield from (p for p in listed.splitlines() if p and not Path(p).is_relative_to(ours))


def _newest_first(folder: str, pattern: str) -> list[str]:
    names = sorted(glob.glob(pattern, root_dir=folder), key=release_of, reverse=True)
    return [os.path.join(folder, name) for name in names]


def _fetch(
    version: str, folder: Path, lock: Lock, uv: Uv, progress: Callable[[str], None]
) -> Contents:
    reasons = []
    for name, fetch in (("uv", _fetch_with_uv), ("micromamba", _fetch_with_micromamba)):
        done = fetch(version, folder / name, lock, uv, progress)
        if isinstance(done, str):
            reasons.append(f"\n  {name} {done}.")
            continue
        for python in sorted((folder / name).glob("*/bin/python3")) if done.ok else ():
            found = describe(str(python))
            if _is_version(found, version):
                exact = found.version or version
                description = f"the interpreter of Python {exact}"
                return Contents(description, str(python), exact, binary_identity(str(python)))
        ending = "fetched another version" if done.ok else done.ending
        reasons.append(f"\n  {name} {ending}:{Redactor().hide(done.tail(5))}")
    raise CannotRun(
        f"Python {version} is not on this machine, and could not be fetched.{''.join(reasons)}",
        f"Install it (`pyenv install {version}`, or `conda create -n py{version} "
        f"python={version}`), or give an interpreter's path as `python`.",
    )


def _fetch_with_uv(
    version: str, folder: Path, lock: Lock, uv: Uv, progress: Callable[[str], None]
) -> Finished | str:
    if not may_download_python():
        return "may not download it (UV_PYTHON_DOWNLOADS, or its `python-downloads` setting)"
    progress(f"fetching Python {version} with uv")
    return uv("python", "install", "--no-bin", "--install-dir", str(folder), version, lock=lock)


def _fetch_with_micromamba(
    version: str, folder: Path, lock: Lock, uv: Uv, progress: Callable[[str], None]
) -> Finished | str:
    micromamba = shutil.which("micromamba") or shutil.which(os.environ.get("MAMBA_EXE", ""))
    if not micromamba:
        return "is not on PATH"
    progress(f"fetching Python {version} with micromamba")
    number = version.removesuffix("t")
    packages = [f"python={number}", *(["python-freethreading"] if number != version else [])]
    options = ["--yes", "--override-channels", "--channel", "conda-forge"]
    argv = [micromamba, "create", *options, "--prefix", str(folder / "python"), *packages]
    return run_program(
        argv, env=uv.settings.variables, deadline=uv.deadline, keep_open=[lock.descriptor]
    )
