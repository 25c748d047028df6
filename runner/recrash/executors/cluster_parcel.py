"""A repro with its files, packed for a machine that shares no disk with this one."""

import hashlib
import io
import itertools
import os
import pickle
import stat
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from recrash.envs import files_of_environment, with_files_under
from recrash.model.config import KEPT
from recrash.model.errors import CannotRun
from recrash.model.job import Prepared
from recrash.model.repro import Repro
from recrash.model.text import size_text
from recrash.workspace.files import folders_of, walk, with_words, without_credentials
from recrash.workspace.folders import cache_folder
from recrash.workspace.needs import Needs
from recrash.workspace.paths import is_litter, is_within

MAX_BYTES = 256 * 2**20
MAX_FILES = 20_000

_STAGE = "stage"  # a repro's `files`
_ROOT = "root"  # stands for this machine's /, so that what is under it keeps its relative places


def parcel_key(repro: Repro, store: str | None) -> str:
    """Return a key that is equal for repros that need the same files, environment and setup."""
    needs = (
        *(repro.name, repro.cwd, repro.files, repro.setup, repro.env if repro.setup else None),
        *(repro.python, repro.packages, repro.requirements, repro.exclude_newer, repro.prerelease),
        *(repro.platforms, repro.requires),
    )
    digest = hashlib.sha256(ascii(needs).encode())
    try:
        for name, source in itertools.islice(_contents(repro, store, []), 2 * MAX_FILES):
            status = os.stat(source)
            is_file = stat.S_ISREG(status.st_mode)
            digest.update(ascii((name, is_file and (status.st_size, status.st_mtime_ns))).encode())
    except OSError as error:
        raise CannotRun(f"cannot pack its files for the cluster: {error}") from error
    return digest.hexdigest()[:16]


def pack(repro: Repro, store: str | None, withheld: list[str]) -> bytes:
    """Return a parcel: the pickled repro, followed by a tar archive of its files.

    `store` is the folder of results, which stays behind even if it is in the repro's `cwd`.

    The names of the credentials that stay behind are added to `withheld`.
    """
    packed, size, seen = io.BytesIO(), 0, set()
    pickle.dump(repro, packed)
    try:
        with tarfile.open(fileobj=packed, mode="w|", dereference=True) as archive:
            for name, source in _contents(repro, store, withheld):
                if name in seen:
                    continue
                seen.add(name)
                size += os.path.getsize(source)
                if size > MAX_BYTES or len(seen) > MAX_FILES:
                    raise _too_large(repro)
                archive.add(source, name, recursive=False)
    except OSError as error:
        raise CannotRun(f"cannot pack its files for the cluster: {error}") from error
    return packed.getvalue()


def repro_in(parcel: bytes) -> Repro:
    repro: Repro = pickle.loads(parcel)
    return repro


def unpack(parcel: bytes, folder: Path) -> None:
    packed = io.BytesIO(parcel)
    pickle.load(packed)
    stage_in(folder).mkdir(exist_ok=True)
    with tarfile.open(fileobj=packed, mode="r|") as archive:
        # Python has had filters only since 3.11.4.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def stage_in(folder: Path) -> Path:
    return folder / _STAGE


def arrived(repro: Repro, folder: Path) -> Repro:
    """Return the repro with its paths leading into the folder that it was unpacked in."""
    root = str(folder / _ROOT)
    moved = replace(with_files_under(repro, root), files={})
    sent = [*((repro.cwd, *repro.files.values()) if repro.cwd else ()), *repro.checkouts]

    def place(word: str) -> str:
        was_sent = os.path.isabs(word) and any(Path(word).is_relative_to(path) for path in sent)
        return root + word if was_sent else word

    env = {k: os.pathsep.join(map(place, v.split(os.pathsep))) for k, v in repro.env.items()}
    return replace(with_words(moved, place), cwd=repro.cwd and root + repro.cwd, env=env)


def prepared_here(theirs: Prepared, ours: Prepared, folder: Path) -> Prepared:
    """Return a client's preparation, moved onto this machine's environment and files."""
    root = str(folder / _ROOT)
    substitutes = {
        os.path.realpath(root + path): root + new if isinstance(new, str) else new
        for path, new in theirs.substitutes.items()
    }
    access = theirs.server_access
    kept = access.keep_in and str(cache_folder() / KEPT / os.path.basename(access.keep_in))
    return replace(
        ours,
        repro=arrived(theirs.repro, folder),
        id=theirs.id,
        substitutes=substitutes,
        scratch_substitutes=theirs.scratch_substitutes,
        stdin=theirs.stdin,
        server_access=replace(access, keep_in=kept),
    )


def _contents(repro: Repro, store: str | None, withheld: list[str]) -> Iterator[tuple[str, str]]:
    """Yield (name in the parcel, path here) for each file and folder to send.

    A path that the repro names is always sent.
    """

    def stays_behind(path: str) -> bool:
        is_hidden = os.path.basename(path).startswith(".")
        return is_hidden or is_litter(path) or path == store or path in repro.files.values()

    def inside(name: str, source: str, skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        found = walk(os.path.basename(source), source, skip)
        kept = without_credentials(found, withheld) if os.path.isdir(source) else found
        return ((os.path.normpath(f"{name}/{os.path.relpath(p, source)}"), p) for _, p in kept)

    in_place = [*files_of_environment(repro), *repro.checkouts]
    if repro.cwd is None:
        for name, source in repro.files.items():
            yield from inside(f"{_STAGE}/{name}", source, lambda path: path == store)
    else:
        in_place += [repro.cwd, *repro.files.values()]
        # A script imports from its own folder, wherever it is run from.
        if any(not is_within(folder, repro.cwd) for folder in folders_of(repro)):
            in_place += map(str, Needs(repro).files)
    for source in in_place:
        yield from inside(_ROOT + source, source, stays_behind)


def _too_large(repro: Repro) -> CannotRun:
    limit = f"over {size_text(MAX_BYTES)} or {MAX_FILES:,} files, too much to send to a cluster"
    if repro.cwd is None:
        return CannotRun(f"its files are {limit}", "Have `setup` fetch the large ones.")
    return CannotRun(
        f"it runs in {repro.cwd}, which holds {limit}",
        "Run it from a smaller folder, or write a YAML repro that lists its `files`.",
    )
