"""Repairs old wheels whose metadata pip accepted in their day, and uv refuses."""

import io
import re
import zipfile
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from recrash.envs.index import download, files_by_version
from recrash.envs.releases import fits
from recrash.model.errors import RecrashError
from recrash.model.patterns import regex
from recrash.model.text import minor_version

_REFUSED = regex(r"Metadata for `([\w.-]++)` \(v([^)]++)\) could not be parsed")
_NEEDS = regex(r"(?m)^(Requires-Dist: )([\w.-]++)([^;\r\n]*+)")


def mended_wheel(complaint: str, python: str, folder: Path) -> str | None:
    """Copy the wheel that uv complained of, without the version bounds that it cannot read.

    Return the copy's path, or None if no such copy can be made.
    """
    refused = _REFUSED.search(complaint)
    minor = minor_version(python)
    try:
        files = files_by_version(refused[1])[Version(refused[2])] if refused else []
        wheel = next(
            (f for f in files if f.url and f.name.endswith(".whl") and fits(f, minor)), None
        )
        if not wheel:
            return None
        with (
            zipfile.ZipFile(io.BytesIO(download(wheel.url or ""))) as original,
            zipfile.ZipFile(path := folder / Path(wheel.name).name, "w") as copy,
        ):
            for member in original.infolist():
                content = original.read(member)
                if member.filename.endswith(".dist-info/METADATA"):
                    content = _NEEDS.sub(_readable, content.decode("latin-1")).encode("latin-1")
                copy.writestr(member, content, zipfile.ZIP_STORED)
    except (RecrashError, OSError, LookupError, ValueError, zipfile.BadZipFile):
        return None
    return str(path)


def _readable(needs: re.Match[str]) -> str:
    try:
        Requirement(needs[2] + needs[3])
    except InvalidRequirement:
        return needs[1] + needs[2]
    return needs[0]
