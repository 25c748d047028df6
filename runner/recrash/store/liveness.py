"""Tells whether a run is still going.

A run's coordinator holds a lock on its log, which the system releases when it dies.
"""

import os
from pathlib import Path
from typing import BinaryIO

from recrash.system import system


def log_path(folder: Path, run: int) -> Path:
    return folder / "logs" / f"recrash-{run}.log"


def hold(folder: Path, run: int) -> BinaryIO:
    import fcntl

    path = log_path(folder, run)
    path.parent.mkdir(exist_ok=True)
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_live(folder: Path, run: int) -> bool:
    path = log_path(folder, run)
    if system() == "windows" or not os.access(path, os.R_OK):
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
