"""Which projects an environment imports in place, as after `pip install -e`."""

import contextlib
import glob
import os
from collections.abc import Sequence

_SITES = ("lib*/python*/*-packages", "local/lib/python*/*-packages")
_POINTERS = ("*.pth", "*editable*.py")


def editable_among(projects: Sequence[str], python: str) -> list[str]:
    """Return the projects that a path file or a finder in this interpreter's environment names."""
    prefixes = (os.path.dirname(os.path.dirname(python)), os.path.expanduser("~/.local"))
    patterns = (f"{glob.escape(p)}/{s}/{n}" for p in prefixes for s in _SITES for n in _POINTERS)
    named = b""
    for path in (path for pattern in patterns for path in glob.glob(pattern)):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            named += file.read()
    return [project for project in projects if os.fsencode(project) in named]
