"""The files and modules that a repro needs, as far as its text tells."""

import contextlib
import os
import re
import sys
from itertools import pairwise
from pathlib import Path

from recrash.model.patterns import regex
from recrash.model.repro import Repro, Step
from recrash.workspace import files
from recrash.workspace.imports import imports_in, module_files, strings_in
from recrash.workspace.paths import holds_credentials, is_installed

_LARGEST_GUESSED = 2**20
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_PYTEST_SECTION = regex(rb"^\[(tool[.:])?pytest\b", re.MULTILINE)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_NATIVE_SOURCE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm", ".h", ".hpp", ".pyx", ".pxd")
_INCLUDE = regex(r'#\s*(?:include|import)\s*"([^"\n]+)"')


class Needs:
    """The files that a repro's code names.

    Follows imports, shell scripts and includes, through at most `most_read` files.
    """

    def __init__(self, repro: Repro, most_read: int = sys.maxsize) -> None:
        self.files: dict[Path, None] = {}  # in the order that they were found
        self.mentioned: dict[Path, None] = {}  # small files nearby, that a string in the code names
        self.modules: set[str] = set()  # top-level ones that are neither its own nor Python's
        self.roots_used: set[Path] = set()  # import folders that Python would not find by itself
        self._reads_left = most_read
        self._pending: list[Path] = []
        self._cwd = cwd = Path(repro.cwd) if repro.cwd else None
        self._roots = [cwd] if cwd else []
        search_path = filter(None, repro.env.get("PYTHONPATH", "").split(os.pathsep))
        extra = [Path(os.path.abspath(cwd / entry)) for entry in (*search_path, "src") if cwd]
        self._extra_roots = [root for root in extra if root.is_relative_to(cwd or "")]
        for step in repro.steps:
            self._read_step(step)
        if cwd and any("make" in files.shell_words(command[-1]) for command in repro.setup):
            self.take(*filter(Path.is_file, (cwd / name for name in _MAKEFILES)))
        for path in map(Path, files.named_files(repro)):
            is_listed = str(path) in repro.files.values()
            if is_listed or path.suffix == ".py" or (cwd and path.is_relative_to(cwd)):
                self.take(path)

    def take(self, *paths: Path) -> None:
        """Add files or folders, with everything that they import, include or run."""
        for path in paths:
            self._add(path)
        while self._pending and self._reads_left:
            self._reads_left -= 1
            with contextlib.suppress(OSError):
                self._read_file(self._pending.pop(0))

    def _add(self, path: Path) -> None:
        found = (Path(inner) for _, inner in files.walk("", os.path.abspath(path)))
        for file in filter(Path.is_file, found):
            if file in self.files or (self._cwd and is_installed(str(file))):
                continue
            self.files[file] = None
            self._pending += [] if holds_credentials(file.name, str(file)) else [file]
            for above in file.parents if self._cwd and file.suffix == ".py" else ():
                if above == file.parent or above.is_relative_to(self._cwd or ""):
                    companions = (above / "__init__.py", above / "conftest.py")
                    for companion in filter(Path.is_file, companions):
                        self._add(companion)

    def _read_step(self, step: Step) -> None:
        inline = [code for flag, code in pairwise(step.words) if flag == "-c"]
        for code in filter(None, (step.code, *inline)):
            self._read_python(code.encode(errors="replace"), self._cwd)
        for module in step.modules_run:
            self._import(module, self._cwd)
        # pytest's settings can decide the outcome, as `filterwarnings = error` does.
        for name in _PYTEST_SETTINGS if step.runs_pytest else ():
            with contextlib.suppress(OSError):
                if self._cwd and _PYTEST_SECTION.search((self._cwd / name).read_bytes()):
                    self._add(self._cwd / name)
        self.take()

    def _read_file(self, path: Path) -> None:
        folder = path.parent if self._cwd else None
        with open(path, "rb") as file:
            start = file.read(_LARGEST_GUESSED)
            shebang = start.partition(b"\n")[0] if start.startswith(b"#!") else b""
            if path.suffix == ".py" or b"python" in shebang:
                self._read_python(start + file.read(), folder)
            elif path.suffix in _NATIVE_SOURCE:
                for included in self._nearby(_INCLUDE.findall(os.fsdecode(start)), folder):
                    self._add(included)
            elif path.suffix == ".sh" or shebang or path.name in _MAKEFILES:
                for named in self._nearby(files.shell_words(os.fsdecode(start)), folder):
                    is_code = named.suffix in (".py", ".sh", *_NATIVE_SOURCE)
                    self._add(named) if is_code else self.mentioned.setdefault(named)

    def _read_python(self, source: bytes, folder: Path | None) -> None:
        if folder and folder not in self._roots and not (folder / "__init__.py").exists():
            self._roots.append(folder)
        for imported in imports_in(source):
            self._import(imported.name, folder, imported.level)
        self.mentioned.update(dict.fromkeys(self._nearby(strings_in(source), folder)))

    def _import(self, module: str, folder: Path | None, level: int = 0) -> None:
        roots = [*self._roots, *self._extra_roots]
        if level:
            roots = [folder, *folder.parents][level - 1 : level] if folder else []
        for root in roots:
            if found := list(module_files(root, module)):
                for path in found:
                    self._add(path)
                self.roots_used.update({root}.intersection(self._extra_roots))
                return
        if not level and (top := module.partition(".")[0]) not in sys.stdlib_module_names:
            self.modules.add(top)

    def _nearby(self, names: list[str], folder: Path | None) -> list[Path]:
        found = []
        for base in filter(None, (self._cwd, folder)):
            for path in (Path(os.path.abspath(base / name)) for name in names if len(name) < 200):
                with contextlib.suppress(OSError, ValueError):
                    is_near = path.is_relative_to(base) and not path.name.startswith(".")
                    if is_near and path.is_file() and path.stat().st_size <= _LARGEST_GUESSED:
                        found.append(path)
        return found
