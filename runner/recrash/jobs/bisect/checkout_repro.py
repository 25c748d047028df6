"""Moves a repro from the user's working tree into a checkout of some other commit."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recrash.envs import files_of_environment
from recrash.envs.git import Repository
from recrash.envs.interpreters import active_environment, search_path
from recrash.model.repro import Repro
from recrash.workspace.files import named_files, with_words
from recrash.workspace.paths import is_environment, is_litter
from recrash.workspace.provenance import LOCATING_VARIABLES

_MOST_UNTRACKED_FILES = 2000
_MOST_UNTRACKED_BYTES = 100 * 2**20
_MOST_COPIED_IGNORED_BYTES = 2**20
# setuptools maps an editable package to its folder in a module of this name.
_EDITABLE_FINDERS = "__editable__*finder.py"


class CheckoutRepro:
    """A repro that can be moved into any commit's checkout.

    A file that both ends track is taken from each commit. Its other files stay as they are.
    """

    def __init__(self, repro: Repro, repository: Repository, ends: tuple[str, str]) -> None:
        self._repro = repro
        self._root = repository.root
        self._named = sorted(
            {name for path in named_files(repro) if (name := self._relative(path))}
        )
        self._held = [n for n in self._named if not all(repository.has(end, n) for end in ends)]
        self._changing = [
            name
            for name in self._named
            if name not in self._held and name.suffix == ".py" and repository.differs(*ends, name)
        ]
        self._is_modified = repository.is_modified()
        self._untracked = [name for name in repository.untracked() if self._is_worth_copying(name)]
        size = sum((self._root / name).stat().st_size for name in self._untracked)
        self._too_many = (
            len(self._untracked) > _MOST_UNTRACKED_FILES or size > _MOST_UNTRACKED_BYTES
        )
        self._local_packages = {
            package: path
            for package in repro.packages
            for path in files_of_environment(replace(repro, packages=(package,), requirements=None))
        }
        local = files_of_environment(repro)
        self.is_installed = any(os.path.isdir(p) and self._relative(p) is not None for p in local)
        self._import_roots = self._find_import_roots(repository)
        self._ignored = [
            name
            for name in repository.ignored()
            if not any(is_litter(str(self._root / part)) for part in (name, *name.parents[:-1]))
        ]
        self._ignored_code: set[Path] = set()

    def into(self, checkout: Path) -> Repro:
        for name in self._held:
            self._copy(name, checkout, replacing=True)
        for name in (*self._named, *(() if self._too_many else self._untracked)):
            self._copy(name, checkout, replacing=False)
        repro = self._repro
        cwd = repro.cwd and self._moved(repro.cwd, checkout)
        for folder in filter(None, (cwd, self.current_folder(checkout))):
            os.makedirs(folder, exist_ok=True)
        return replace(
            with_words(repro, lambda word: self._moved_word(word, checkout)),
            path=repro.path and self._moved(repro.path, checkout),
            cwd=cwd,
            checkouts=(str(checkout),),
            files={name: self._moved(source, checkout) for name, source in repro.files.items()},
            env=self._variables(checkout),
            packages=tuple(self._package(package, checkout) for package in repro.packages),
            requirements=repro.requirements and self._moved(repro.requirements, checkout),
        )

    def add_ignored(self, checkout: Path) -> None:
        """Copy or link the git-ignored files that the checkout lacks, such as data."""
        for name in self._ignored:
            source, target = self._root / name, checkout / name
            is_inside = Path(os.path.realpath(target.parent)).is_relative_to(checkout.resolve())
            if os.path.lexists(target) or not (is_inside and source.exists()):
                continue
            if name.suffix in (".py", ".so", ".dylib"):
                self._ignored_code.add(name)
            if source.is_file() and source.stat().st_size <= _MOST_COPIED_IGNORED_BYTES:
                self._copy(name, checkout, replacing=False)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.symlink_to(source)

    def current_folder(self, checkout: Path) -> str:
        return self._moved(os.getcwd(), checkout)

    def notes(self, files_on_stacks: Sequence[str]) -> list[str]:
        strays = sorted(
            {str(n) for f in files_on_stacks if os.path.isabs(f) and (n := self._relative(f))}
        )
        held = [name for name in self._held if str(self._root / name) != self._repro.path]
        notes = (
            strays
            and f"The repro ran {_listed(strays)} from your working tree, and not from the"
            " checkout, so no change to that code was searched.",
            held and f"Held constant, as in your working tree: {_listed(held)}.",
            self._changing
            and f"Taken from each commit, and not the same in all: {_listed(self._changing)}."
            " To hold a file constant, run an untracked copy of it.",
            self._ignored_code
            and f"Taken from your working tree, as git ignores it and nothing built it:"
            f" {_listed(sorted(self._ignored_code))}. Give --build to search its sources.",
            self._is_modified and "Your uncommitted changes to tracked files were left out.",
            self._too_many and "There are too many untracked files to copy into each checkout.",
        )
        return [note for note in notes if isinstance(note, str)]

    def _relative(self, path: str | Path) -> Path | None:
        """Return the path within the repository, or None if outside it or in an environment."""
        parent, last = os.path.split(os.path.abspath(path))
        real = Path(os.path.realpath(path) if os.path.isdir(path) else os.path.realpath(parent))
        real = real if os.path.isdir(path) else real / last
        if not real.is_relative_to(self._root):
            return None
        name = real.relative_to(self._root)
        folders = (self._root / folder for folder in (name, *name.parents) if folder.parts)
        return None if any(map(is_environment, map(str, folders))) else name

    def _is_worth_copying(self, name: Path) -> bool:
        source = self._root / name
        return "__pycache__" not in name.parts and source.is_file() and bool(self._relative(source))

    def _moved(self, path: str, checkout: Path) -> str:
        name = self._relative(path)
        return path if name is None else str(checkout / name)

    def _copy(self, name: Path, checkout: Path, replacing: bool) -> None:
        source, target = self._root / name, checkout / name
        # A commit may hold a link that leads back out, even into the user's tree.
        if not Path(os.path.realpath(target.parent)).is_relative_to(os.path.realpath(checkout)):
            return
        if replacing and (target.is_symlink() or target.is_file()):
            target.unlink()
        if os.path.lexists(target):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy2(source, target)  # with its old time, so that `make` does not trust it

    def _moved_word(self, word: str, checkout: Path) -> str:
        """Rewrite a command's word, so that a path into the repository leads to the checkout."""
        if os.path.isabs(word):
            return self._moved(word, checkout) if self._relative(word) is not None else word
        path = os.path.join(self._repro.cwd or "", word)
        leads_out = self._repro.cwd and "/" in word and os.path.exists(path)
        if leads_out and (self._relative(path) is None or word.startswith("..")):
            return self._moved(os.path.abspath(path), checkout)
        return word

    def _package(self, package: str, checkout: Path) -> str:
        path = self._local_packages.get(package)
        return package.replace(path, self._moved(path, checkout)) if path else package

    def _variables(self, checkout: Path) -> dict[str, str]:
        def moved(value: str) -> str:
            entries = value.split(os.pathsep)
            inside = (
                os.path.isabs(entry) and self._relative(entry) is not None for entry in entries
            )
            return os.pathsep.join(
                self._moved(entry, checkout) if is_inside else entry
                for entry, is_inside in zip(entries, inside, strict=True)
            )

        inherited = {k: os.environ[k] for k in ("PYTHONPATH", "LD_LIBRARY_PATH") if k in os.environ}
        env = {name: moved(value) for name, value in {**inherited, **self._repro.env}.items()}
        roots = [str(checkout / root) for root in self._import_roots]
        if folders := list(filter(None, (*roots, env.get("PYTHONPATH")))):
            env["PYTHONPATH"] = os.pathsep.join(folders)
        places = (".git", "", ".git/index", ".git", ".git/objects")
        for name, place in zip(LOCATING_VARIABLES, places, strict=True):
            if name in os.environ:
                env[name] = str(checkout / place)
        return env

    def _find_import_roots(self, repository: Repository) -> list[Path]:
        """Return the project's import folders, which must come before any installed copy."""
        repro = self._repro
        if self.is_installed:
            return []  # each commit is installed, and what that builds is the code to run
        roots = []
        if not (repro.packages or repro.requirements):
            python = repro.python or active_environment().python
            installed = list(_installed_folders(python)) if os.path.isfile(python) else []
            roots = [name for path in installed if (name := self._relative(path)) is not None]
            roots += [
                package.parent
                for package in repository.packages()
                if any(_is_copy(self._root / package, Path(f, package.name)) for f in installed)
            ]
        if (self._root / "src").is_dir() and not (self._root / "src/__init__.py").exists():
            roots.append(Path("src"))
        return list(dict.fromkeys([*roots, Path()]))


def _is_copy(package: Path, installed: Path) -> bool:
    """Return whether `installed` is a copy of the package. Tests and vendored code never are."""
    if {"tests", "test", "vendor", "_vendor", "third_party"} & set(package.parts[-2:]):
        return False
    found = [(installed / module.name).exists() for module in package.glob("*.py")]
    return 2 * sum(found) > len(found)


def _installed_folders(python: str) -> Iterator[str]:
    for entry in search_path(python):
        if os.path.isabs(entry) and os.path.isdir(entry):
            yield entry
            for finder in Path(entry).glob(_EDITABLE_FINDERS):
                mapped = re.findall(r"'\w+': '(/[^']+)'", finder.read_text(errors="replace"))
                yield from map(os.path.dirname, mapped)


def _listed(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:5])) + (f" and {len(names) - 5} more" if names[5:] else "")
