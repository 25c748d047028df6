"""Finds the tests that a branch adds or edits, by comparing syntax trees with its merge base."""

import ast
import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from recrash.envs.git import Repository
from recrash.model.errors import BadInput
from recrash.model.order import function_of
from recrash.model.patterns import regex
from recrash.model.text import one_line
from recrash.workspace.paths import is_installed

Name = tuple[str, ...]  # of a function or a class, with the classes that it is in
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_STARTS_A_DEFINITION = regex(r"\s*+(?:async )?(def|class) (\w++)")
_DEEPEN = "A shallow clone needs `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab"


@dataclass(frozen=True)
class Changes:
    """The functions that are new or edited, and the classes that are new, by real path."""

    ref: str
    names: Mapping[str, frozenset[Name]]

    def includes(self, test: str, root: str) -> bool:
        """Tell whether the test with this id is new or edited. Its path starts from `root`."""
        file, *parts = function_of(test).split("::")
        names = self.names.get(os.path.realpath(os.path.join(root, file)), frozenset())
        return any(tuple(parts[:end]) in names for end in range(1, len(parts) + 1))


def changes_since(ref: str, folder: str) -> Changes:
    """Return the changes since HEAD branched from `ref`, uncommitted ones too.

    Raises BadInput if there is no repository, or no merge base with `ref`.
    """
    repository = checkout_for("--changed", folder)
    fork = _merge_base(repository, ref)
    paths = [*repository.changed_since(fork), *map(str, repository.untracked())]
    paths = [path for path in paths if path.endswith(".py") and not is_installed(f"/{path}")]
    before, now = {}, {}
    for path in paths:
        versions = repository.content(fork, path), _content(repository.root / path)
        before[path], now[path] = _definitions(versions)
    # What has left one place and turns up unchanged in another was only moved.
    moved = {form for p in paths for name, form in before[p].items() if name not in now[p]}
    names = {
        os.path.realpath(repository.root / path): frozenset(
            n for n, form in now[path].items() if form != before[path].get(n) and form not in moved
        )
        for path in paths
    }
    return Changes(ref, {path: found for path, found in names.items() if found})


def checkout_for(flag: str, folder: str) -> Repository:
    """Return the repository that a folder is in, or raise BadInput that `flag` needs one."""
    try:
        return Repository(folder)
    except BadInput:
        cure = "Run it in the project's checkout."
        raise BadInput(f"{flag} needs a git repository", cure, folder) from None


def _merge_base(repository: Repository, ref: str) -> str:
    """Return the merge base of `ref` and HEAD, or raise BadInput.

    A checkout in CI has other branches only under `origin/`, so that name is tried too.
    """
    for revision in (ref, f"refs/remotes/origin/{ref}"):
        with contextlib.suppress(BadInput):
            commit = repository.resolve(revision)
            break
    else:
        cure = f"Check the name, or fetch it. {_DEEPEN}, or `git fetch --unshallow origin`"
        cure += " after `git remote set-branches origin '*'`."
        raise BadInput("is not in this clone", cure, f"--changed {one_line(ref)}")
    if not (fork := repository.merge_base(commit, "HEAD")):
        cure = f"{_DEEPEN}, or `git fetch --unshallow`."
        raise BadInput("shares no commit with HEAD here", cure, f"--changed {one_line(ref)}")
    return fork


def _content(path: os.PathLike[str]) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _definitions(sources: Sequence[bytes]) -> list[dict[Name, str]]:
    """Return, for each source, a comparable form of each of its functions and classes.

    If any source cannot be parsed, all are read by indentation, so that their forms still compare.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return [dict(_in_tree(ast.parse(source), ())) for source in sources]
    except (SyntaxError, ValueError, RecursionError):
        return [dict(_by_indentation(source.decode(errors="replace"))) for source in sources]


def _in_tree(node: ast.AST, outer: Name) -> Iterator[tuple[Name, str]]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _Definition):
            yield from () if isinstance(child, ast.expr) else _in_tree(child, outer)
        elif isinstance(child, ast.ClassDef):
            yield (*outer, child.name), f"class {child.name}"
            yield from _in_tree(child, (*outer, child.name))
        else:
            child.body = child.body[ast.get_docstring(child) is not None :]
            child.returns = None
            for argument in (each for each in ast.walk(child.args) if isinstance(each, ast.arg)):
                argument.annotation = None
            yield (*outer, child.name), ast.dump(child)


def _by_indentation(source: str) -> Iterator[tuple[Name, str]]:
    """Yield the definitions of a source without parsing it, as for a newer Python's syntax."""
    lines = [line for line in source.splitlines() if line.strip()]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    classes: list[tuple[int, str]] = []
    for number, line in enumerate(lines):
        if found := _STARTS_A_DEFINITION.match(line):
            classes = [each for each in classes if each[0] < depths[number]]
            name = (*(each for _, each in classes), found[2])
            later = range(number + 1, len(lines))
            outside = (n for n in later if depths[n] <= depths[number])
            ends = (n for n in outside if lines[n][depths[n]] not in ")#")
            body = "\n".join(lines[number : next(ends, len(lines))])
            yield name, f"class {found[2]}" if found[1] == "class" else body
            classes += [(depths[number], found[2])] * (found[1] == "class")
