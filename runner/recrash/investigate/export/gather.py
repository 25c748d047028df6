"""Finds the files that a repro needs, and makes it one that runs in a scratch folder."""

import ast
import contextlib
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from recrash.model.crash import Crash
from recrash.model.errors import BadInput
from recrash.model.repro import Repro, Step

_LARGEST_GUESSED = 2**20
_LITTER = re.compile(
    r"__pycache__|\.(git|hg|venv|tox|\w+_cache|DS_Store)|.*\.pyc"
    r"|.*-[0-9a-f]{10}\.(md|tar\.gz)"  # an earlier export
)
_CREDENTIALS = re.compile(
    r"(?i)\.env(\..*)?|.*\.env|\.(netrc|pypirc|npmrc|git-credentials|ssh|aws|gnupg)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key|p12|pfx)|(credentials|secrets?)(\.(json|ya?ml|toml))?"
)
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_PYTEST_SECTION = re.compile(rb"^\[(tool[.:])?pytest\b", re.MULTILINE)
_INTERPRETER = re.compile(r"python[\d.]*")
_INSTALLED = re.compile(r"(^|/)(lib(64)?/python\d[^/]*|(site|dist)-packages)/")


@dataclass(frozen=True, slots=True)
class Gathered:
    repro: Repro  # its `files` name single files
    modules: frozenset[str]  # the top-level ones that it imports, and that are not its own
    programs: frozenset[str]
    withheld: tuple[str, ...]  # named like files of credentials
    beyond: tuple[str, ...]  # on the stack, and neither installed nor within reach


def gather(repro: Repro, python: str | None, crash: Crash) -> Gathered:
    """`python` is the interpreter that it ran on."""
    finder = _Finder(repro, python)
    steps = tuple(map(finder.step, repro.steps))
    for name, source in repro.files.items():
        if not os.path.exists(source):
            cure = "Run the repro again with `recrash run`, and export that failure."
            raise BadInput("is needed, but is no longer there", cure, source)
        if not repro.cwd:
            finder.add(name, Path(source))
        else:
            finder.take(Path(source))
    # What failed is needed even if nothing names it, as with a test that pytest found.
    on_stack = list(dict.fromkeys(_files_on_stack(crash, repro.cwd)))
    for path in on_stack:
        if repro.cwd and path.is_relative_to(repro.cwd):
            finder.take(path)
    taken = {path.resolve() for path in finder.files.values()}
    beyond = tuple(str(path) for path in on_stack if path.resolve() not in taken)
    env = dict(repro.env)
    if finder.roots_used:
        env["PYTHONPATH"] = os.pathsep.join(sorted(finder.roots_used))
    files = {name: str(path) for name, path in finder.files.items()}
    moved = replace(repro, steps=steps, files=files, cwd=None, env=env)
    programs = {os.path.basename(step.command[0]) for step in steps if step.command}
    return Gathered(
        moved, frozenset(finder.modules), frozenset(programs), (*finder.withheld,), beyond
    )


def _files_on_stack(crash: Crash, cwd: str | None) -> Iterator[Path]:
    """Outermost first, without installed and generated ones."""
    for file in (frame.file or "" for frame in crash.python_stack[::-1]):
        path = os.path.abspath(os.path.join(cwd or os.devnull, file))
        is_generated = os.path.dirname(path) == tempfile.gettempdir() != cwd
        if path.endswith(".py") and os.path.isfile(path):
            yield from () if is_generated or _INSTALLED.search(path) else [Path(path)]
    for related in filter(None, (crash.cause, crash.context, *crash.members)):
        yield from _files_on_stack(related, cwd)


def files_in(name: str, path: Path, withheld: list[str]) -> Iterator[tuple[str, Path]]:
    """`path` itself, or what is in it. The names of credentials go to `withheld`."""
    if re.search("[\ud800-\udfff]", name):
        cure = "Rename it, run the repro again, and export that failure."
        raise BadInput("has a name that is not UTF-8, which a bundle cannot hold", cure, str(path))
    if any(map(_CREDENTIALS.fullmatch, Path(name).parts)):
        withheld += [] if name in withheld else [name]
    elif path.is_file():
        yield os.path.normpath(name), path
    elif (
        path.is_dir() and not (path / "pyvenv.cfg").exists() and not (path / "recrash.db").exists()
    ):
        is_loop = any(path.resolve() == above.resolve() for above in path.parents)
        for inner in () if is_loop else sorted(path.iterdir()):
            if not _LITTER.fullmatch(inner.name):
                yield from files_in(f"{name}/{inner.name}", inner, withheld)


class _Finder:
    """A repro that runs in place does not list its files, so they are found from its text."""

    def __init__(self, repro: Repro, python: str | None) -> None:
        self.files: dict[str, Path] = {}
        self.modules: set[str] = set()
        self.withheld: list[str] = []
        self.roots_used: set[str] = set()
        self._cwd = Path(repro.cwd) if repro.cwd else None
        self._programs = os.path.dirname(python or "")
        self._outside: list[Path] = []  # folders whose files go to the top of the scratch folder
        self._roots: list[Path] = [self._cwd] if self._cwd else []
        search_path = repro.env.get("PYTHONPATH", "").split(os.pathsep)
        listed = [Path(os.path.abspath(self._cwd / e)) for e in search_path if e and self._cwd]
        extra = [*listed, self._cwd / "src"] if self._cwd else []
        self._extra_roots = [root for root in extra if root.is_relative_to(self._cwd or "")]

    def step(self, step: Step) -> Step:
        if step.code is not None:
            self._read(step.code.encode(), self._cwd)
        words = (*step.command, *step.args)
        run = [word for flag, word in pairwise(words) if flag == "-m"]
        for module in filter(None, (step.module, *run)):
            self._import(module, self._cwd)
        if "pytest" in (step.module, *run, *map(os.path.basename, step.command[:1])):
            self._take_pytest_settings()
        for flag, code in pairwise(words):
            if flag == "-c":
                self._read(code.encode(errors="replace"), self._cwd)
                self._read_shell(code, self._cwd)
        command = step.command and (
            self._program(step.command[0]),
            *map(self._word, step.command[1:]),
        )
        script = step.script and os.path.normpath(self._word(step.script))
        return replace(step, script=script, command=command, args=tuple(map(self._word, step.args)))

    def take(self, path: Path) -> str:
        path = Path(os.path.abspath(path))
        folders = [*filter(None, [self._cwd]), *self._outside]
        base = next((folder for folder in folders if path.is_relative_to(folder)), None)
        if base is None:
            self._outside.append(base := path.parent)
        name = str(path.relative_to(base))
        self.add(name, path)
        for above in path.parents if path.suffix == ".py" else ():
            for companion in (above / "__init__.py", above / "conftest.py"):
                if above.is_relative_to(base) and companion.is_file():
                    self.add(str(companion.relative_to(base)), companion)
        return name

    def add(self, name: str, path: Path) -> None:
        for inner_name, inner in files_in(name, path, self.withheld):
            if inner_name not in self.files:
                self.files[inner_name] = inner
                with contextlib.suppress(OSError):
                    self._read_program(inner)

    def _read_program(self, path: Path) -> None:
        folder = path.parent if self._cwd else None
        with open(path, "rb") as file:
            first = file.readline(200)
            shebang = first if first.startswith(b"#!") else b""
            if path.suffix == ".py" or b"python" in shebang:
                self._read(first + file.read(), folder)
            elif path.suffix == ".sh" or shebang:
                self._read_shell(os.fsdecode(first + file.read(_LARGEST_GUESSED)), folder)

    def _read_shell(self, text: str, folder: Path | None) -> None:
        for word in dict.fromkeys(re.split(r"""[\s;"']+""", text)):
            self._guess(word, folder)

    def _take_pytest_settings(self) -> None:
        """They can decide the outcome, as `filterwarnings = error` does."""
        for path in (self._cwd / name for name in _PYTEST_SETTINGS) if self._cwd else ():
            with contextlib.suppress(OSError):
                if _PYTEST_SECTION.search(path.read_bytes()):
                    self.take(path)

    def _program(self, word: str) -> str:
        folder, name = os.path.split(word)
        if _INTERPRETER.fullmatch(name):
            return "python"
        path = Path(os.path.abspath((self._cwd or Path()) / word))
        if folder and str(path.parent) == self._programs:
            return name
        if folder and self._cwd and path.is_relative_to(self._cwd) and path.is_file():
            return f"./{self.take(path)}"
        return word

    def _word(self, word: str) -> str:
        option, equals, value = word.partition("=")
        if equals and option.startswith("-"):
            return f"{option}={self._word(value)}"
        file, colons, test = word.partition("::")
        if not file or not (self._cwd or (os.path.isabs(file) and file.endswith(".py"))):
            return word
        path = Path(os.path.abspath((self._cwd or Path()) / file))
        is_inside = self._cwd is not None and self._cwd in path.parents
        if (is_inside and os.path.exists(path)) or (os.path.isfile(path) and path.suffix == ".py"):
            name = self.take(path)
            is_roundabout = os.path.isabs(file) or ".." in Path(file).parts
            return name + colons + test if is_roundabout else word
        return word

    def _read(self, source: bytes, folder: Path | None) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return
        if folder and folder not in self._roots and not (folder / "__init__.py").exists():
            self._roots.append(folder)
        for node in ast.walk(tree):
            match node:
                case ast.Import(names=names):
                    for alias in names:
                        self._import(alias.name, folder)
                case ast.ImportFrom(module=module, names=names, level=level):
                    for alias in names:
                        self._import(".".join(filter(None, (module, alias.name))), folder, level)
                case ast.Constant(value=str(text)):
                    self._guess(text, folder)

    def _import(self, module: str, folder: Path | None, level: int = 0) -> None:
        top = module.partition(".")[0]
        roots = [*self._roots, *self._extra_roots]
        if level:
            roots = [folder, *folder.parents][level - 1 : level] if folder else []
        for root in roots:
            if found := list(_module_files(root, module)):
                for path in found:
                    self.take(path)
                if self._cwd and root in self._extra_roots:
                    self.roots_used.add(str(root.relative_to(self._cwd)))
                return
        if not level and top not in sys.stdlib_module_names:
            self.modules.add(top)

    def _guess(self, text: str, folder: Path | None) -> None:
        """A string that names a small file near the code is probably opened by it."""
        for base in filter(None, (self._cwd, folder)) if 0 < len(text) < 200 else ():
            with contextlib.suppress(OSError, ValueError):
                path = Path(os.path.abspath(base / text))
                is_near = path.is_relative_to(base) and not path.name.startswith(".")
                if is_near and path.is_file() and path.stat().st_size <= _LARGEST_GUESSED:
                    self.take(path)


def _module_files(root: Path, module: str) -> Iterator[Path]:
    place = root
    for part in module.split("."):
        if not part.isidentifier() or not place.is_dir():
            return
        place /= part
        candidates = (place / "__init__.py", place / "__main__.py", place.with_suffix(".py"))
        yield from filter(Path.is_file, candidates)
        for pattern in (f"{part}.so", f"{part}.*.so"):
            yield from place.parent.glob(pattern)
