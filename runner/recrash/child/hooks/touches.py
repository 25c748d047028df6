"""Reports the files that each test writes or removes, and the ports that it binds by number."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_OF_PATHS = ("os.remove", "os.mkdir", "os.rmdir", "os.rename", "shutil.rmtree", "sqlite3.connect")
_WRITING = os.O_WRONLY | os.O_RDWR
_MOST_FOR_A_TEST = 50


def install(_: object) -> None:
    sites = tools.shared("sites")
    told: dict[str, set[str]] = {}

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        thing = _file_or_port(event, arguments)
        frame = sys._getframe(1) if thing else None
        is_ours = frame and frame.f_code.co_filename.startswith(tools.HELPER)
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] if thing else ""
        seen = told.setdefault(test, set())
        if thing and test and not is_ours and thing not in seen and len(seen) < _MOST_FOR_A_TEST:
            frame = sites.asker(frame)
            if frame:
                seen.add(thing)
                sites.report("touch", frame.f_code, frame.f_lineno, who=test, value=thing)

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_event)


def _file_or_port(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event == "socket.bind":
        address = arguments[1]
        return f"port {address[1]}" if type(address) is tuple and address[1] else None
    if event in _OF_PATHS or (event == "open" and arguments[2] & _WRITING):
        path = arguments[0]
        if type(path) is str or hasattr(path, "__fspath__"):
            path = os.fsdecode(path)
            is_a_file = path and not path.startswith(("/dev/", ":memory:", "file:"))
            return os.path.abspath(path) if is_a_file else None
    return None
