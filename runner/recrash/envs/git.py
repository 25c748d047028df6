"""Reads a git repository, and checks its commits out elsewhere. Nothing here writes to it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recrash.model.errors import BadInput, CannotRun
from recrash.model.text import one_line
from recrash.workspace.provenance import LOCATING_VARIABLES

_SUBMODULE_MODE = "160000"
# The settings that decide what a checked-out file holds, or where a missing object is fetched from.
_SETTINGS_OF_CONTENT = (
    r"^(remote\..*\.(url|promisor|partialclonefilter)|(lfs|filter|url|http|credential)\..*"
    r"|core\.(autocrlf|eol|symlinks|attributesfile|sshcommand|checkroundtripencoding))$"
)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    subject: str


class Repository:
    def __init__(self, folder: str | Path) -> None:
        try:
            self.root = Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
        except CannotRun as error:
            if not shutil.which("git"):
                raise
            cure = "Go into the repository, or search a package's releases with --package."
            raise BadInput(error.problem, cure, str(folder)) from None

    def resolve(self, revision: str) -> str:
        arguments = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        found = _git(self.root, "rev-parse", *arguments, may_fail=True).strip()
        if not found.isalnum():
            cure = "Give a hash, a tag or a branch. A shallow clone needs `git fetch --unshallow`."
            raise BadInput(f"there is no commit {one_line(revision)!r}", cure, str(self.root))
        return found

    def merge_base(self, one: str, other: str) -> str | None:
        return _git(self.root, "merge-base", one, other, may_fail=True).strip() or None

    def path(self, ancestor: str, descendant: str) -> list[Commit]:
        """Return one chain of commits from an ancestor to a descendant, oldest first.

        It follows the first parent wherever that leads to the ancestor.
        """
        commits = self._commits("--ancestry-path", f"{ancestor}..{descendant}")
        commits |= self._commits("--max-count=1", ancestor)
        chain = [commits[descendant]]
        while chain[-1].id != ancestor:
            chain.append(next(commits[each] for each in chain[-1].parents if each in commits))
        return chain[::-1]

    def has(self, commit: str, name: Path) -> bool:
        """Tell whether a commit has a path.

        Whatever is inside a submodule is taken to be there if the submodule is.
        """
        listing = self._listing(
            "ls-tree", "-z", commit, "--", *map(str, (name, *name.parents[:-1]))
        )
        entries = [line.partition("\t") for line in listing]
        return any(
            path == str(name) or facts.startswith(_SUBMODULE_MODE) for facts, _, path in entries
        )

    def differs(self, one: str, other: str, name: Path) -> bool:
        return bool(self._listing("diff-tree", "-z", "-r", one, other, "--", str(name)))

    def is_modified(self) -> bool:
        return bool(self._listing("status", "--porcelain", "-z", "--untracked-files=no"))

    def untracked(self) -> list[Path]:
        """Return the files that git neither tracks nor ignores."""
        return list(map(Path, self._listing("ls-files", "-z", "--others", "--exclude-standard")))

    def ignored(self) -> list[Path]:
        """Return what git ignores. A folder stands for all that is in it."""
        flags = ("--others", "--ignored", "--exclude-standard", "--directory")
        names = sorted(map(Path, self._listing("ls-files", "-z", *flags)))
        listed = set(names)
        return [name for name in names if listed.isdisjoint(name.parents)]

    def packages(self) -> list[Path]:
        """Return the tracked folders that are top-level Python packages."""
        files = map(Path, self._listing("ls-files", "-z"))
        folders = {file.parent for file in files if file.name == "__init__.py"}
        return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))

    def changed_files(self, one: str, other: str) -> list[str]:
        return self._listing("diff-tree", "-z", "-r", "--name-only", one, other)

    def changed_since(self, commit: str) -> list[str]:
        """Return the tracked files that may differ in the working tree, under old names too."""
        return self._listing("diff-index", "-z", "--name-only", commit, "--")

    def content(self, commit: str, name: str) -> bytes:
        """Return a file's content at a commit, or no bytes if the commit lacks it."""
        return os.fsencode(_git(self.root, "cat-file", "blob", f"{commit}:{name}", may_fail=True))

    def check_out(self, commit: str, folder: Path) -> None:
        """Check a commit out in `folder`, as a new repository that borrows this one's objects.

        `git worktree` would list it in this repository, and leave it there if we were killed.
        """
        _check_out(_common_folder(self.root), commit, folder, self.root)

    def _commits(self, *selection: str) -> dict[str, Commit]:
        text = _git(self.root, "rev-list", "--format=%x00%H%x00%P%x00%s%x00", *selection, "--")
        fields = text.split("\0")
        return {
            id: Commit(id, tuple(parents.split()), subject)
            for id, parents, subject in zip(fields[1::4], fields[2::4], fields[3::4], strict=True)
        }

    def _listing(self, *arguments: str) -> list[str]:
        return _git(self.root, *arguments, may_fail=True).split("\0")[:-1]


def _common_folder(tree: Path) -> Path:
    return tree / _git(tree, "rev-parse", "--git-common-dir").removesuffix("\n")


def _check_out(source: Path, commit: str, folder: Path, tree: Path | None) -> None:
    """Check a commit and its submodules out in `folder`.

    `source` is a repository's own folder, and `tree` its working tree if it has one.
    """

    def read(*arguments: str) -> str:
        # A submodule's settings may name a working tree that has since moved.
        return _git(
            folder, f"--git-dir={source}", f"--work-tree={folder}", *arguments, may_fail=True
        )

    folder.mkdir(parents=True, exist_ok=True)
    _git(
        folder, "init", "--quiet", "--template=", hashing="sha256" if len(commit) == 64 else "sha1"
    )
    own = folder / ".git"
    (own / "objects/info").mkdir(exist_ok=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(source / "objects") + b"\n")
    for name in ("shallow", "info/attributes"):
        if (source / name).exists():
            (own / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(source / name, own / name)
    if (source / "git-crypt").is_dir():  # its filter looks for the key there
        (own / "git-crypt").symlink_to(source / "git-crypt")
    # Builds take their version from the tags.
    tags = read("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (own / "packed-refs").write_bytes(os.fsencode(tags))
    if (source / "lfs").is_dir():
        _git(folder, "config", "lfs.storage", str(source / "lfs"))
    settings = read("config", "--local", "--includes", "-z", "--get-regexp", _SETTINGS_OF_CONTENT)
    for setting in settings.split("\0")[:-1]:
        key, has_value, value = setting.partition("\n")
        _git(folder, "config", "--add", key, value if has_value else "true")
    _git(folder, "checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
    if (folder / ".gitmodules").exists():
        _check_out_submodules(source, commit, folder, tree)


def _check_out_submodules(source: Path, commit: str, folder: Path, tree: Path | None) -> None:
    """Check out a commit's submodules from the repositories on this machine.

    One that has moved is found by its commit. One that was never fetched stays empty.
    """
    for line in _git(folder, "ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        facts, _, name = line.partition("\t")
        if not facts.startswith(_SUBMODULE_MODE):
            continue
        wanted = facts.split()[2]
        here = tree / name if tree and (tree / name / ".git").exists() else None
        places = [_common_folder(here)] if here else []
        places += _submodule_folders(source, tree)
        asks = (f"--work-tree={folder}", "cat-file", "-t", wanted)
        holders = (p for p in places if _git(folder, f"--git-dir={p}", *asks, may_fail=True))
        if holder := next(holders, places[0] if here else None):
            _check_out(holder, wanted, folder / name, here)


def _submodule_folders(source: Path, tree: Path | None) -> Iterator[Path]:
    for parent, folders, files in os.walk(source / "modules"):
        if "HEAD" in files and "objects" in folders:
            folders.clear()
            yield Path(parent)
    for line in _git(tree, "ls-files", "-z", "--stage").split("\0") if tree else ():
        if tree and line.startswith(_SUBMODULE_MODE):
            own = tree / line.partition("\t")[2] / ".git"
            yield from [own] if own.is_dir() else []


def _git(folder: str | Path, *arguments: str, may_fail: bool = False, hashing: str = "sha1") -> str:
    env = {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}
    # Without optional locks, `status` does not refresh the index.
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_TERMINAL_PROMPT": "0"}
    # These outrank the user's defaults for a new repository, and old versions ignore them.
    env |= {"GIT_DEFAULT_HASH": hashing, "GIT_DEFAULT_REF_FORMAT": "files"}
    quiet = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")
    try:
        done = subprocess.run(
            ["git", *quiet, *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except (OSError, ValueError) as error:
        raise CannotRun(f"cannot start git: {error}", "Install git, and put it on PATH.") from None
    if done.returncode and not may_fail:
        said = one_line(done.stderr.decode(errors="replace"), 400)
        raise CannotRun(f"`git {arguments[0]}` failed: {said}")
    return os.fsdecode(done.stdout)
