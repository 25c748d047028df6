"""The statement of the repro's own code at which it failed."""

import hashlib
import itertools
import os

from recrash.model.crash import Crash, Kind, Site
from recrash.model.patterns import regex
from recrash.workspace.paths import is_installed

_DEFINITION = regex(rb"(async)?def\w+\(")


def site_of(crash: Crash, folder: str) -> Site | None:
    if crash.kind not in (Kind.EXCEPTION, Kind.EXIT):
        return None
    for frame in crash.python_stack:
        path = os.path.join(folder, frame.file or "")
        if frame.line and not is_installed(path) and os.path.isfile(path):
            digest = _digest(path, frame.line)
            return Site(os.path.basename(path), frame.line, digest) if digest else None
    return None


def _digest(path: str, number: int) -> str | None:
    try:
        with open(path, "rb") as file:
            lines = [b"".join(line.split()) for line in itertools.islice(file, number)]
    except OSError:
        return None
    if len(lines) < number:
        return None
    in_function = itertools.takewhile(lambda line: not _DEFINITION.match(line), reversed(lines))
    repeats = sum(line == lines[-1] for line in in_function)
    return hashlib.sha256(b"%d %b" % (repeats, lines[-1])).hexdigest()[:8]
