"""Stages: the folders that hold a repro's files, and whatever its `setup` made of them."""

import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from recrash.model.errors import CannotRun
from recrash.model.text import one_line
from recrash.workspace.files import walk
from recrash.workspace.folders import copy_file, remove_tree
from recrash.workspace.temporary import TemporaryFolder


class Stages:
    """One temporary folder of stages."""

    def __init__(self) -> None:
        self._shared = TemporaryFolder()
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


def _copy(source: str, stage: Path, name: str) -> None:
    """Copy a file or folder into a stage.

    Links are followed, so that nothing done in a scratch folder can reach an original.
    """
    target = Path(os.path.normpath(stage / name))
    if not target.is_relative_to(stage):
        raise CannotRun(f"{one_line(name)} would be copied outside the scratch folder")
    try:
        os.stat(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        above = (os.path.realpath(stage.parent),)
        for copy, path in walk(str(target), source, lambda _: False, above):
            if os.path.isdir(path):
                os.makedirs(copy, exist_ok=True)
            else:
                copy_file(path, copy, more_rights=stat.S_IWUSR)
    except OSError as error:
        raise CannotRun(f"cannot copy {source}: {error}") from error
