"""Names for lines of source, and the journal's entries about them.

A name is `FILE:LINE@DIGEST`. The digest is of the line's words and of its function's name, so the
line is found again after an edit elsewhere in the file.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_STANDARD = os.path.dirname(os.__file__) + os.sep
_HELPER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_START = os.getcwd() + os.sep
# These modules only forward the repro's calls, or are known to be thread-safe.
_PLUMBING = (
    "threading.py",
    "queue.py",
    "concurrent/",
    "asyncio/",
    "multiprocessing/",
    "importlib/_",
)
_MORE_PLUMBING = ("selectors.py", "_weakrefset.py", "runpy.py", "traceback.py", "doctest.py")
_RUNNERS = ("/_pytest/", "/pluggy/", "/coverage/", "/execnet/", "/xdist/")
OF_A_FUNCTION = 1  # among a code object's flags
_TEST_FOLDERS = {"test", "tests", "testing"}
_FileIO, _now = sys.modules["_io"].FileIO, time.monotonic
_join, _normal, _basename = os.path.join, os.path.normpath, os.path.basename  # before any mock
_sources: dict[str, list[bytes]] = {}
_is_test: dict[str, bool] = {}
_a_test_has_begun: list[bool] = []


def source_of(path: str) -> str:
    """Return the source file for a code object's file name, which may be `<frozen NAME>`.

    From Python 3.11, the code of some standard modules does not name its file.
    """
    is_frozen = path.startswith("<frozen ")
    return f"{_STANDARD}{path[8:-1].replace('.', os.sep)}.py" if is_frozen else path


def whole_path(path: str) -> str:
    """Return the absolute path of a code object's file, without a system call."""
    return _normal(_join(_START, source_of(path)))


def is_standard(path: str) -> bool:
    path = source_of(path)
    return path.startswith(_STANDARD) and "-packages" not in path


def can_hold_a_site(path: str) -> bool:
    path = source_of(path)
    if not path.endswith(".py") or path.startswith(_HELPER) or any(r in path for r in _RUNNERS):
        return False
    inner = path[len(_STANDARD) :]
    return not (is_standard(path) and inner.startswith(_PLUMBING + _MORE_PLUMBING))


def caller(frame: Any) -> Any:
    """Return the innermost frame outside the standard library, or None if it is a runner's."""
    while frame:
        path = frame.f_code.co_filename
        if path.startswith("<doctest "):
            return _in_docstring(frame)
        if not (is_standard(path) or path.startswith((_HELPER, "<"))):
            return frame if can_hold_a_site(path) else None
        frame = frame.f_back
    return None


def own_caller(frame: Any) -> Any:
    """Return the innermost frame of the repro's own code, or None during a library's import."""
    while frame and not tools.is_own(frame.f_code.co_filename):
        frame = None if frame.f_code.co_filename.startswith("<frozen importlib") else frame.f_back
    return frame


def is_test(path: str) -> bool:
    """Tell whether a file is the repro's own, and holds tests or their helpers."""
    if path not in _is_test:
        whole = whole_path(path)
        *folders, name = (whole[len(_START) :] if whole.startswith(_START) else whole).split("/")
        is_named = name.startswith(("test_", "tests.", "conftest.")) or name.endswith("_test.py")
        is_inside = whole.startswith(_START) and not _TEST_FOLDERS.isdisjoint(folders)
        _is_test[path] = tools.is_own(path) and (is_named or is_inside)
    return _is_test[path]


def is_outermost(code: Any) -> bool:
    """Tell whether code is a function in a test file, or is in the script that Python was given."""
    path = code.co_filename
    if path == getattr(sys.modules.get("__main__"), "__file__", None) and tools.is_own(path):
        return bool(path.endswith(".py"))  # a launcher in `bin` is not the user's script
    return bool(code.co_flags & OF_A_FUNCTION and is_test(path))


def asker(frame: Any) -> Any:
    """Return the innermost frame of a test, or else of the repro's own code."""
    own = outer = own_caller(frame)
    while outer and not is_test(outer.f_code.co_filename):
        outer = own_caller(outer.f_back)
    return outer or own


def is_in_an_import(frame: Any) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"):
        frame = frame.f_back
    return frame is not None


def is_collecting() -> bool:
    """Tell whether this is a pytest that has not yet begun a test."""
    if not _a_test_has_begun and "PYTEST_CURRENT_TEST" in os.environ:
        _a_test_has_begun.append(True)
    return "_pytest.main" in sys.modules and not _a_test_has_begun and _is_under_pytest()


def is_own_and_not_collected(path: str) -> bool:
    """Tell whether a file is the repro's own, and is being imported other than by collection."""
    return bool(tools.is_own(path)) and not is_collecting()


def _is_under_pytest() -> bool:
    frame: Any = sys._getframe()
    while frame and "/_pytest/" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def _in_docstring(frame: Any) -> Any:
    """Return a stand-in frame that names the source line of the running doctest example."""
    names = frame.f_back.f_locals
    test, example = names.get("test"), names.get("example")
    record: Any = type(sys.implementation)  # SimpleNamespace, without an import
    if not (test and example and test.filename and test.lineno is not None):
        return None
    code = record(co_filename=test.filename, co_name=test.name)
    return record(f_code=code, f_lineno=test.lineno + example.lineno + frame.f_lineno)


def name_of(path: str, line: int) -> str:
    whole = whole_path(path)
    if "-packages/" in whole:
        short = whole.rpartition("-packages/")[2]
    elif whole.startswith((_STANDARD, _START)):
        short = whole[len(_STANDARD if whole.startswith(_STANDARD) else _START) :]
    else:
        short = _basename(whole)
    return f"{short}:{line}@{_digest(_lines(path), line)}"


def line_now(path: str, line: int, digest: str) -> int | None:
    """Return the number of the nearest line that has this digest, or None if it is gone."""
    lines = _lines(path)
    nearest = sorted(range(1, len(lines) + 1), key=lambda number: abs(number - line))
    return next((number for number in nearest if _digest(lines, number) == digest), None)


def described(code: Any, line: int) -> tuple[str, int, str, str]:
    path, _, _, text = described_line(code.co_filename, line)
    return path, line, code.co_name, text


def described_line(path: str, line: int) -> tuple[str, int, str, str]:
    """Return a line's path, number, function name and text, as read from the source."""
    path = whole_path(path)
    lines, is_near = _lines(path), path.startswith(_START) and tools.is_own(path)
    text = b"".join(lines[line - 1 : line]).strip()[:200].decode("utf-8", "replace")
    name = _definition(lines, line).rpartition(b" ")[2].decode("utf-8", "replace")
    return path[len(_START) :] if is_near else path, line, name or "<module>", text


def report(kind: str, code: Any, line: int, **details: Any) -> None:
    """Write a sighting at this line to the journal. `details` are fields of `Sighting`."""
    details.update(site=name_of(code.co_filename, line), time=_now())
    tools.journal.write("sighting", kind, described(code, line), details)


def _lines(path: str) -> list[bytes]:
    if path not in _sources:
        try:
            with _FileIO(whole_path(path)) as file:
                _sources[path] = file.readall().splitlines()
        except OSError:
            _sources[path] = []
    return _sources[path]


def _definition(lines: list[bytes], line: int) -> bytes:
    """Return the start of the `def` that encloses a line, up to its bracket."""
    text = b"".join(lines[line - 1 : line])
    depth = len(text) - len(text.lstrip())
    for above in reversed(lines[: line - 1]) if depth else ():
        words = above.lstrip()
        if words[:1] not in b"#)" and len(above) - len(words) < depth:
            depth = len(above) - len(words)
            if words.startswith((b"def ", b"async def ")) or not depth:
                return words.partition(b"(")[0] if b"def " in words else b""
    return b""


def _digest(lines: list[bytes], line: int) -> str:
    """Return a short hash of a line and its function's name.

    It ignores spaces, quotes and comments, which a formatter may change.
    """
    text, function = b"".join(lines[line - 1 : line]), _definition(lines, line)
    value = 0
    for byte in function + text.partition(b"  #")[0].translate(None, b" \t\"'"):
        value = (value * 1000003 + byte) % 16777213
    return f"{value:06x}"
