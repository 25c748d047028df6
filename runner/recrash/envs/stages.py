"""Stages: the folders that hold a repro's files, and whatever its `setup` made of them."""

import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from recrash.envs.folders import remove_tree
from recrash.envs.programs import run_program
from recrash.envs.temporary import SharedFolder
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.text import one_line

SETUP_SECONDS = 30 * 60


class Stages:
    """One temporary folder of stages."""

    def __init__(self) -> None:
        self._shared = SharedFolder(os.urandom(8).hex())
        self.folder = str(self._shared.path)

    def add(self, files: Mapping[str, str]) -> str:
        stage = tempfile.mkdtemp(prefix="stage-", dir=self.folder)
        try:
            for name, source in files.items():
                _copy(source, Path(stage), name)
        except BaseException:
            remove_tree(stage)
            raise
        return stage

    def close(self) -> None:
        self._shared.close()


def run_setup(repro: Repro, environment: Environment, folder: str, deadline: float) -> None:
    env = {**os.environ, **environment.variables, **repro.env, "PWD": folder}
    limit = max(SETUP_SECONDS, repro.timeout or 0)
    for command in repro.setup:
        done = run_program(command, env=env, cwd=folder, timeout=limit, deadline=deadline)
        if not done.ok:
            is_line = len(command) == 3 and command[0].endswith("sh") and command[1][0:1] == "-"
            shown = one_line(command[2] if is_line else shlex.join(command))
            raise CannotRun(f"setup `{shown}` {done.ending}:{done.tail()}")


def _copy(source: str, stage: Path, name: str) -> None:
    target = Path(os.path.normpath(stage / name))
    if not target.is_relative_to(stage):
        raise CannotRun(f"{one_line(name)} would be copied outside the scratch folder")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(source):
            _copy_folder(source, target, ancestors=(os.path.realpath(stage.parent),))
        else:
            _copy_file(source, target)
    except OSError as error:
        raise CannotRun(f"cannot copy {source}: {error}") from error


def _copy_folder(source: str, target: Path, ancestors: tuple[str, ...]) -> None:
    """Links are followed, so that nothing done in a scratch folder can reach an original."""
    real = os.path.realpath(source)
    if real in ancestors:
        return
    target.mkdir(exist_ok=True)
    for entry in list(os.scandir(source)):
        if entry.is_dir():
            _copy_folder(entry.path, target / entry.name, (*ancestors, real))
        elif entry.is_file():
            _copy_file(entry.path, target / entry.name)


def _copy_file(source: str, target: Path) -> None:
    found = os.stat(source)
    shutil.copyfile(source, target)
    os.chmod(target, stat.S_IMODE(found.st_mode) & 0o777 | stat.S_IWUSR)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))
