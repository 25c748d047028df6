"""The version of recrash, with a digest of its source."""

import hashlib
from functools import cache
from pathlib import Path

from recrash.model.version import __version__


@cache
def exact_version() -> str:
    """Return the version with a digest of the package's source.

    Two commits of one version may pickle a record in different ways.
    """
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(f"{path.relative_to(package)}\0".encode() + path.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:10]}"
