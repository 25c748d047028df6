"""Finds the temporary folders that ended sessions of pytest have left behind.

pytest deletes the oldest of them when it exits. A view discards that, so every attempt would delete
the same files again, which takes seconds after a large suite. So an overlay starts without them.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recrash.model.job import Prepared
from recrash.workspace.files import absolute_paths_in
from recrash.workspace.paths import is_within


def old_session_folders(prepared: Prepared) -> Iterator[str]:
    """Yield the user's own such folders, except those that the repro names or runs in."""
    repro = prepared.repro
    if not any(step.runs_pytest for step in repro.steps):
        return
    named = [*filter(None, [repro.cwd]), *repro.share, *repro.files.values()]
    used = [*map(os.path.realpath, named), *absolute_paths_in(prepared)]
    temporary = Path(repro.env.get("TMPDIR") or tempfile.gettempdir()).resolve()
    for folder in temporary.glob("pytest-of-*/pytest-[0-9]*"):
        with contextlib.suppress(OSError):
            has_ended = folder.lstat().st_uid == os.getuid() and not (folder / ".lock").exists()
            if has_ended and not any(is_within(path, str(folder)) for path in used):
                yield str(folder)
