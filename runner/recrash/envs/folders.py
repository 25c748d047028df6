"""Where environments are kept, and removing folders whatever was left in them."""

import contextlib
import os
import shutil
import sys
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("RECRASH_CACHE"):
        return Path(chosen).expanduser().absolute()
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "recrash"
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "recrash"


def remove_tree(folder: str | Path) -> None:
    """Also what a repro made unreadable, or nested deeper than a path can name."""
    if not os.access(folder, os.F_OK, follow_symlinks=False):
        return
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(folder)
        return
    if os.path.lexists(folder):
        import subprocess

        if not os.path.islink(folder):
            subprocess.run(["chmod", "-R", "u+rwx", folder], stderr=subprocess.DEVNULL)
        subprocess.run(["rm", "-rf", folder], stderr=subprocess.DEVNULL)
