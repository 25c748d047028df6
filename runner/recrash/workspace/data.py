"""The files that are a repro's input, and not its code."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.workspace.files import folders_of, named_files
from recrash.workspace.imports import strings_in
from recrash.workspace.paths import home_folder, is_installed, is_litter, is_within

TABLES = (".csv", ".tsv")
_OF_ROWS = (*TABLES, ".jsonl", ".ndjson", ".txt", ".log", ".dat", ".data")
_CODE = regex(r"\.(py[cdix]?|so|dylib|sh|c|h|cc|cpp|pth|toml|cfg|ini|md)$|\.so\.\d")
_SYSTEM = ("/usr", "/etc", "/proc", "/sys", "/dev", "/lib", "/bin", "/run")
_BEFORE_A_WILDCARD = regex(r"[^*?\[{%\0]*")


def data_folders(repro: Repro) -> tuple[str, ...]:
    """Return the folders outside a repro's project that its arguments, variables or script name."""
    words = [word.rpartition("=")[2] for step in repro.steps for word in step.words]
    for script in (path for path in named_files(repro) if path.endswith(".py")):
        with contextlib.suppress(OSError), open(script, "rb") as file:
            words += strings_in(file.read())
    found, own = dict[str, None](), folders_of(repro)
    for word in (*words, *repro.env.values()) if repro.cwd else ():
        start = _BEFORE_A_WILDCARD.match(word[:1000])
        named = os.path.expanduser(start[0] if start else "")
        path = os.path.realpath(os.path.join(repro.cwd or "", named))
        path = path if os.path.isdir(path) else os.path.dirname(path)
        is_wide = any(is_within(inner, path) for inner in (*own, home_folder(), "/tmp/"))
        is_known = any(is_within(path, folder) for folder in (*own, *_SYSTEM))
        if "/" in named and os.path.isdir(path) and not (is_wide or is_known or is_litter(path)):
            found[path] = None
    return tuple(path for path in found if not is_installed(path))


def is_data(path: str) -> bool:
    is_hidden = os.path.basename(path).startswith(".")
    return not (_CODE.search(path) or is_hidden or is_installed(path)) and os.path.isfile(path)


def has_rows(path: str) -> bool:
    return path.lower().endswith(_OF_ROWS)


def files_in(folder: str) -> Iterator[str]:
    """Yield the files below a folder, without litter or following links to folders.

    A link to a file is yielded by its own path.
    """
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_litter(f"{parent}/{name}"))
        yield from (f"{parent}/{name}" for name in sorted(names))


def real_entries(paths: Iterable[str]) -> list[str]:
    """Return the paths with the links in their folders resolved, but not their last names."""
    folders: dict[str, str] = {}
    for folder in map(os.path.dirname, paths := list(paths)):
        folders[folder] = folders.get(folder) or os.path.realpath(folder)
    return [f"{folders[os.path.dirname(path)]}/{os.path.basename(path)}" for path in paths]


def similar_data_files(read: Sequence[str]) -> list[str]:
    """Return the data files that lie around those that were read and share a suffix with them.

    Only the four commonest suffixes count, and a file that is alone with its suffix is left out.
    """
    sets: dict[str, list[str]] = {}
    for suffix, _ in Counter(os.path.splitext(path)[1] for path in read).most_common(4):
        folders = {os.path.dirname(path) for path in read if os.path.splitext(path)[1] == suffix}
        top = os.path.commonpath(list(folders))
        for folder in [top] if top.count("/") > 1 else folders:
            alike = (path for path in files_in(folder) if os.path.splitext(path)[1] == suffix)
            sets.setdefault(suffix, []).extend(filter(is_data, alike))
    return [path for paths in sets.values() if len(paths) > 1 for path in paths]
