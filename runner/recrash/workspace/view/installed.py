"""Keeps what a wrapper wrote in its view before it started the tests, for later attempts."""

import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace

from recrash.model.attempt import Effect, Write
from recrash.model.patterns import regex
from recrash.model.runners import InnerCommand
from recrash.workspace.intercept.call import Call
from recrash.workspace.paths import is_within, project_folder
from recrash.workspace.view.base import View

# The files in which an installer spells out the paths of an environment or a project.
_WITH_PATHS = ("bin/*", "lib*/python*/*-packages/*.pth", "lib*/python*/*-packages/*editable*.py")
_LARGEST_SCRIPT = 1 << 18
_PYTHON_SHEBANG = regex(r"\A#!\S+/python[\d.]*\n")


def with_installed(
    inner: InnerCommand, call: Call, view: View, writes: Iterable[Write], folder: str
) -> InnerCommand:
    """Return `inner` with the user's paths, and with the wrapper's writes that tests may need.

    Those writes are copied into `folder`.
    """
    interpreter, inner = view.real_path(call.resolve(inner.argv[0])), view.outward(inner)
    project, prefix = project_folder(inner.cwd), os.path.dirname(os.path.dirname(inner.argv[0]))
    words = (word.rpartition("=")[2] for word in (*inner.argv, *inner.env.values()))
    named = [interpreter, inner.cwd, *(part for word in words for part in word.split(os.pathsep))]
    top = tempfile.mkdtemp(prefix="installed-", dir=folder)
    installed: dict[str, str | None] = {}
    for write in _with_whole_environments(list(writes)):
        path = write.path.rstrip("/")
        is_near = is_within(path, project) and not is_within(path, f"{project}/.git")
        # The rest is the wrapper's own, such as its cache of downloads.
        if is_near or is_within(path, prefix) or any(is_within(each, path) for each in named):
            if write.effect is Effect.DELETED:
                installed[path] = None
            elif _copy(call.path_through_proc(view.inner_path(path)), top + path):
                installed[path] = top + path
    for pattern in _WITH_PATHS:
        for path in glob.glob(f"{glob.escape(top + prefix)}/{pattern}"):
            _spell_real_paths(path, view)
    return replace(inner, installed=installed)


def _with_whole_environments(writes: list[Write]) -> list[Write]:
    """Return the writes with each new environment counted as one, and not as thousands."""
    marks = (
        w.path for w in writes if w.path.endswith("/pyvenv.cfg") and w.effect is not Effect.DELETED
    )
    tops = list(map(os.path.dirname, marks))
    others = (write for write in writes if not any(is_within(write.path, top) for top in tops))
    return [*others, *(Write(top, Effect.CHANGED) for top in tops)]


def _copy(source: str, copy: str) -> bool:
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    with contextlib.suppress(OSError):  # a socket or a pipe cannot be copied
        if os.path.isdir(source) and not os.path.islink(source):
            shutil.copytree(source, copy, symlinks=True)
        else:
            shutil.copy2(source, copy, follow_symlinks=False)
    return os.path.lexists(copy)


def _spell_real_paths(path: str, view: View) -> None:
    """Replace this view's paths in a file with the real ones, since each job slot has others."""
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_SCRIPT:
        return
    with open(path, "r+b") as file:
        text = os.fsdecode(file.read())
        if "\0" not in text and (real := view.outward(text)) != text:
            file.seek(0)
            file.write(os.fsencode(_PYTHON_SHEBANG.sub("#!/usr/bin/env python\n", real)))
            file.truncate()
