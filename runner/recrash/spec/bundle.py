"""Packs and unpacks bundles. A bundle is one folder of ordinary files, in a .tar.gz or a .zip."""

import errno
import hashlib
import io
import os
import shutil
import stat
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from recrash.model.config import UNPACKED
from recrash.model.errors import BadInput, CannotRun
from recrash.model.export import BundledFile
from recrash.model.text import one_line, size_text

MOST_BYTES = 2**30
MOST_FILES = 20_000
_CURE = "Ask its sender for one that `recrash export` wrote."
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error),
    *(EOFError, RuntimeError, ValueError, OverflowError),
)
# These come from a name that no file can have or that two members share. None is a decompressor's.
_DAMAGE_ERRNOS = (None, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.EINVAL)

# A name, its mode with the kind of file in it, its size, and its content if it has any.
_Member = tuple[str, int, int, IO[bytes] | None]


def pack(suffix: str, folder: str, files: Mapping[str, BundledFile]) -> bytes:
    """Return an archive of the files, which records no owner, and no time but the present."""
    archive = io.BytesIO()
    modes = {name: 0o755 if file.executable else 0o644 for name, file in files.items()}
    if suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as zipped:
            for name, file in files.items():
                entry = zipfile.ZipInfo(f"{folder}/{name}", time.localtime()[:6])
                entry.external_attr = (stat.S_IFREG | modes[name]) << 16
                zipped.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
        return archive.getvalue()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, file in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size, member.mode, member.mtime = (
                len(file.content),
                modes[name],
                int(time.time()),
            )
            tar.addfile(member, io.BytesIO(file.content))
    return archive.getvalue()


def unpack(archive: Path, store: Path) -> Path:
    """Unpack a bundle into the store, so that its attempts can be replayed. Return its folder."""
    try:
        with open(archive, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror}", place=str(archive)) from None
    folder = store / UNPACKED / digest
    try:
        if not folder.is_dir():
            _make_room(store, folder.parent)
            with tempfile.TemporaryDirectory(dir=folder.parent) as unfinished:
                _extract(archive, Path(unfinished, digest))
                os.rename(Path(unfinished, digest), folder)
        os.utime(folder)  # `prune` goes by the last use
    except OSError as error:
        if not folder.is_dir():  # or else another run has just unpacked it
            cure = "Check the archive, and that the store can be written to."
            raise CannotRun(f"cannot be unpacked: {error}", cure, str(archive)) from None
    return folder


def _make_room(store: Path, bundles: Path) -> None:
    if not store.exists():
        store.mkdir(0o700, parents=True, exist_ok=True)
        (store / ".gitignore").write_text("*\n")
    bundles.mkdir(0o700, exist_ok=True)


def _extract(archive: Path, folder: Path) -> None:
    try:
        _write_members(archive, folder)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _DAMAGE_ERRNOS:
            raise
        problem = f"is damaged, or is not a bundle: {one_line(str(error))}"
        raise BadInput(problem, _CURE, str(archive)) from None


def _write_members(archive: Path, folder: Path) -> None:
    """Write an archive's files into a folder, and refuse any that could land outside it.

    No link is ever made, so a name that stays inside the folder is written inside it.
    """
    folder.mkdir()
    total = 0
    for count, (name, mode, size, content) in enumerate(_members(archive), start=1):
        path, total = PurePosixPath(name), total + size
        problem = None
        if path.is_absolute() or ".." in path.parts:
            problem = f"would write outside its folder, to {one_line(name)}"
        elif not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            problem = f"holds a link or a device, {one_line(name)}"
        elif total > MOST_BYTES or count > MOST_FILES:
            problem = f"holds more than {size_text(MOST_BYTES)}, or {MOST_FILES:,} files"
        if problem:
            raise BadInput(f"{problem}, so it was not unpacked", _CURE, str(archive))
        if content:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with content, open(folder / path, "wb") as copy:
                shutil.copyfileobj(content, copy)
            os.chmod(folder / path, 0o755 if mode & 0o100 else 0o644)


def _members(archive: Path) -> Iterator[_Member]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                mode = entry.external_attr >> 16
                mode |= 0 if stat.S_IFMT(mode) else stat.S_IFREG
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is compressed in an unknown way")
                content = None if entry.filename.endswith("/") else zipped.open(entry)
                yield entry.filename, mode, entry.file_size, content
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            kind = stat.S_IFREG if member.isreg() else stat.S_IFDIR if member.isdir() else 0
            content = tar.extractfile(member) if member.isreg() else None
            yield member.name, kind | member.mode & 0o777, member.size, content
