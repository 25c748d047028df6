"""Kills the program as it begins to write a file, which it leaves empty."""

from __future__ import annotations

import itertools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_SIGKILL = 9


def install(number: int) -> None:
    """Kill the program as its own code opens a file to overwrite for the `number`th time."""
    count = itertools.count(1)

    def on_write(path: Any) -> None:
        path = os.fspath(path) if isinstance(path, os.PathLike) else path
        frame = tools.shared("sites").own_caller(sys._getframe())
        is_file = isinstance(path, str) and (os.path.isfile(path) or not os.path.exists(path))
        can_open = is_file and os.path.isdir(os.path.dirname(path) or ".")
        if frame and can_open and next(count) == number:
            _cut_short(path, frame)

    def on_audit(event: str, arguments: Any) -> None:
        if event == "open" and arguments[2] & os.O_TRUNC:
            tools.aside(on_write, arguments[0])

    def watch_writer(owner: Any, is_writing: Any) -> None:
        """Watch a class that opens its file in native code, where no audit event shows it."""
        real = owner.__init__

        def begin(self: Any, name: Any, *others: Any, **keywords: Any) -> None:
            __tracebackhide__ = True
            if is_writing(*others[:1], **{k: v for k, v in keywords.items() if k == "mode"}):
                tools.aside(on_write, name)
            real(self, name, *others, **keywords)

        owner.__init__ = begin

    if not hasattr(sys, "addaudithook"):
        raise LookupError("it needs Python 3.8 or later")
    sys.addaudithook(on_audit)
    tools.when_imported(
        "torch.serialization", lambda m: watch_writer(m._open_zipfile_writer_file, lambda: True)
    )
    tools.when_imported("h5py", lambda m: watch_writer(m.File, lambda mode="r": mode == "w"))


def _cut_short(path: str, frame: Any) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    os.truncate(path, 0)
    tools.shared("sites").report("cut short", frame.f_code, frame.f_lineno, value=path)
    os.kill(os.getpid(), _SIGKILL)
